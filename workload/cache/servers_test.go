package cache

import (
	"context"
	"log/slog"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
)

func connectAsShop(server *fixture.Redis) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "shop", Password: "secret"})
	DeferCleanup(client.Close)
	return client
}

var _ = Describe("On every server", func() {
	for _, flavor := range fixture.Flavors {
		It("follows changes made with redis-cli on "+string(flavor), func() {
			server, db := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: flavor}), newDatabase()
			r := startReplica(connect(server.Addr), db)
			Expect(r.metric("tracking")).To(Equal(1.0))
			Expect(r.tier(1001)).To(Equal(TierDatabase))
			Expect(r.tier(1001)).To(Equal(TierRedis))

			expectAfter := func(price int, command ...any) {
				GinkgoHelper()
				Expect(server.Client.Do(ctx, command...).Err()).To(Succeed())
				Eventually(r.price).WithArguments(int64(1001)).Should(Equal(price))
				Expect(holds(server.Client, "product:1001")()).NotTo(BeEmpty())
				r.warm(1001)
			}
			r.warm(1001)
			db.set(1001, 101)
			expectAfter(101, "DEL", "product:1001")
			db.set(1001, 102)
			expectAfter(102, "FLUSHALL")
			expectAfter(103, "SET", "product:1001", `{"price":103}`)
		})
	}

	DescribeTable("follows them within a second without client tracking", func(rules ...string) {
		server, db := startRedis(append([]string{"--user", "shop", "on", ">secret", "~*", "+@all"}, rules...)...), newDatabase()
		r := startReplica(connectAsShop(server), db)
		Expect(r.metric("tracking")).To(BeZero())
		Expect(r.change(1001, 101)).To(Succeed())
		r.warm(1001)
		Expect(holds(server.Client, "product:1001")()).To(ContainSubstring("101"))

		db.set(1001, 102)
		Expect(server.Client.Del(ctx, "product:1001").Err()).To(Succeed())
		r.elapse(time.Second)
		Expect(r.price(1001)).To(Equal(102))
	},
		Entry("where CLIENT and INFO are blocked", "&*", "-client", "-info"),
		Entry("where the user may use no channel", "resetchannels"),
	)

	DescribeTable("serves from the database, and logs why, when a command that it needs is blocked", func(command, message string) {
		server, log := startRedis("--user", "shop", "on", ">secret", "~*", "&*", "+@all", "-"+command), gbytes.NewBuffer()
		r := startReplica(connectAsShop(server), newDatabase(), func(c *config) { c.Logger = slog.New(slog.NewTextHandler(log, nil)) })
		Expect(r.price(1001)).To(Equal(100))
		Eventually(log).Should(gbytes.Say(message))
	},
		Entry("PING", "ping", "NOPERM.*ping"),
		Entry("scripts", "evalsha", "NOPERM.*evalsha"),
	)

	It("works across a Cluster's slots, whatever the ids hold", func() {
		cluster := fixture.StartCluster(GinkgoTB())
		ids := []string{"", "a", "b", "c", "{a}", "a}b", "a{}b", "%7Ba%7D", "\xff\r\n", "__nil__", "手机壳"}
		config := Config[string, []byte]{
			Prefix: "name:", RedisTimeout: fixture.Patience, Options: Options{LoadLease: 100 * time.Millisecond},
			Load: func(_ context.Context, id string) ([]byte, error) {
				time.Sleep(50 * time.Millisecond) // Long enough to renew the leases.
				return []byte(id), nil
			},
		}
		c, err := newWithClock(cluster.Client, config, new(testClock).now)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(c.Close)
		tier := func(id string) Tier {
			value, tier, err := c.Lookup(ctx, id)
			Expect(string(value), err).To(Equal(id))
			return tier
		}
		Expect(c.GetMany(ctx, ids)).To(HaveLen(len(ids)))
		for _, id := range ids {
			Eventually(tier).WithArguments(id).Should(Equal(TierLocal))
		}
		Expect(cluster.Client.DBSize(ctx).Result()).To(BeEquivalentTo(len(ids)))

		for _, master := range cluster.Masters {
			keys := master.Client.Keys(ctx, "*").Val()
			Expect(keys).NotTo(BeEmpty())
			for _, key := range keys {
				Expect(master.Client.Del(ctx, key).Err()).To(Succeed())
			}
		}
		for _, id := range ids {
			Eventually(tier).WithArguments(id).Should(Equal(TierDatabase))
		}
		Expect(c.Invalidate(ctx, ids...)).To(Succeed())
		Expect(cluster.Client.DBSize(ctx).Result()).To(BeZero())
		for _, master := range cluster.Masters {
			Expect(master.Client.Info(ctx, "errorstats").Val()).NotTo(ContainSubstring("CROSSSLOT"))
		}
	})
})
