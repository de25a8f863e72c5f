package cache_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/cache"
)

var _ = Describe("More failed invalidations than a cache holds", func() {
	var server *fixture.Redis
	var db *database
	var writer, reader replica
	allow := func(rules ...any) {
		GinkgoHelper()
		Expect(server.Client.Do(ctx, append([]any{"ACL", "SETUSER", "shop"}, rules...)...).Err()).To(Succeed())
	}
	// overflow changes products 1 to 3 while the writer may not delete keys. It has room for two of them.
	overflow := func() {
		GinkgoHelper()
		allow("-unlink")
		for id := range int64(3) {
			Expect(writer.change(id+1, 200)).NotTo(Succeed())
		}
	}
	BeforeEach(func() {
		server, db = startRedis("--user", "shop", "on", ">secret", "~*", "&*", "+@all"), newDatabase()
		writer = startReplica(connectAsShop(server), db, func(c *config) { c.LimitDebts(2) })
		reader = startReplica(connect(server.Addr), db)
		db.set(3, 100)
	})

	It("are seen at once by the writer, and by the others when Redis takes them", func() {
		reader.warm(3)
		Expect(server.Client.Set(ctx, "product:settings", "not the cache's", 0).Err()).To(Succeed())
		overflow()
		Expect(writer.price(3)).To(Equal(200))
		allow("+unlink")
		Eventually(reader.price).WithArguments(int64(3)).Should(Equal(200))
		Eventually(writer.metric).WithArguments("pending_invalidations").Should(BeZero())
		Expect(holds(server.Client, "product:settings")()).NotTo(BeEmpty())
	})

	It("stop a load that they overtook", func() {
		gate := db.holdNext()
		old := reader.priceLater()
		Eventually(gate.reached).Should(BeClosed())
		overflow()
		Expect(writer.change(1001, 200)).NotTo(Succeed())
		allow("+unlink")
		Eventually(writer.metric).WithArguments("pending_invalidations").Should(BeZero())
		close(gate.opened)
		Eventually(old).Should(Receive())
		Expect(holds(server.Client, "product:1001")()).To(BeEmpty())
	})

	It("keep the writer off Redis for one lifetime of a value, where SCAN is blocked", func() {
		reader.warm(3)
		allow("-scan")
		overflow()
		allow("+unlink")
		Eventually(writer.metric).WithArguments("pending_invalidations").Should(Equal(1.0))
		Expect(writer.price(3)).To(Equal(200))
		Expect(writer.SetOptions(cache.Options{TTL: time.Millisecond, NullTTL: time.Millisecond})).To(Succeed())
		Eventually(writer.metric).WithArguments("pending_invalidations").Should(BeZero())
	})
})
