package cache

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("More failed invalidations than a cache holds", func() {
	var server *fixture.Redis
	var db *database
	var writer, reader replica
	allow := func(rules ...any) {
		GinkgoHelper()
		Expect(server.Client.Do(ctx, append([]any{"ACL", "SETUSER", "shop"}, rules...)...).Err()).To(Succeed())
	}
	// overflow fails as many invalidations as the writer has room for, and then that of a change to product 3.
	overflow := func() {
		GinkgoHelper()
		allow("-unlink")
		others := make([]int64, 200_000)
		for i := range others {
			others[i] = -int64(i)
		}
		Expect(writer.Invalidate(ctx, others...)).NotTo(Succeed())
		Expect(writer.change(3, 200)).NotTo(Succeed())
		Expect(writer.journal.overflowed.Load()).NotTo(BeZero())
	}
	BeforeEach(func() {
		server, db = startRedis("--user", "shop", "on", ">secret", "~*", "&*", "+@all"), newDatabase()
		writer = startReplica(connectAsShop(server), db)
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
		Expect(writer.SetOptions(Options{TTL: 500 * time.Millisecond, NullTTL: time.Millisecond})).To(Succeed())
		writer.elapse(550 * time.Millisecond)
		Expect(writer.metric("pending_invalidations")).To(Equal(1.0), "jitter adds up to 100 ms")
		writer.elapse(100 * time.Millisecond)
		Eventually(writer.metric).WithArguments("pending_invalidations").Should(BeZero())
	})
})
