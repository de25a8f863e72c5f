package cli_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("What one action spares, the other spares too", func() {
	const lazy = "--lazyfree-lazy-expire"
	sparedByBoth := func(done run, server *fixture.Redis, key, why string) {
		GinkgoHelper()
		Expect(send(server, "TTL", key)).To(BeEquivalentTo(-1))
		Expect(done.findings(v1alpha1.KindBigKey)).To(ConsistOf(beFinding(key, v1alpha1.OutcomeSpared, why)))
		Expect(done.findings(v1alpha1.KindMissingTTL)).To(ContainElement(beFinding(key, v1alpha1.OutcomeSpared, why)))
		Expect(done.Status).To(Equal(1))
	}
	bigHash := func(server *fixture.Redis) { sendEach(server, 2000, "'HSET', 'page:home', i, string.rep('x', 1000)") }

	It("a stream with a consumer group", func() {
		server := startFlavor(fixture.Redis8, lazy, "yes")
		sendEach(server, 3000, "'XADD', 'page:jobs', '*', 'job', string.rep('x', 1000)")
		send(server, "XGROUP", "CREATE", "page:jobs", "workers", 0)
		sparedByBoth(enforceAt(server.Addr, readmePolicy), server, "page:jobs", "consumer groups")
	})

	It("a short stream whose many pending entries would block Redis when it expires", func() {
		server := startFlavor(fixture.Redis7, lazy, "no")
		sendEach(server, 200_000, "'XADD', 'page:jobs', '*', 'job', 1")
		send(server, "XGROUP", "CREATE", "page:jobs", "workers", 0)
		send(server, "EVAL", "return #redis.call('XREADGROUP', 'GROUP', 'workers', 'w1', 'STREAMS', KEYS[1], '>')", 1, "page:jobs")
		send(server, "XTRIM", "page:jobs", "MAXLEN", 10)
		sparedByBoth(enforceAt(server.Addr, readmePolicy), server, "page:jobs", "consumer groups")
	})

	DescribeTable("a hot key", func(source string) {
		server := startFlavor(fixture.Redis8, lazy, "yes", "--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0")
		bigHash(server)
		fill(server, "page:cold:", 1, 10)
		keepReading(server, "HGET", "page:home", 1)
		done := enforceAt(server.Addr, readmePolicy, "hotKeys: {window: 2s, maxRequestsPerSecond: 1, maxFrequency: 100, source: "+source+"}")
		sparedByBoth(done, server, "page:home", "the key is hot")
		Expect(send(server, "TTL", "page:cold:1")).To(BeNumerically(">", 0))
	}, Entry("by HOTKEYS", "HOTKEYS"), Entry("by its LFU counter", "LFU"), Entry("by MONITOR", "Monitor"))

	DescribeTable("a key that may be hot, while that cannot be checked", func(hotKeys string) {
		server := startFlavor(fixture.Redis7, lazy, "yes")
		bigHash(server)
		done := enforceAt(server.Addr, readmePolicy, hotKeys)
		sparedByBoth(done, server, "page:home", "may be hot")
		Expect(done.report().Verdict.Reason).To(Equal("HotKeysUnknown"))
	}, Entry("without HOTKEYS", "hotKeys: {}"), Entry("without LFU counters", "hotKeys: {maxFrequency: 100}"))

	DescribeTable("a hot key behind an address that also leads to a replica", func(source, rights string) {
		master := startRedis()
		bigHash(master)
		replica := master.StartReplica(fixture.RedisConfig{})
		send(master, "ACL", "SETUSER", "default", rights)
		send(replica, "ACL", "SETUSER", "default", rights)
		keepReading(master, "HGET", "page:home", 1)
		for _, order := range [][]string{{master.Addr, replica.Addr}, {replica.Addr, master.Addr}} {
			service := fixture.StartProxy(GinkgoTB(), order...)
			done := enforceAt(service.Addr, readmePolicy, "hotKeys: {window: 1s, maxRequestsPerSecond: 1, source: "+source+"}")
			Expect(send(master, "TTL", "page:home")).To(BeEquivalentTo(-1))
			Expect(done).To(failWith(2, "the address leads to several servers"))
			Expect(done.check(v1alpha1.CheckHotKeys).Result).To(Equal(v1alpha1.CheckUnknown))
		}
	}, Entry("by HOTKEYS", "HOTKEYS", "+info"), Entry("by MONITOR", "Monitor", "+info"), Entry("with INFO blocked", "Monitor", "-info"))
})

var _ = DescribeTable("A hash that expires field by field", func(flavor fixture.Flavor) {
	server := startFlavor(flavor)
	for key, fields := range map[string]int{"page:few": 3, "page:many": 900, "page:plain": 3} {
		sendEach(server, fields, fmt.Sprintf("'HSET', '%s', i, string.rep('x', 100)", key))
	}
	for key, fields := range map[string]int{"page:few": 3, "page:many": 900} {
		sendEach(server, fields, fmt.Sprintf("'HEXPIRE', '%s', 36000, 'FIELDS', 1, i", key))
	}
	sendEach(server, 900, "'HSET', 'page:mixed', i, string.rep('x', 100)")
	send(server, "HEXPIRE", "page:mixed", 36000, "FIELDS", 1, 1)
	send(server, "HSET", "page:year", "f", "v")
	send(server, "HEXPIRE", "page:year", 365*24*3600, "FIELDS", 1, "f")
	done := enforceAt(server.Addr, readmePolicy)
	Expect(done.findings(v1alpha1.KindMissingTTL)).To(ConsistOf(
		beFinding("page:mixed", v1alpha1.OutcomeSpared, "TTLs of their own"), beFinding("page:plain", v1alpha1.OutcomeRepaired)))
	Expect(done.findings(v1alpha1.KindLongTTL)).To(ConsistOf(beFinding("page:year", v1alpha1.OutcomeSpared, "limit 24h")))
	Expect(done.report().Prefixes).To(ConsistOf(HaveField("WithoutTTL", HaveValue(BeEquivalentTo(2)))))
	for _, key := range []string{"page:few", "page:many", "page:mixed", "page:year"} {
		Expect(send(server, "TTL", key)).To(BeEquivalentTo(-1), key)
	}

	send(server, "DEL", "page:mixed", "page:year")
	Expect(enforceAt(server.Addr, readmePolicy).Status).To(BeZero())
	send(server, "ACL", "SETUSER", "default", "-hscan")
	Expect(enforceAt(server.Addr, readmePolicy).check(v1alpha1.CheckTTLs)).To(beUnknown("HSCAN was refused"))
	Expect(send(server, "TTL", "page:few")).To(BeEquivalentTo(-1))
},
	Entry("is no finding on Redis 7.4", fixture.Redis7), Entry("is no finding on Redis 8", fixture.Redis8), Entry("is no finding on Valkey", fixture.Valkey))
