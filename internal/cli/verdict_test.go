package cli_test

import (
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

// withInfoLine starts a proxy whose INFO has one more line, and which samples at most 10 elements of a key.
func withInfoLine(server *fixture.Redis, line string) string {
	return fixture.StartRewriter(GinkgoTB(), server.Addr, func(args []string) []string {
		if strings.EqualFold(args[0], "INFO") {
			return append([]string{"EVAL", fmt.Sprintf("return redis.call('INFO', unpack(ARGV)) .. %q", line+"\r\n"), "0"}, args[1:]...)
		}
		if i := slices.Index(args, "SAMPLES"); i > 0 {
			args[i+1] = "10"
		}
		return args
	})
}

var _ = Describe("A verdict", func() {
	audit := func(server *fixture.Redis) run {
		return cacheguard("scan", "--max-cpu-percent", "100", "--redis", url(server))
	}

	DescribeTable("does not take a replica's traffic for its master's", func(source string) {
		master := startFlavor(fixture.Redis8, "--maxmemory-policy", "allkeys-lfu")
		fill(master, "page:", 1, 10)
		replica := master.StartReplica(fixture.RedisConfig{Args: []string{"--maxmemory-policy", "allkeys-lfu"}})
		done := dryRunAt(replica.Addr, "hotKeys: {window: 1s, maxFrequency: 100, source: "+source+"}")
		Expect(done.check(v1alpha1.CheckHotKeys)).To(beUnknown("scan the master"))
		Expect(done.Status).To(Equal(2))
		done = dryRunAt(master.Addr, "hotKeys: {window: 1s, maxFrequency: 100, source: "+source+"}")
		Expect(done.check(v1alpha1.CheckHotKeys).Message).To(ContainSubstring("Reads that replicas serve were not sampled"))
	}, Entry(nil, "Auto"), Entry(nil, "HOTKEYS"), Entry(nil, "LFU"), Entry(nil, "Monitor"))

	It("does not name a hot key of another database", func() {
		server := startRedis()
		fill(server, "theirs:", 1, 10)
		fill(server, "ours:", 1, 10)
		send(server, "MOVE", "ours:1", 1)
		keepReading(server, "GET", "theirs:1")
		manifest := write(guardFor(server.Addr, "hotKeys: {window: 1s, maxRequestsPerSecond: 1}"))
		Expect(cacheguard("scan", "-f", manifest, "--redis", server.URL()+"/1")).To(And(HaveField("Status", 0), HaveField("Stdout", Not(ContainSubstring("theirs")))))
		Expect(cacheguard("scan", "-f", manifest).findings(v1alpha1.KindHotKey)).To(ConsistOf(HaveField("Key", "theirs:1")))
	})

	DescribeTable("finds a long list whose first nodes are nearly empty", func(flavor fixture.Flavor, sparse, dense int) {
		server := startFlavor(flavor)
		sendEach(server, sparse, "'RPUSH', 'feed', i % 2000 == 0 and 2 or 1")
		sendEach(server, dense, "'RPUSH', 'feed', 2")
		send(server, "LREM", "feed", 0, 1)
		Expect(send(server, "MEMORY", "USAGE", "feed")).To(BeNumerically("<", 4000))
		Expect(audit(server).findings(v1alpha1.KindBigKey)).To(ConsistOf(HaveField("Elements", int64(dense+sparse/2000))))
	},
		Entry("on Redis 6.2", fixture.Redis6, 30_000, 100_000), Entry("on Redis 7.4", fixture.Redis7, 30_000, 100_000),
		Entry("on Valkey", fixture.Valkey, 30_000, 100_000), Entry("more of them than are sampled", fixture.Redis7, 264_000, 6000))

	It("counts the elements of an array", func() {
		server := startRedis()
		sendEach(server, 200_000, "'ARSET', 'page:array', i, i")
		Expect(audit(server).findings(v1alpha1.KindBigKey)).To(ConsistOf(And(HaveField("Type", "array"), HaveField("Elements", int64(200_000)))))
		Expect(enforceAt(server.Addr, readmePolicy).report().Unlinked).To(BeEquivalentTo(1))
	})

	It("is unknown for a type whose elements cannot be counted, unless only its memory is limited", func() {
		server := startRedis()
		sendEach(server, 100, "'VADD', 'page:vectors', 'VALUES', 2, i, 1, i")
		Expect(audit(server)).To(And(HaveField("Status", 2), WithTransform(func(r run) v1alpha1.Check { return r.check(v1alpha1.CheckBigKeys) },
			beUnknown("maxSize alone"))))
		const bySize = `prefixes: [{prefix: "page:", bigKey: {maxSize: 1Mi}}]`
		Expect(dryRunAt(server.Addr, bySize).Status).To(BeZero())
		Expect(dryRunAt(withInfoLine(server, "module:name=homemade,ver=1"), bySize).check(v1alpha1.CheckBigKeys)).To(beUnknown("unknown module"))
	})

	DescribeTable("on an unknown engine rests on lengths alone", func(line string) {
		server := startFlavor(fixture.Redis6)
		sendEach(server, 10, "'ZADD', 'page:ranks', i, string.rep(i % 10, 8000)")
		sendEach(server, 1000, "'ZADD', 'page:ranks', 10 + i, i")
		Expect(send(server, "MEMORY", "USAGE", "page:ranks", "SAMPLES", 0)).To(BeNumerically("<", 1<<20))
		Expect(send(server, "MEMORY", "USAGE", "page:ranks", "SAMPLES", 10)).To(BeNumerically(">", 4<<20))
		hosted := withInfoLine(server, line)

		done := enforceAt(hosted, `prefixes: [{prefix: "page:", bigKey: {maxSize: 1Mi, action: Unlink}}]`)
		Expect(send(server, "EXISTS", "page:ranks")).To(BeEquivalentTo(1))
		Expect(done.findings(v1alpha1.KindBigKey)).To(BeEmpty())
		Expect(done.check(v1alpha1.CheckBigKeys)).To(beUnknown("use maxElements"))

		done = enforceAt(hosted, `prefixes: [{prefix: "page:", bigKey: {maxElements: 1000, action: Unlink, maxUnlinkPercent: 100}}]`)
		Expect(done).To(HaveField("Status", 0))
		Expect(send(server, "DBSIZE")).To(BeZero())
	}, Entry("Upstash", "upstash_version:1.13.0"), Entry("Dragonfly", "dragonfly_version:df-v1.30.0"))

	It("on an unknown engine lets no small size excuse a long key", func() {
		server := startRedis()
		sendEach(server, 6000, "'RPUSH', 'feed', i")
		onDisk := fixture.StartRewriter(GinkgoTB(), withInfoLine(server, "dragonfly_version:df-v1.30.0"), func(args []string) []string {
			if args[0] == "MEMORY" {
				return []string{"EVAL", "return 0", "0"}
			}
			return args
		})
		Expect(dryRunAt(onDisk).findings(v1alpha1.KindBigKey)).To(ConsistOf(HaveField("Elements", int64(6000))))
	})

	Describe("on memory", func() {
		var server *fixture.Redis
		BeforeEach(func() { server = startRedis() })
		// limit sets maxmemory so that the given share of it is in use.
		limit := func(policy string, percent int64) {
			var used int64
			_, err := fmt.Sscan(server.Client.InfoMap(GinkgoT().Context(), "memory").Item("Memory", "used_memory"), &used)
			Expect(err).NotTo(HaveOccurred())
			send(server, "CONFIG", "SET", "maxmemory-policy", policy, "maxmemory", used*100/percent)
		}

		DescribeTable("depends on what may be evicted", func(policy string, percent, lasting, expiring int, words ...string) {
			fill(server, "kept:", lasting, 9000)
			sendEach(server, expiring, "'SET', 'cached:' .. i, string.rep('x', 9000), 'EX', 3600 + i")
			sendEach(server, 5000, "'SET', 'tiny:' .. i, 1, 'EX', 3600 + i")
			limit(policy, int64(percent))
			done := dryRunAt(server.Addr)
			if len(words) == 0 {
				Expect(done.Status).To(BeZero())
				Expect(done.Stdout).NotTo(ContainSubstring("% full"))
				return
			}
			Expect(done.Status).To(Equal(1))
			Expect(done.findings(v1alpha1.KindMemoryFull)).To(ConsistOf(And(HaveField("Node", server.Addr), HaveField("Message", containAll(words...)))))
			Expect(done.report().Verdict.Message).To(containAll(words...))
		},
			Entry("noeviction above the limit", "noeviction", 121, 4000, 0, "noeviction evicts nothing", "writes fail"),
			Entry("noeviction near the limit", "noeviction", 95, 4000, 0, "will soon fail"),
			Entry("noeviction with room", "noeviction", 80, 4000, 0),
			Entry("a full cache", "allkeys-lru", 100, 4000, 0),
			Entry("a full cache of keys with TTLs", "volatile-lru", 99, 2000, 2000),
			Entry("most keys have a TTL, and take little", "volatile-lru", 97, 4000, 0, "only keys with a TTL"))

		It("is unknown if the keys that may be evicted were not measured, or INFO is blocked", func() {
			fill(server, "kept:", 2000, 9000)
			fill(server, "cached:", 2000, 9000, "EX", 3600)
			limit("volatile-lru", 97)
			Expect(dryRunAt(server.Addr, `prefixes: [{prefix: "cached:", ignore: true}]`).check(v1alpha1.CheckMemory)).To(beUnknown("ignores"))
			blind := audit(startFlavor(fixture.Redis8, "--rename-command", "INFO", ""))
			Expect(blind.check(v1alpha1.CheckMemory)).To(beUnknown("INFO was refused"))
			Expect(blind.Status).To(Equal(2))
		})

		It("counts what the scan itself has freed", func() {
			sendEach(server, 4000, "'HSET', 'page:all', i, string.rep('x', 9000)")
			limit("noeviction", 121)
			Expect(enforceAt(server.Addr, readmePolicy).Status).To(BeZero())
		})

		It("counts what the scan has made evictable, and what it has taken from that", func() {
			fill(server, "kept:", 8000, 9000)
			send(server, "SETRANGE", "page:1", 6<<20, "x")
			send(server, "EXPIRE", "page:1", 3600)
			limit("volatile-lru", 99)
			Expect(enforceAt(server.Addr, readmePolicy).check(v1alpha1.CheckMemory).Result).To(Equal(v1alpha1.CheckFailed))
			send(server, "SET", "other", "v")
			Expect(enforceAt(server.Addr, `prefixes: [{prefix: "kept:", ttl: {base: 1h, action: Repair}}]`).check(v1alpha1.CheckMemory).Result).To(Equal(v1alpha1.CheckPassed))
		})

		It("is unknown, and leaves the verdict alone, where there is no limit to judge by", func() {
			fill(server, "kept:", 1000, 9000)
			replica := server.StartReplica(fixture.RedisConfig{Args: []string{"--maxmemory", "5mb"}})
			for addr, cause := range map[string]string{replica.Addr: "scan its master", withInfoLine(server, "maxmemory:"): "does not state its limit"} {
				done := dryRunAt(addr)
				Expect(done.check(v1alpha1.CheckMemory)).To(beUnknown(cause))
				Expect(done.Status).To(BeZero())
			}
		})
	})
})
