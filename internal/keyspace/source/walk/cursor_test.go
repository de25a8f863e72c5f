package walk

import (
	"context"
	"math/bits"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

// The cursors of a page: as Redis gives them for a table of 2^28 buckets, and as another engine might.
func redisCursor(page int) uint64   { return bits.Reverse64(uint64(page) << 36) }
func foreignCursor(page int) uint64 { return uint64(page) * 0x9e3779b97f4a7c15 }

// simulatedWalk is a walk in pages that ask for 100 names.
type simulatedWalk struct {
	cursor       func(page int) uint64
	pages, names int
	// keys is what the server says its size is, or -1. It gains growth with each page.
	keys, growth int64
}

// run returns the error that ended the walk, if any.
func (w simulatedWalk) run(ctx context.Context) error {
	check := &cursorCheck{
		mostKeys: max(w.keys, 0), sizeKnown: w.keys > 0, standalone: true,
		countKeys: func(context.Context) (int64, error) { return w.keys, nil },
	}
	for page := 1; page <= w.pages; page++ {
		w.keys += w.growth
		if err := check.advance(ctx, w.cursor(page), 100, w.names); err != nil {
			return err
		}
	}
	return nil
}

func prepared(ctx context.Context, settings redisconn.Settings) *server.Node {
	GinkgoHelper()
	settings.Timeout = fixture.Patience
	group, err := server.Connect(ctx, settings)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(group.Close)
	Expect(group.Nodes[0].Prepare(ctx, &pace.Set{}, 1)).To(Succeed())
	return group.Nodes[0]
}

var _ = Describe("The check of SCAN's cursor", func() {
	DescribeTable("lets a long walk go on", func(ctx context.Context, walk simulatedWalk) {
		Expect(walk.run(ctx)).To(Succeed())
	},
		Entry("over 90 million empty buckets", simulatedWalk{cursor: redisCursor, pages: 90_000, keys: 1}),
		Entry("over 50 million keys of which none has the type", simulatedWalk{cursor: foreignCursor, pages: 500_000, keys: 50e6}),
		Entry("over a database that grows from nothing", simulatedWalk{cursor: foreignCursor, pages: 500_000, names: 100, growth: 100}),
		Entry("over one that empties meanwhile", simulatedWalk{cursor: foreignCursor, pages: 500_000, names: 100, keys: 50e6, growth: -100}),
		Entry("over 100 million keys of a Redis that hides its size", simulatedWalk{cursor: redisCursor, pages: 1e6, names: 100, keys: -1}))

	DescribeTable("ends a walk", func(ctx context.Context, walk simulatedWalk, cause string) {
		Expect(walk.run(ctx)).To(MatchError(ContainSubstring(cause)))
	},
		Entry("that yields one name a page", simulatedWalk{cursor: foreignCursor, pages: 2100, names: 1, keys: 10}, "database of 10 keys"),
		Entry("of an unknown engine that hides its size", simulatedWalk{cursor: foreignCursor, pages: 2100, names: 100, keys: -1}, "allow DBSIZE"),
		Entry("whose cursors look like Redis's", simulatedWalk{cursor: redisCursor, pages: 101_000, keys: 10}, "listed 0 names"),
		Entry("that goes round in a huge database", simulatedWalk{
			cursor: func(page int) uint64 { return foreignCursor(page%1000 + 1) }, pages: 20_000, names: 100, keys: 1 << 62,
		}, "keeps coming back"))

	DescribeTable("knows the order of a real server's cursors, while its table grows and shrinks", func(ctx context.Context, flavor fixture.Flavor, cluster bool) {
		config := fixture.RedisConfig{Flavor: flavor}
		var r *fixture.Redis
		if cluster {
			r = fixture.StartCluster(GinkgoTB(), config).Masters[0]
		} else {
			r = fixture.StartRedis(GinkgoTB(), config)
		}
		each := func(command string, from, to int) {
			const script = `for i = ARGV[2], ARGV[3] do redis.call(ARGV[1], '{' .. i % 20 .. '}' .. i, 'v') end return 1`
			Expect(r.Client.Eval(ctx, script, nil, command, from, to).Err()).To(Succeed())
		}
		each("SADD", 1, 2000)
		check := newCursorCheck(prepared(ctx, redisconn.Settings{Addresses: []string{r.Addr}}))
		for cursor := uint64(0); ; {
			switch check.pages {
			case 10:
				each("SADD", 2001, 40_000)
			case 100:
				each("SREM", 500, 40_000)
			}
			names, next, err := r.Client.Scan(ctx, cursor, "", 10).Result()
			Expect(err).NotTo(HaveOccurred())
			if next == 0 {
				break
			}
			Expect(check.advance(ctx, next, 10, len(names))).To(Succeed())
			cursor = next
		}
		Expect(check.pages).To(BeNumerically(">", 100))
		Expect(check.outOfOrder).To(BeFalse())
	},
		Entry("on Redis 6", fixture.Redis6, false), Entry("on Redis 7", fixture.Redis7, false),
		Entry("on Redis 8", fixture.Redis8, false), Entry("on Valkey", fixture.Valkey, false),
		Entry("on a Cluster of Redis 8", fixture.Redis8, true), Entry("on a Cluster of Valkey", fixture.Valkey, true))

	DescribeTable("learns the size of a database", func(ctx context.Context, denied []string, want int) {
		r := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
		client := redis.NewClient(&redis.Options{Addr: r.Addr, DB: 2})
		defer client.Close()
		Expect(client.MSet(ctx, "a", 1, "b", 2).Err()).To(Succeed())
		Expect(client.ACLSetUser(ctx, "guard", append([]string{"on", ">secret", "~*", "+@all"}, denied...)...).Err()).To(Succeed())
		node := prepared(ctx, redisconn.Settings{Addresses: []string{r.Addr}, Database: 2, Username: "guard", Password: "secret"})
		Expect(countKeys(ctx, node)).To(BeEquivalentTo(want))
	},
		Entry("from DBSIZE", []string{"-info"}, 2),
		Entry("from INFO", []string{"-dbsize"}, 2),
		Entry("or that it is hidden", []string{"-dbsize", "-info"}, -1))
})
