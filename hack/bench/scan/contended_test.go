package scan

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
	"cacheguard.dev/cacheguard/test/fixture"
)

const (
	bigHashFields = 100_000
	readerRest    = 100 * time.Millisecond

	microsPerRead = "microseconds of Redis's main thread for each read of the big hash"
	reads         = "reads of the big hash"
)

// BenchmarkScanBesideBigKey compares a paced scan of an idle server with one beside a client that keeps
// reading a big hash.
func BenchmarkScanBesideBigKey(b *testing.B) {
	k, c := startKeyspace(b, mixed(fullSize/4)), newCLI(b)
	r := k.masters[0]
	fixture.Check(b, r.Client.Eval(ctx, `for i = 1, ARGV[1] do redis.call('HSET', 'big', 'field-' .. i, i) end return 1`, nil, bigHashFields).Err())
	k.keys++
	table, scan := measure.NewTable(b, fmt.Sprintf("Default pacing beside a reader of a big hash, %s", k)), scanning(b, c, k, onePrefix)

	m := measure.Medians(scan, func() measure.Sample {
		before, began := mainThread(b, r), time.Now()
		count := readBigHashDuring(b, r, func() { time.Sleep(3 * time.Second) })
		used := (mainThread(b, r) - before).Seconds()
		return measure.Sample{microsPerRead: used * 1e6 / count, busyPercent: 100 * used / time.Since(began).Seconds()}
	}, func() (sample measure.Sample) {
		count := readBigHashDuring(b, r, func() { sample = scan() })
		sample[reads] = count
		return sample
	})
	idle, reader, beside := m[0], m[1], m[2]
	// The reader is taken to cost as much for each read as it does alone.
	ownMicros := beside[redisMicros] - beside[reads]*reader[microsPerRead]/float64(k.keys)
	table.Figure("Redis's main thread busy with the reader alone", "%", reader[busyPercent], measure.Target{})
	table.Ratio("A scan beside the reader", "s", beside[seconds], "idle", idle[seconds], measure.AtMost(2))
	table.Ratio("Redis CPU per key, less the reader's", "µs", ownMicros, "idle", idle[redisMicros], measure.Target{})
	table.Figure("The scan's share of the main thread, idle", "%", idle[busyPercent], measure.Between(7, 12))
	table.Figure("The same beside the reader", "%", beside[busyPercent]*ownMicros/beside[redisMicros], measure.AtMost(12))
}

// readBigHashDuring reads the whole hash, rests, and repeats while work runs. It returns how often it read.
// It decodes nothing, which would take a core from the scan.
func readBigHashDuring(b *testing.B, r *fixture.Redis, work func()) (count float64) {
	conn, err := net.Dial("tcp", r.Addr)
	fixture.Check(b, err)
	defer conn.Close()
	working, stop := context.WithCancel(ctx)
	defer stop()
	var reader errgroup.Group
	reader.Go(func() error {
		replies := bufio.NewReaderSize(conn, 1<<20)
		for pace.Sleep(working, readerRest) == nil {
			if _, err := io.WriteString(conn, "HGETALL big\r\n"); err != nil {
				return err
			}
			const lines = 1 + 4*bigHashFields // Each field and each value has a header.
			for range lines {
				if _, err := replies.ReadSlice('\n'); err != nil {
					return err
				}
			}
			count++
		}
		return nil
	})
	work()
	stop()
	fixture.Check(b, reader.Wait())
	return count
}
