package mall_test

import (
	"fmt"
	"os"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("The shop", func() {
	// sellThrough has two replicas sell, and see each other's edits, in a Redis that they discover.
	sellThrough := func(settings redisconn.Settings) {
		s, target := newSite(sqliteFile()), must(redisconn.Discover(ctx, settings))
		one, other := s.startOn(target).awaitRedis(), s.startOn(target).awaitRedis()
		for range 8 { // Their keys fall on every master.
			id := one.create(3)
			Eventually(func() int { return other.get("/api/products/%d", id).Status }).Should(Equal(200))
			one.setPrice(id, 250)
			Eventually(func() int64 { return other.price(id) }).Should(BeEquivalentTo(250))
			Expect(other.buy(id, 1).StockLeft).To(BeEquivalentTo(2))
		}
	}
	keyspaceOf := func(server *fixture.Redis) string { return must(server.Client.Info(ctx, "keyspace").Result()) }

	It("keeps to its database in a Valkey Cluster whose addresses are mapped", func() {
		var configs []fixture.RedisConfig
		var announced []int
		for range 3 {
			port := fixture.FreePort(GinkgoTB())
			announced = append(announced, port)
			configs = append(configs, fixture.RedisConfig{
				Flavor: fixture.Valkey, Args: []string{"--cluster-databases", "4", "--cluster-announce-port", strconv.Itoa(port)},
			})
		}
		masters := fixture.StartCluster(GinkgoTB(), configs...).Masters
		settings := at(masters[0].Addr).Settings
		settings.Database, settings.AddressMap = 2, map[string]string{}
		for i, master := range masters {
			settings.AddressMap[fixture.Loopback(announced[i])] = master.Addr
		}
		sellThrough(settings)
		for _, master := range masters {
			Expect(keyspaceOf(master)).To(And(ContainSubstring("db2:"), Not(ContainSubstring("db0:"))))
		}
	})

	It("takes the mapped route to the master that a Sentinel names", func() {
		group, elsewhere := fixture.StartSentinel(GinkgoTB(), fixture.RedisConfig{}, fixture.RedisConfig{}), fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
		settings := at(group.Sentinel.Addr).Settings
		settings.MasterName, settings.AddressMap = fixture.MasterName, map[string]string{group.Master.Addr: elsewhere.Addr}
		sellThrough(settings)
		Expect(keyspaceOf(elsewhere)).To(ContainSubstring("db0:"))
		Expect(keyspaceOf(group.Master)).NotTo(ContainSubstring("db0:"))
	})

	It("works over a Unix socket", func() {
		dir := must(os.MkdirTemp("", "mall")) // A test's own folder can be too long for a socket's path.
		DeferCleanup(os.RemoveAll, dir)
		server := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Args: []string{"--unixsocket", dir + "/redis.sock"}})
		sellThrough(must(redisconn.ParseURL(fmt.Sprintf("unix://%s/redis.sock?db=1&timeout=1m", dir))))
		Expect(keyspaceOf(server)).To(ContainSubstring("db1:"))
	})
})
