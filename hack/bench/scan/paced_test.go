package scan

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
)

const p99Millis = "p99 of another client's GET"

// A pace does not depend on the number of keys, so these use a tenth. The early warning's benchmark
// shows the pace on them all.
func BenchmarkScanPaced(b *testing.B) {
	each := mixed(fullSize / 10)
	k, one, three := startKeyspace(b, each), startCluster(b, 1, each), startCluster(b, 3, each)
	far := k.behind(b, networkDelay)
	eachScanner(b, func(b *testing.B, s scanner) {
		table := measure.NewTable(b, fmt.Sprintf("Default pacing, %s on each master", k))
		scan := scanning(b, s, k, onePrefix)
		m := measure.Medians(scan, scanning(b, s, far, onePrefix), scanning(b, s, one, onePrefix), scanning(b, s, three, onePrefix),
			probed(b, k, func() { time.Sleep(time.Second) }), probed(b, k, func() { scan() }))
		table.Figure(fmt.Sprint("Redis's main thread busy, ", s), "%", m[0][busyPercent], measure.Between(7, 12))
		table.Ratio(fmt.Sprint("p99 of another client's `GET`, ", s), "ms", m[5][p99Millis], "idle", m[4][p99Millis], measure.Target{})
		table.Figure(fmt.Sprint("Rise of that p99, ", s), "ms", m[5][p99Millis]-m[4][p99Millis], measure.AtMost(0.5))
		table.Ratio(fmt.Sprint("5 ms of delay, ", s), "s", m[1][seconds], "loopback", m[0][seconds], measure.AtMost(2))
		table.Ratio(fmt.Sprint("Three masters, ", s), "s", m[3][seconds], "one", m[2][seconds], measure.AtMost(1.3))
	})
}

// probed is a contender that times a GET every millisecond while work runs.
func probed(b *testing.B, k keyspace, work func()) func() measure.Sample {
	return func() measure.Sample {
		var prober errgroup.Group
		var millis []float64
		done := make(chan struct{})
		prober.Go(func() error {
			for ticks := time.Tick(time.Millisecond); ; {
				select {
				case <-done:
					return nil
				case <-ticks:
				}
				began := time.Now()
				if err := k.masters[0].Client.Get(ctx, "app:1:1").Err(); err != nil {
					return err
				}
				millis = append(millis, time.Since(began).Seconds()*1000)
			}
		})
		work()
		close(done)
		fixture.Check(b, prober.Wait())
		return measure.Sample{p99Millis: measure.Quantile(millis, 0.99)}
	}
}

func BenchmarkScanEarlyWarning(b *testing.B) {
	const (
		unlinkBig                 = `prefixes: [{prefix: "app:", bigKey: {maxElements: 5000, action: Unlink}}]`
		bigHash                   = `for i = 1, 20000 do redis.call('HSET', KEYS[1], i, i) end return 1`
		warning, watching, window = "seconds to the unlink", "share of the main thread for watching", 3 * time.Second
	)
	k, o := startKeyspace(b, mixed(fullSize)), startOperator(b)
	table := measure.NewTable(b, fmt.Sprintf("Early warning among %s, default pacing and interval", k))
	r := k.masters[0]
	idlePercent := func() float64 {
		before := mainThread(b, r)
		time.Sleep(window)
		return 100 * float64(mainThread(b, r)-before) / float64(window)
	}
	m := measure.Medians(func() measure.Sample {
		unwatched := idlePercent()
		sample := k.observe(b, func() int64 {
			o.create(b, manifest(k, []string{unlinkBig}))
			return o.await(b, func(v1alpha1.Report) bool { return true }).Keys
		})
		sample[watching] = idlePercent() - unwatched

		fixture.Check(b, r.Client.Eval(ctx, bigHash, []string{"app:big"}).Err())
		began := time.Now()
		o.await(b, func(report v1alpha1.Report) bool { return report.Unlinked == 1 })
		sample[warning] = time.Since(began).Seconds()
		if left, err := r.Client.Exists(ctx, "app:big").Result(); err != nil || left != 0 {
			b.Fatalf("the hash is still there (%v)", err)
		}
		o.remove(b)
		return sample
	})[0]
	table.Figure("A full scan", "s", m[seconds], measure.Target{})
	table.Figure("Redis's main thread busy during it", "%", m[busyPercent], measure.Between(7, 12))
	table.Figure("From a new hash of 20,000 fields to its unlink in status", "s", m[warning], measure.AtMost(20))
	table.Figure("Redis's main thread busy with the watch", "%", m[watching], measure.AtMost(0.1))
}
