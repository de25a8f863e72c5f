package keyspace_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

// expectCutShort runs a scan that must end incomplete, with nothing changed or called clean.
func expectCutShort(scanCtx context.Context, settings redisconn.Settings, options keyspace.Options) error {
	GinkgoHelper()
	result, err := tryScan(scanCtx, settings, policy(unlinkBig), options)
	Expect(err).To(HaveOccurred())
	Expect(result.Unlinked).To(BeZero())
	Expect(result.Checks).NotTo(ContainElement(HaveField("Result", v1alpha1.CheckPassed)))
	Expect(report.Judge(result.Report)).To(And(HaveField("Reason", v1alpha1.ReasonScanIncomplete), saying(err.Error())))
	return err
}

var _ = Describe("A Cluster", Ordered, func() {
	// In order of their slots: two on the first master, and one on each of the others.
	offenders := []string{"big:{b}", "big:{f}", "big:{c}", "big:{a}"}
	var cluster *fixture.Cluster
	var settings redisconn.Settings
	BeforeAll(func() {
		// Each node has a certificate of its own, for a name alone, and announces its IP address.
		ca := fixture.NewCA(GinkgoTB())
		secure := func() fixture.RedisConfig { return ca.Secure(fixture.RedisConfig{}, "localhost") }
		cluster = fixture.StartCluster(GinkgoTB(), secure(), secure(), secure())
		settings = as(documentedACL("`Unlink`", "A Cluster"), cluster.Masters...)
		settings.Addresses, settings.TLS = []string{fmt.Sprint("localhost:", cluster.Masters[1].Port)}, ca.ClientConfig()
	})
	BeforeEach(func() {
		for _, key := range offenders {
			hash(cluster.Client, key, 101)
		}
	})

	It("is scanned whole from one node, over verified TLS and with the documented ACL", func() {
		result := scanWith(settings, policy(unlinkBig), keyspace.Options{})
		Expect(result.Unlinked).To(BeEquivalentTo(4))
		Expect(result.Servers).To(HaveLen(3))
		for _, master := range cluster.Masters {
			Expect(findings(result, v1alpha1.KindBigKey)).To(ContainElement(HaveField("Node", master.Addr)))
			Expect(do(master, "DBSIZE")).To(BeZero())
			Expect(do(master, "ACL", "LOG")).To(BeEmpty())
		}
	})

	It("has a queue recognised by a key on another master, whatever its name", func() {
		var queues []string
		for i := range 10 {
			for _, shape := range []string{"big:%d", "big:{u%d}x", "big:%d}b", "big:%d{}b", "big:{%d", "big:\xff%d"} {
				queue := fmt.Sprintf(shape, i)
				queues = append(queues, queue)
				Expect(cluster.Client.RPush(ctx, queue, slices.Repeat([]any{"job"}, 101)...).Err()).To(Succeed())
				Expect(cluster.Client.SAdd(ctx, "_kombu.binding."+queue, queue).Err()).To(Succeed())
			}
		}
		result := scanWith(settings, policy(unlinkBig), keyspace.Options{})
		Expect([]int64{result.Unlinked, result.Remaining}).To(Equal([]int64{4, int64(len(queues))}))
		Expect(result.Findings).To(ContainElement(HaveField("Client", "Celery")))
		for _, master := range cluster.Masters {
			do(master, "FLUSHALL")
		}
	})

	It("is not trusted with a certificate from another authority", func() {
		untrusting := settings
		untrusting.TLS = fixture.NewCA(GinkgoTB()).ClientConfig()
		_, err := keyspace.Probe(ctx, untrusting)
		Expect(keyspace.CauseOf(err)).To(Equal(keyspace.CauseTLS))
	})

	It("is not changed while a slot moves", func() {
		err := expectCutShort(ctx, settings, midWalk(func() {
			do(cluster.Masters[0], "CLUSTER", "SETSLOT", 0, "MIGRATING", do(cluster.Masters[1], "CLUSTER", "MYID"))
		}))
		Expect(err).To(MatchError(ContainSubstring("slots were moving")))
	})

	It("is not changed while a master is down", func() {
		cluster.Masters[2].Kill()
		Expect(expectCutShort(ctx, settings, keyspace.Options{})).To(MatchError(ContainSubstring(cluster.Masters[2].Addr)))
		Expect(do(cluster.Masters[0], "DBSIZE")).To(BeEquivalentTo(2))
	})
})

var _ = Describe("A Sentinel group", func() {
	connect := func(sentinelPassword string) (*fixture.Sentinel, redisconn.Settings) {
		group := fixture.StartSentinel(GinkgoTB(), fixture.RedisConfig{Password: "data"}, fixture.RedisConfig{Password: sentinelPassword})
		settings := at(group.Sentinel.Addr)
		settings.MasterName, settings.Password, settings.SentinelPassword = fixture.MasterName, "data", sentinelPassword
		hash(group.Master.Client, "big:1", 101)
		return group, settings
	}

	It("is scanned when the Sentinels have their own password", func() {
		_, settings := connect("sentinel")
		Expect(scanWith(settings, policy(unlinkBig), keyspace.Options{}).Unlinked).To(BeEquivalentTo(1))
	})

	It("is not changed across a failover, and is afterwards, when the Sentinels have no password", func() {
		group, settings := connect("")
		Eventually(func() bool { return exists(group.Replica, "big:1") }).Should(BeTrue())
		Expect(expectCutShort(ctx, settings, midWalk(group.Failover))).To(HaveOccurred())
		Expect(scanWith(settings, policy(unlinkBig), keyspace.Options{}).Unlinked).To(BeEquivalentTo(1))
	})
})

