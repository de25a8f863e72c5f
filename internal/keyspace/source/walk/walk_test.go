package walk_test

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
	"cacheguard.dev/cacheguard/internal/keyspace/source/walk"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

func TestWalk(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Walk")
}

// meter is a hook that records the most elements that a server had been asked to visit at one time.
type meter struct {
	lengths map[string]int64

	mu        sync.Mutex
	now, most int64
}

func (m *meter) DialHook(next redis.DialHook) redis.DialHook          { return next }
func (m *meter) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (m *meter) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		var elements int64
		for _, command := range commands {
			if args := command.Args(); len(args) == 5 {
				// Only the second, closer measurement of a key counts its samples in an int64.
				samples, _ := args[4].(int64)
				elements += min(samples, m.lengths[*args[2].(*string)])
			}
		}
		if elements > 0 {
			m.add(elements)
			defer m.add(-elements)
			time.Sleep(20 * time.Millisecond) // Time for the other pages to catch up.
		}
		return next(ctx, commands)
	}
}

func (m *meter) add(elements int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.now += elements
	m.most = max(m.most, m.now)
}

var _ = DescribeTable("Measuring many large collections on Valkey asks for few elements at a time", func(ctx context.Context, maxSize, maxElements, most int) {
	r := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: fixture.Valkey})
	m := &meter{lengths: map[string]int64{}}
	for i := range 16 {
		key := fmt.Sprint("c:", i)
		m.lengths[key] = []int64{6000, 30_000}[i%2]
		Expect(r.Client.Eval(ctx, `for i = 1, ARGV[1] do redis.call('SADD', KEYS[1], i) end
for i = 1, 300 do redis.call('SET', KEYS[1] .. ':' .. i, 1) end return 1`, []string{key}, m.lengths[key]).Err()).To(Succeed())
	}
	group, err := server.Connect(ctx, redisconn.Settings{Addresses: []string{r.Addr}, Timeout: fixture.Patience})
	Expect(err).NotTo(HaveOccurred())
	defer group.Close()
	node := group.Nodes[0]
	Expect(node.Prepare(ctx, &pace.Set{}, 1)).To(Succeed())
	node.Reader.AddHook(m)

	rules := match.NewRules([]v1alpha1.Prefix{
		{Prefix: "c:", BigKey: &v1alpha1.BigKey{MaxSize: v1alpha1.Size(maxSize), MaxElements: int32(maxElements)}},
	})
	walker := &walk.Walker{Node: node, Database: &facts.Database{Shard: node.Shard}, Rules: rules, Needs: func(*match.Rule) facts.Needs { return facts.Needs{Size: true} }}
	Expect(walker.Run(ctx, func(context.Context, []facts.Key) error { return nil })).To(Succeed())
	Expect(m.most).To(And(BeNumerically(">=", 6000), BeNumerically("<=", most)))
},
	Entry("one key's, where maxSize decides", 1<<30, 0, 30_000),
	Entry("and fewer where its length has decided", 1<<30, 5000, 10_000),
	Entry("or with no maxSize to judge", 0, 5000, 10_000))
