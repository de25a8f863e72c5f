// Package scan measures scans through the CLI and the operator, beside redis-cli and redis_exporter.
package scan

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/test/fixture"
)

var (
	ctx    = context.Background()
	shrink = flag.Int("shrink", 1, "divide the size of every keyspace by this, to try the benchmarks out")

	//go:embed fill.lua
	fillScript string
)

// The figures of a Sample.
const (
	seconds     = "seconds"
	redisMicros = "microseconds of Redis's main thread for each key"
	busyPercent = "share of the busiest main thread"
	peakMiB     = "peak resident memory"
)

// shape says what a keyspace holds. fill.lua has the rest.
type shape struct {
	flavor         fixture.Flavor
	keys           int
	stringsPercent int
	padding        int
}

func mixed(keys int) shape { return shape{flavor: fixture.Redis8, keys: keys, stringsPercent: 70} }

// keyspace is a filled Redis.
type keyspace struct {
	addr    string
	masters []*fixture.Redis
	keys    int64
}

func (k keyspace) String() string { return humanize.Comma(k.keys) + " keys" }

func startKeyspace(b *testing.B, s shape) keyspace {
	r := fixture.StartRedis(b, fixture.RedisConfig{Flavor: s.flavor})
	return keyspace{r.Addr, []*fixture.Redis{r}, fill(b, r, s, "")}
}

// startCluster gives each of the masters the whole shape.
func startCluster(b *testing.B, masters int, s shape) keyspace {
	cluster := fixture.StartCluster(b, make([]fixture.RedisConfig, masters)...)
	tags := map[string]string{}
	for tag := range strings.SplitSeq("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", "") {
		master, err := cluster.Client.MasterForKey(ctx, tag)
		fixture.Check(b, err)
		tags[master.Options().Addr] += tag
	}
	k := keyspace{addr: cluster.Masters[0].Addr, masters: cluster.Masters}
	for _, master := range cluster.Masters {
		k.keys += fill(b, master, s, tags[master.Addr])
	}
	return k
}

func fill(b *testing.B, r *fixture.Redis, s shape, tags string) int64 {
	const batch = 100_000
	keys := s.keys / *shrink
	for first := 0; first < keys; first += batch {
		reply := r.Client.Eval(ctx, fillScript+"return 1", nil, first, min(first+batch, keys), s.stringsPercent, strings.Repeat("n", s.padding), tags)
		fixture.Check(b, reply.Err())
	}
	// A table that is still growing would charge its work to the first contender. A higher hz hurries it.
	fixture.Check(b, r.Client.ConfigSet(ctx, "hz", "500").Err())
	r.Await("rehashing to end", func() error {
		if left := facts.ParseInfo(r.Client.Info(ctx, "memory").Val())["mem_overhead_db_hashtable_rehashing"]; left != "0" {
			return fmt.Errorf("%q bytes are left", left)
		}
		return nil
	})
	fixture.Check(b, r.Client.ConfigSet(ctx, "hz", "10").Err())
	fixture.Check(b, r.Client.Do(ctx, "SLOWLOG", "RESET").Err())
	return int64(keys)
}

// behind returns the keyspace as it is seen across a network with the given round trip.
func (k keyspace) behind(b *testing.B, delay time.Duration) keyspace {
	proxy := fixture.StartProxy(b, k.addr)
	proxy.Delay(delay)
	k.addr = proxy.Addr
	return k
}

func mainThread(b *testing.B, r *fixture.Redis) time.Duration {
	reply, err := r.Client.Info(ctx, "cpu").Result()
	fixture.Check(b, err)
	return facts.ParseInfo(reply).MainThreadCPU()
}

// observe measures one walk of the keyspace, which must have seen every key.
func (k keyspace) observe(b *testing.B, walk func() (keys int64)) measure.Sample {
	before := make([]time.Duration, len(k.masters))
	for i, master := range k.masters {
		before[i] = mainThread(b, master)
	}
	began := time.Now()
	if keys := walk(); keys != k.keys {
		b.Fatalf("the walk saw %d keys of %d", keys, k.keys)
	}
	sample := measure.Sample{seconds: time.Since(began).Seconds()}
	for i, master := range k.masters {
		used := (mainThread(b, master) - before[i]).Seconds()
		sample[redisMicros] += used * 1e6 / float64(k.keys)
		sample[busyPercent] = max(sample[busyPercent], 100*used/sample[seconds])
	}
	return sample
}

func parseCount(b *testing.B, text string) int64 {
	count, err := strconv.ParseFloat(text, 64)
	fixture.Check(b, err)
	return int64(count)
}
