package keyspace_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/test/fixture"
)

// sendMany sends a command 1000 times.
func sendMany(r *fixture.Redis, command ...any) {
	pipe := r.Client.Pipeline()
	for range 1000 {
		pipe.Do(ctx, command...)
	}
	_, _ = pipe.Exec(ctx) // A spec fails by not seeing the traffic.
}

// busyDuringHotkeys returns an address of the server at which every HOTKEYS run sees a command many times, however
// slow the machine is: the run lasts until it is stopped, and is not read before the commands have been served.
func busyDuringHotkeys(r *fixture.Redis, command ...any) string {
	return fixture.StartRewriter(GinkgoTB(), r.Addr, func(args []string) []string {
		switch strings.Join(args[:min(len(args), 2)], " ") {
		case "HOTKEYS START":
			args[len(args)-1] = "600"
		case "HOTKEYS GET":
			for range 5 {
				sendMany(r, command...)
			}
		}
		return args
	})
}

var _ = Describe("Hot keys", func() {
	read := []any{"HGET", "big:\xff hot", "a-value"}

	DescribeTable("are found, with their source, and spared though big", func(flavor fixture.Flavor, fields string, source v1alpha1.HotKeySource) {
		r := start(flavor, "--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0", "--lfu-decay-time", "0")
		hash(r.Client, "big:\xff hot", 101)
		hash(r.Client, "big:cold", 101)
		settings := as("~* +@all", r)
		switch source {
		case v1alpha1.HotKeySourceHotkeys:
			settings.Addresses = []string{busyDuringHotkeys(r, read...)}
		case v1alpha1.HotKeySourceLFU:
			sendMany(r, read...)
		default: // The sample ends when it has counted its most requests, long before its window does.
			sending, stop := context.WithCancel(ctx)
			var sender sync.WaitGroup
			sender.Go(func() {
				for sending.Err() == nil {
					sendMany(r, read...)
				}
			})
			DeferCleanup(func() { stop(); sender.Wait() })
		}
		result := scanWith(settings, policy(unlinkBig, `hotKeys: {maxRequestsPerSecond: 40, `+fields+`}`), keyspace.Options{})
		Expect(findings(result, v1alpha1.KindHotKey)).To(ConsistOf(And(HaveField("Key", `big:\xff hot`), HaveField("Source", source))))
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{`big:\xff hot`: v1alpha1.OutcomeSpared, "big:cold": v1alpha1.OutcomeUnlinked}))
		Expect(toJSON(result)).NotTo(ContainSubstring("a-value"))
	},
		Entry("by HOTKEYS on Redis 8", fixture.Redis8, "window: 1s", v1alpha1.HotKeySourceHotkeys),
		Entry("by LFU counters on Valkey", fixture.Valkey, "maxFrequency: 100", v1alpha1.HotKeySourceLFU),
		Entry("by MONITOR on Redis 6", fixture.Redis6, "source: Monitor, window: 1m", v1alpha1.HotKeySourceMonitor))

	It("are found by their bytes", func() {
		r := start(fixture.Redis8)
		do(r, "SET", "wide", strings.Repeat("x", 5000))
		spec := policy(`hotKeys: {window: 1s, maxRequestsPerSecond: 1000000, maxBytesPerSecond: 100Ki}`)
		result := scanWith(at(busyDuringHotkeys(r, "GET", "wide")), spec, keyspace.Options{})
		Expect(findings(result, v1alpha1.KindHotKey)).To(ConsistOf(saying("bytes a second")))
	})

	DescribeTable("are unknown without a source, with the way to get one", func(fields, cure string) {
		result := scan(start(fixture.Redis7, "--rename-command", "MONITOR", ""), `hotKeys: {`+fields+`}`, `prefixes: []`)
		Expect(checkNamed(result, v1alpha1.CheckHotKeys)).To(beUnknown(cure))
		Expect(reason(result)).To(Equal(v1alpha1.ReasonCheckUnavailable))
	}, Entry("no HOTKEYS", "", "hotKeys.source Monitor"), Entry("no MONITOR", "source: Monitor", "MONITOR was refused"))

	It("are unknown by LFU counters under another eviction policy", func() {
		r := start(fixture.Redis7)
		do(r, "SET", "k", "v")
		Expect(checkNamed(scan(r, `hotKeys: {maxFrequency: 9}`), v1alpha1.CheckHotKeys)).To(beUnknown("LFU maxmemory-policy"))
	})

	It("leave somebody else's HOTKEYS run alone", func() {
		r := start(fixture.Redis8)
		do(r, "HOTKEYS", "START", "METRICS", 1, "CPU")
		Expect(checkNamed(scan(r, `hotKeys: {window: 1s}`), v1alpha1.CheckHotKeys)).To(beUnknown("already in progress"))
		Expect(r.Client.Info(ctx, "hotkeys").Val()).To(ContainSubstring("hotkeys-tracking-active:1"))
		Expect(calls(r, "hotkeys|stop") + calls(r, "hotkeys|reset")).To(BeZero())
	})

	It("end their own run when cancelled, and take turns with another guard", func() {
		r := start(fixture.Redis8)
		options := keyspace.Options{Pacers: &keyspace.Pacers{}}
		cancellable, cancel := context.WithCancel(ctx)
		var first sync.WaitGroup
		long := policy(`hotKeys: {window: 1m}`)
		first.Go(func() { _, _ = tryScan(cancellable, at(r.Addr), long, options) })
		Eventually(func() int { return calls(r, "hotkeys|start") }).Should(Equal(1))
		second := options
		second.OnProgress = func(progress.Progress) { cancel() }
		Expect(checkNamed(scanWith(at(r.Addr), policy(`hotKeys: {window: 1s}`), second), v1alpha1.CheckHotKeys).Result).To(Equal(v1alpha1.CheckPassed))
		cancel()
		first.Wait()
	})
})

