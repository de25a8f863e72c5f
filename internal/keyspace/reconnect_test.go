package keyspace_test

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

// closingAt closes the connection in place of the nth of a command, and calls act just before.
func closingAt(command string, n int64, act func()) quirk {
	var seen atomic.Int64
	return func(args []string, forward forwarder) string {
		if is(args, command) && seen.Add(1) == n {
			defer GinkgoRecover()
			act()
			return ""
		}
		return forward(args...)
	}
}

var _ = Describe("A connection that is closed", func() {
	var r *fixture.Redis
	seed := func(r *fixture.Redis) {
		repeat(r, 5000, "'SET', 'key:' .. i, i")
		hash(r.Client, "big:1", 101)
		hash(r.Client, "big:2", 101)
	}
	BeforeEach(func() {
		r = startDebug()
		seed(r)
	})
	expectWhole := func(settings redisconn.Settings, options keyspace.Options) {
		GinkgoHelper()
		result := scanWith(settings, policy(unlinkBig), options)
		Expect([]int64{result.Keys, result.Unlinked, result.Remaining}).To(Equal([]int64{5002, 2, 0}))
	}

	DescribeTable("is replaced, and the read is repeated", func(command string, n int) {
		expectWhole(at(behind(r, closingAt(command, int64(n), func() {}))), keyspace.Options{})
	}, Entry(nil, "DBSIZE", 1), Entry(nil, "PING", 1), Entry(nil, "SCAN", 3), Entry(nil, "MEMORY", 500), Entry(nil, "HLEN", 1), Entry(nil, "INFO keysizes", 1))

	It("is replaced over TLS, where nothing shows beforehand that it is closed", func() {
		ca := fixture.NewCA(GinkgoTB())
		r = fixture.StartRedis(GinkgoTB(), ca.Secure(fixture.RedisConfig{}))
		seed(r)
		settings := as("~* +@all", r)
		settings.TLS = ca.ClientConfig()
		expire := func() { do(r, "CLIENT", "KILL", "USER", "guard") }
		options := midWalk(expire)
		options.OnUnlink = func(v1alpha1.Unlink) { expire() }
		expectWhole(settings, options)
		Expect(calls(r, "unlink")).To(Equal(2))
	})

	It("is replaced on a service that gives no identity", func() {
		expectWhole(at(behind(r, onlyInfo("run_id:0", "role:master"), closingAt("SCAN", 3, func() {}))), keyspace.Options{})
	})

	DescribeTable("ends the walk if the server may be another", func(info quirk, cause string) {
		Expect(expectCutShort(ctx, at(behind(r, info, closingAt("SCAN", 3, func() { do(r, "DEBUG", "CHANGE-REPL-ID") }))),
			keyspace.Options{})).To(MatchError(ContainSubstring(cause)))
	}, Entry("by its master_replid", editingInfo("run_id", "run_id:0"), "restart"), Entry("with INFO blocked", refusing("INFO"), "allow INFO"))

	It("ends the scan if every new one is closed too", func() {
		Expect(expectCutShort(ctx, at(behind(r, answering("SCAN", ""))), keyspace.Options{})).To(MatchError(ContainSubstring("at SCAN")))
	})

	It("does not make a change go out twice", func() {
		var sent atomic.Int64
		result, err := tryScan(ctx, at(behind(r, func(args []string, forward forwarder) string {
			if is(args, "EVAL") {
				sent.Add(1)
				return ""
			}
			return forward(args...)
		})), policy(unlinkBig), keyspace.Options{})
		Expect(err).To(HaveOccurred())
		Expect(sent.Load()).To(BeEquivalentTo(1))
		Expect(result.Findings).To(ContainElement(HaveField("Outcome", v1alpha1.OutcomeFailed)))
	})

	Describe("by HAProxy", func() {
		haproxy := func(config fixture.HAProxyConfig) redisconn.Settings {
			return at(fixture.StartHAProxy(GinkgoTB(), config).Addr)
		}

		It("for being idle, in mid-walk or before a change, is replaced", func() {
			settings := haproxy(fixture.HAProxyConfig{Backends: []string{r.Addr}, IdleTimeout: 2 * time.Second})
			awaitIdleTimeout := func() {
				Eventually(func() int { return strings.Count(r.Client.ClientList(ctx).Val(), "\n") }).Should(Equal(1))
			}
			options := midWalk(awaitIdleTimeout)
			options.SaveLedger = func(context.Context, v1alpha1.Ledger) error {
				if exists(r, "big:1") {
					awaitIdleTimeout()
				}
				return nil
			}
			expectWhole(settings, options)
		})

		DescribeTable("while a quiet server's traffic is sampled costs nothing", func(source string) {
			settings := haproxy(fixture.HAProxyConfig{Backends: []string{r.Addr}, IdleTimeout: 2 * time.Second})
			result := scanWith(settings, policy(`hotKeys: {window: 3s, source: `+source+`}`), keyspace.Options{})
			Expect(checkNamed(result, v1alpha1.CheckHotKeys)).To(HaveField("Result", v1alpha1.CheckPassed))
		}, Entry(nil, "HOTKEYS"), Entry(nil, "Monitor"))

		It("does not hide a key that turns hot later in the sample", func() {
			var monitors atomic.Int64
			addr := fixture.StartRewriter(GinkgoTB(), r.Addr, func(args []string) []string {
				if is(args, "MONITOR") && monitors.Add(1) == 2 {
					go func() {
						defer GinkgoRecover()
						Eventually(func() string { return r.Client.ClientList(ctx).Val() }).Should(ContainSubstring("flags=O"))
						repeat(r, 1000, "'HLEN', 'big:1'")
					}()
				}
				return args
			})
			settings := haproxy(fixture.HAProxyConfig{Backends: []string{addr}, IdleTimeout: 2 * time.Second})
			scanWith(settings, policy(unlinkBig+", hotKeys: {window: 8s, source: Monitor, maxRequestsPerSecond: 10}"), keyspace.Options{})
			Expect([]bool{exists(r, "big:1"), exists(r, "big:2")}).To(Equal([]bool{true, false}))
		})

		It("is never replaced by one to another master", func() {
			other := start(fixture.Redis8)
			seed(other)
			settings := haproxy(fixture.HAProxyConfig{Backends: []string{r.Addr, other.Addr}})
			Expect(expectCutShort(ctx, settings, keyspace.Options{})).To(MatchError(And(ContainSubstring(settings.Addresses[0]), ContainSubstring("load balancer"))))
		})

		It("in a failover ends that scan, and the next one works", func() {
			replica := r.StartReplica(fixture.RedisConfig{})
			proxy := fixture.StartHAProxy(GinkgoTB(), fixture.HAProxyConfig{Backends: []string{r.Addr, replica.Addr}, FollowMaster: true})
			err := expectCutShort(ctx, at(proxy.Addr), midWalk(func() {
				do(replica, "REPLICAOF", "NO", "ONE")
				Eventually(proxy.Output).Should(ContainSubstring("redis1 is UP"))
				do(r, "REPLICAOF", "127.0.0.1", replica.Port)
				Eventually(proxy.Output).Should(ContainSubstring("redis0 is DOWN"))
			}))
			Expect(err).To(MatchError(And(ContainSubstring("failover"), Not(ContainSubstring("own address")))))
			expectWhole(at(proxy.Addr), keyspace.Options{})
		})

		It("because its backend has gone ends the scan", func() {
			settings := haproxy(fixture.HAProxyConfig{Backends: []string{r.Addr}})
			Expect(expectCutShort(ctx, settings, midWalk(r.Kill))).To(MatchError(And(ContainSubstring(settings.Addresses[0]), ContainSubstring("closed the connection"))))
		})
	})
})