var _ = Describe("One server", func() {
	var r *fixture.Redis
	BeforeEach(func() {
		r = startDebug()
		populate(r, 20_000, "key")
		hash(r.Client, "big:1", 101)
	})

	It("is only reported on if it is a replica, even a writable one with INFO blocked", func() {
		replica := r.StartReplica(fixture.RedisConfig{Args: []string{"--replica-read-only", "no"}})
		for _, rules := range []string{"~* +@all", "~* +@all -info"} {
			result := scanWith(as(rules, replica), policy(unlinkBig), keyspace.Options{})
			Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:1": v1alpha1.OutcomeReported}))
			Expect(reason(result)).To(Equal(v1alpha1.ReasonReadOnlyReplica))
		}
	})

	It("is not called scanned across a restart", func() {
		Expect(expectCutShort(ctx, at(r.Addr), midWalk(r.Restart))).To(MatchError(ContainSubstring(r.Addr)))
	})

	It("gives a cause within the timeout when it hangs", func() {
		settings := at(r.Addr)
		settings.Timeout = 2 * time.Second
		Expect(expectCutShort(ctx, settings, midWalk(func() { r.Signal(syscall.SIGSTOP) }))).To(MatchError(ContainSubstring("no answer within 2s")))
	})

	It("gives what it has when cancelled, though the server hangs", func() {
		cancellable, cancel := context.WithCancel(ctx)
		defer cancel()
		result, err := tryScan(cancellable, at(r.Addr), policy(), midWalk(func() { r.Signal(syscall.SIGSTOP); cancel() }))
		Expect(err).To(MatchError(context.Canceled))
		Expect(result.Keys).To(And(BeNumerically(">", 0), BeNumerically("<", 20_000)))
		Expect(result.Duration).To(BeNumerically("<", fixture.Patience/2))
	})

	It("is recognised under two addresses", func() {
		direct, err := keyspace.Probe(ctx, at(r.Addr))
		Expect(err).NotTo(HaveOccurred())
		Expect(keyspace.Probe(ctx, at(fixture.StartProxy(GinkgoTB(), r.Addr).Addr))).To(ConsistOf(
			And(HaveField("ID", direct[0].ID), HaveField("Version", HavePrefix("redis 8.")), Not(HaveField("Address", r.Addr)))))
	})

	It("gives the cause when it cannot be reached", func() {
		cause := func(settings redisconn.Settings) keyspace.Cause {
			_, err := keyspace.Probe(ctx, settings)
			Expect(err).To(HaveOccurred())
			return keyspace.CauseOf(err)
		}
		wrong := as("+@all", r)
		wrong.Password = "wrong"
		Expect(cause(wrong)).To(Equal(keyspace.CauseAuth))
		Expect(cause(at(fixture.Loopback(fixture.FreePort(GinkgoTB()))))).To(Equal(keyspace.CauseUnreachable))
		untrusting := at(fixture.StartRedis(GinkgoTB(), fixture.NewCA(GinkgoTB()).Secure(fixture.RedisConfig{})).Addr)
		untrusting.TLS = &tls.Config{RootCAs: fixture.NewCA(GinkgoTB()).ClientConfig().RootCAs}
		Expect(cause(untrusting)).To(Equal(keyspace.CauseTLS))
	})

	It("is walked to the end, each key counted once, when a cursor needs all 64 bits and repeats a page", func() {
		do(r, "FLUSHALL")
		hash(r.Client, "big:1", 101)
		do(r, "SET", "small", "v")
		result := scanWith(at(repeatFirstPage(r.Addr)), policy(unlinkBig), keyspace.Options{})
		Expect([]int64{result.Keys, result.KeyFindings, result.Unlinked}).To(Equal([]int64{2, 1, 1}))
		Expect(calls(r, "scan")).To(Equal(2))
	})
})

// repeatFirstPage relays to a server. It turns the cursor that ends each connection's first SCAN into one
// above 2^63, and that cursor back into 0.
func repeatFirstPage(target string) string {
	const huge, zero = "$19\r\n9286422431637966426\r\n", "$1\r\n0\r\n"
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	relay := func(to, from net.Conn, old, replacement string) {
		defer to.Close()
		for chunk := make([]byte, 1<<16); ; {
			n, err := from.Read(chunk)
			text := string(chunk[:n])
			if _, _ = io.WriteString(to, strings.Replace(text, old, replacement, 1)); strings.Contains(text, old) {
				_, _ = io.Copy(to, from)
				return
			} else if err != nil {
				return
			}
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if server, err := net.Dial("tcp", target); err == nil {
				go relay(server, client, huge, zero)
				go relay(client, server, "*2\r\n"+zero, "*2\r\n"+huge)
			}
		}
	}()
	return listener.Addr().String()
}
