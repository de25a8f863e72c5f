package mall_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/hack/bench/mall/peers"
	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/queue"
)

// calling returns a contender that shares out calls among goroutines. Its figures are the "rate" of calls,
// the wall-clock "ns" for each, and their "allocations".
func calling(b *testing.B, goroutines, calls int, call func(i int) error) func() measure.Sample {
	return func() measure.Sample {
		var before, after runtime.MemStats
		var group errgroup.Group
		runtime.GC()
		runtime.ReadMemStats(&before)
		started := time.Now()
		for g := range goroutines {
			group.Go(func() (err error) {
				for i := g * calls / goroutines; i < (g+1)*calls/goroutines && err == nil; i++ {
					err = call(i)
				}
				return err
			})
		}
		fixture.Check(b, group.Wait())
		took := time.Since(started)
		runtime.ReadMemStats(&after)
		return measure.Sample{
			"rate": float64(calls) / took.Seconds(), "ns": float64(took) / float64(calls),
			"allocations": float64(after.Mallocs-before.Mallocs) / float64(calls),
		}
	}
}

func BenchmarkMallCacheHit(b *testing.B) {
	table, server := measure.NewTable(b, "A cache hit in process, on every core at once"), fixture.StartRedis(b, fixture.RedisConfig{})
	const prefix, calls = "product:", 1 << 20
	keys, pipe := make([]string, catalogue), server.Client.Pipeline()
	for id := range keys {
		keys[id] = prefix + strconv.Itoa(id)
		pipe.Set(ctx, keys[id], strconv.Quote(document(int64(id))), time.Hour)
	}
	must(pipe.Exec(ctx))(b)
	missing := func(_ context.Context, key string) (string, error) { return "", fmt.Errorf("%s is not in Redis", key) }
	ours := must(cache.New(server.Client, cache.Config[int, string]{
		Prefix: prefix, Registerer: prometheus.NewRegistry(),
		Load: func(ctx context.Context, id int) (string, error) { return missing(ctx, keys[id]) },
	}))(b)
	b.Cleanup(ours.Close)
	readers := []func(id int) error{func(id int) error { _, err := ours.Get(ctx, id); return err }}
	designs := []string{peers.RueidisAside, peers.GoRedisCache}
	for _, name := range designs {
		design := must(peers.New(name, server.Addr, missing))(b)
		b.Cleanup(design.Close)
		readers = append(readers, func(id int) error { _, err := design.Get(ctx, keys[id]); return err })
	}
	for _, read := range readers {
		calling(b, 16, catalogue, read)()
	}

	for _, mix := range []struct {
		name string
		ids  int
	}{{"One key", 1}, {"A Zipf mix of 100,000", catalogue}} {
		ids, random := make([]int32, calls), rand.New(rand.NewPCG(1, 2))
		for i := range ids {
			ids[i] = int32(math.Pow(float64(mix.ids+1), random.Float64())) - 1 // As in load.lua.
		}
		var contenders []func() measure.Sample
		for _, read := range readers {
			contenders = append(contenders, calling(b, runtime.GOMAXPROCS(0), calls, func(i int) error { return read(int(ids[i])) }))
		}
		m := measure.Medians(contenders...)
		table.Speedup(mix.name, "ns", m[0]["ns"], designs[0], m[1]["ns"], measure.AtLeast(4))
		table.Speedup("", "ns", m[0]["ns"], designs[1], m[2]["ns"], measure.AtLeast(4))
		table.Figure("Allocations per hit", "", math.Round(100*m[0]["allocations"])/100, measure.AtMost(0))
	}
}

func BenchmarkMallLocksAndQueues(b *testing.B) {
	table, server := measure.NewTable(b, "Locks and queues"), fixture.StartRedis(b, fixture.RedisConfig{})
	client := redis.NewClient(&redis.Options{Addr: server.Addr, PoolSize: connections})
	b.Cleanup(func() { client.Close() })
	const goroutines, calls = 16, 10_000

	locker, plain := lock.New(client, lock.Options{}), redsync.New(goredis.NewPool(client))
	nothing := func(context.Context, int64) error { return nil }
	locks := measure.Medians(
		calling(b, goroutines, calls, func(i int) error { return locker.Do(ctx, strconv.Itoa(i), nothing) }),
		calling(b, goroutines, calls, func(i int) error {
			mutex := plain.NewMutex(strconv.Itoa(i))
			err := mutex.Lock()
			if err == nil {
				_, err = mutex.Unlock()
			}
			return err
		}),
		calling(b, goroutines, calls/2, func(int) error { return locker.Do(ctx, "shared", nothing) }),
	)
	table.Ratio("Locks taken and freed, of different names", "/s", locks[0]["rate"], "redsync, with no token or renewal", locks[1]["rate"], measure.Target{})
	table.Figure("The same, of one name", "/s", locks[2]["rate"], measure.Target{})

	options := queue.Options{Capacity: calls}
	stream, delay := must(queue.NewStream(client, "jobs", options))(b), must(queue.NewDelay(client, "jobs", options))(b)
	var ids atomic.Int64
	id := func() string { return strconv.FormatInt(ids.Add(1), 10) }
	draining := func(run func(context.Context, queue.Handler)) func() measure.Sample {
		return func() measure.Sample {
			running, stop := context.WithTimeout(ctx, fixture.Patience)
			defer stop()
			var done atomic.Int64
			started := time.Now()
			run(running, func(context.Context, queue.Job) error {
				if done.Add(1) == calls {
					stop()
				}
				return nil
			})
			if done.Load() != calls {
				b.Fatalf("%d of %d jobs were delivered", done.Load(), calls)
			}
			return measure.Sample{"rate": calls / time.Since(started).Seconds()}
		}
	}
	body := make([]byte, 100)
	names := []string{"Stream: jobs published, one a call", "Stream: jobs done", "Delay queue: jobs scheduled", "Delay queue: jobs done"}
	for i, m := range measure.Medians(
		calling(b, goroutines, calls, func(int) error { return stream.Publish(ctx, queue.Job{ID: id(), Body: body}) }), draining(stream.Run),
		calling(b, goroutines, calls, func(int) error { return delay.Schedule(ctx, id(), 0) }), draining(delay.Run),
	) {
		table.Figure(names[i], "/s", m["rate"], measure.Target{})
	}
}