var _ = Describe("Advice", func() {
	DescribeTable("names slow commands and their keys since a time, and never a value", func(flavor fixture.Flavor) {
		r := start(flavor, "--slowlog-log-slower-than", "1000")
		token := strings.Repeat("t0ken", 8)
		long := strings.Repeat("a:", 57) + token
		for _, key := range []string{"slow:list", long} {
			repeat(r, 30_000, "'RPUSH', '"+key+"', i")
			do(r, "SORT", key, "BY", "a-value-*", "LIMIT", 0, 1)
		}
		spec := policy(`scan: {slowCommand: 1ms}`, `prefixes: [{prefix: "", ignore: true}]`)
		result := scanWith(at(r.Addr), spec, keyspace.Options{})
		Expect(findings(result, v1alpha1.KindSlowCommand)).To(ContainElement(And(HaveField("Key", "slow:list"), saying("SORT took"))))
		Expect(toJSON(result)).NotTo(Or(ContainSubstring("a-value"), ContainSubstring("RPUSH', "), ContainSubstring(token[:10])))
		Expect(reason(result)).To(Equal(v1alpha1.ReasonCompliant))
		Expect(findings(scanWith(at(r.Addr), spec, keyspace.Options{SlowSince: time.Now().Add(time.Hour)}), v1alpha1.KindSlowCommand)).To(BeEmpty())
	}, everyFlavor())

	DescribeTable("covers a bare server's risks without trying them", func(flavor fixture.Flavor) {
		r := start(flavor, "--lazyfree-lazy-expire", "no")
		Expect(findings(scanWith(as("~* +@all", r), policy(), keyspace.Options{}), v1alpha1.KindServerConfig)).To(ConsistOf(
			saying("without a password"), saying("KEYS"), saying("FLUSHALL"), saying("maxmemory is not set"),
			saying("persistence is off"), saying("no replica"), saying("lazy expiry is off")))
		Expect(calls(r, "keys") + calls(r, "flushall")).To(BeZero())
	}, everyFlavor())

	It("has none for a well-kept server, until it fills up and cannot evict or save", func() {
		config := fixture.RedisConfig{Password: "pw", Args: []string{
			"--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lfu", "--save", "3600 1", "--lazyfree-lazy-expire", "yes", "--rename-command", "FLUSHALL", "",
		}}
		r := fixture.StartRedis(GinkgoTB(), config)
		r.StartReplica(config)
		do(r, "ACL", "SETUSER", "default", "-keys")
		settings := at(r.Addr)
		settings.Password = "pw"
		Expect(checkNamed(scanWith(settings, policy(), keyspace.Options{}), v1alpha1.CheckServerConfig).Result).To(Equal(v1alpha1.CheckPassed))

		do(r, "SET", "k", "v")
		do(r, "CONFIG", "SET", "maxmemory-policy", "volatile-lru", "maxmemory", "1mb")
		Expect(os.RemoveAll(r.Client.ConfigGet(ctx, "dir").Val()["dir"])).To(Succeed())
		Eventually(func() error { return r.Client.BgSave(ctx).Err() }).Should(Succeed())
		Eventually(func() string { return r.Client.Info(ctx, "persistence").Val() }).Should(ContainSubstring("rdb_last_bgsave_status:err"))
		Expect(findings(scanWith(settings, policy(), keyspace.Options{}), v1alpha1.KindServerConfig)).To(ConsistOf(
			saying("no key has one"), saying("snapshot failed")))
	})

	It("names an eviction policy that refuses writes, and an append-only file that cannot be rewritten", func() {
		r := start(fixture.Redis8, "--maxmemory", "100mb", "--maxmemory-policy", "noeviction")
		Expect(os.RemoveAll(r.Client.ConfigGet(ctx, "dir").Val()["dir"])).To(Succeed())
		Eventually(func() string {
			r.Client.BgRewriteAOF(ctx)
			return r.Client.Info(ctx, "persistence").Val()
		}).Should(ContainSubstring("aof_last_bgrewrite_status:err"))
		Expect(findings(scan(r), v1alpha1.KindServerConfig)).To(ContainElements(saying("is noeviction"), saying("append-only file")))
	})

	It("names fragmentation once deletes have left holes, and not before", func() {
		r := startDebug()
		advice := func() []v1alpha1.Finding {
			return findings(scan(r, `prefixes: [{prefix: "", ignore: true}]`), v1alpha1.KindServerConfig)
		}
		do(r, "DEBUG", "POPULATE", 100_000, "k", 1700)
		Expect(advice()).NotTo(ContainElement(saying("fragmented")))
		repeat(r, 100_000, "i % 4 == 0 and 'EXISTS' or 'DEL', 'k:' .. i")
		Eventually(advice).Should(ContainElement(saying("fragmented")))
	})
})
