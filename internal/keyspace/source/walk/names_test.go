package walk

import (
	"context"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func sizing(ctx context.Context, r *fixture.Redis) *Walker {
	node := prepared(ctx, redisconn.Settings{Addresses: []string{r.Addr}})
	return &Walker{
		Node: node, Database: &facts.Database{Shard: node.Shard},
		Rules: match.NewRules(nil), Needs: func(*match.Rule) facts.Needs { return facts.Needs{Size: true} },
	}
}

var _ = DescribeTable("A walk holds few of 150 names of 1 MB at a time", func(ctx context.Context, shortNames int) {
	const longNames = 150
	r := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
	Expect(r.Client.Eval(ctx, `local long = string.rep('n', 1e6)
for i = 1, ARGV[1] do redis.call('SET', i .. long, 1) end
for i = 1, ARGV[2] do redis.call('SET', i, 1) end return 1`, nil, longNames, shortNames).Err()).To(Succeed())
	walker := sizing(ctx, r)

	var mu sync.Mutex
	var seen, visits int
	var most int64
	before := liveHeap()
	Expect(walker.Run(ctx, func(_ context.Context, keys []facts.Key) error {
		mu.Lock()
		defer mu.Unlock()
		seen += len(keys)
		visits++
		if visits%4 == 0 {
			most = max(most, liveHeap()-before)
		}
		return nil
	})).To(Succeed())
	Expect(seen).To(Equal(longNames + shortNames))
	Expect(most).To(BeNumerically("<", 64<<20))
}, Entry("alone", 0), Entry("among 1,000 short ones", 1000), Entry("among 50,000", 50_000))

var _ = Describe("A page of names that is over the limit on a reply", func() {
	It("is asked for again in parts, where a Cluster node lists long names together", func(ctx context.Context) {
		r := fixture.StartCluster(GinkgoTB(), fixture.RedisConfig{}).Masters[0]
		// The slot of {b} is 3300, and that of {a} 15495.
		Expect(r.Client.Eval(ctx, `local long = string.rep('n', 1e6)
for i = 1, 5000 do redis.call('SET', '{b}' .. i, 1) end
for i = 1, 80 do redis.call('SET', '{a}' .. i .. long, 1) end return 1`, nil).Err()).To(Succeed())
		var seen atomic.Int64
		Expect(sizing(ctx, r).Run(ctx, func(_ context.Context, keys []facts.Key) error {
			seen.Add(int64(len(keys)))
			return nil
		})).To(Succeed())
		Expect(seen.Load()).To(BeEquivalentTo(5080))
	})

	It("ends the walk if it is a single name", func(ctx context.Context) {
		r := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
		Expect(r.Client.Set(ctx, strings.Repeat("n", 33<<20), 1, 0).Err()).To(Succeed())
		err := sizing(ctx, r).Run(ctx, func(context.Context, []facts.Key) error { return nil })
		Expect(err).To(MatchError(And(ContainSubstring("name is too long"), ContainSubstring("32 MiB"))))
	})
})
