package controllers_test

import (
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers"
	"cacheguard.dev/cacheguard/test/fixture"
)

type answers = map[string]fixture.Answer

// justUnder is a size that the limit on one reply lets through.
const justUnder = 30 << 20

// badServers start servers that would each take much of the operator's memory or time. They return the address.
var badServers = map[string]func(fixture.T) string{
	"billions of elements": saying("HELLO", func() string { return "%1\r\n+modules\r\n*99999999999\r\n" }),
	"a string of 1 GiB":    saying("HELLO", func() string { return "$1073741824\r\n" }),
	"a reply that stalls":  saying("HELLO", func() string { return "%1\r\n" + fixture.Bulk(strings.Repeat("x", justUnder))[:justUnder] }),
	"a huge INFO": saying("INFO", func() string {
		return fixture.Bulk("run_id:" + strings.Repeat("x", 100_000) + "\r\n" + numbered("f%d:\n", justUnder/10))
	}),
	"huge settings": saying("CONFIG", func() string {
		return fixture.Array(fixture.Bulk("save"), fixture.Bulk(strings.Repeat("x", justUnder)))
	}),
	"16,000 masters": func(t fixture.T) string { return startLargeCluster(t, 16_000) },
	"1,000 masters":  func(t fixture.T) string { return startLargeCluster(t, 1000) },
	"huge pages":     func(t fixture.T) string { return startLister(t, 32_000, 10) },
	"large pages":    func(t fixture.T) string { return startLister(t, 8000, 10) },
	"long names":     func(t fixture.T) string { return startLister(t, 1, 1<<20) },
	"huge names":     func(t fixture.T) string { return startLister(t, 1, justUnder) },
}

func saying(command string, reply func() string) func(fixture.T) string {
	return func(t fixture.T) string { return fixture.StartMock(t, answers{command: sending([]byte(reply()))}) }
}

// sending is fixture.Say without a copy for each client.
func sending(reply []byte) fixture.Answer {
	return func(w io.Writer, _ []string) { _, _ = w.Write(reply) }
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

// startLargeCluster starts one server that announces itself as many masters, each under another spelling of its address.
func startLargeCluster(t fixture.T, masters int) string {
	var slots atomic.Pointer[[]byte]
	addr := fixture.StartMock(t, answers{
		"HELLO":         fixture.Say(fixture.Array(fixture.Bulk("mode"), fixture.Bulk("cluster"))),
		"CLUSTER SLOTS": func(w io.Writer, args []string) { sending(*slots.Load())(w, args) },
	})
	_, port, err := net.SplitHostPort(addr)
	fixture.Check(t, err)
	ranges := make([]string, masters)
	for i := range ranges {
		zeros := func(group int) string { return "0000"[i>>(2*group)&3:] }
		ffff := []string{"ffff", "Ffff", "fFff", "ffFf"}[i>>12&3]
		host := strings.Join([]string{zeros(0), zeros(1), zeros(2), zeros(3), zeros(4), ffff, "7f00", zeros(5)[1:] + "1"}, ":")
		ranges[i] = fixture.Array(":0\r\n", ":0\r\n", fixture.Array(fixture.Bulk(host), fixture.Bulk(port)))
	}
	slots.Store(new([]byte(fixture.Array(ranges...))))
	return addr
}

// startLister starts a server whose SCAN gives 300 pages, each of so many new names of about a length.
func startLister(t fixture.T, names, length int) string {
	padding := []byte(strings.Repeat("x", length) + "\r\n")
	return fixture.StartMock(t, answers{"SCAN": func(w io.Writer, args []string) {
		cursor, _ := strconv.Atoi(args[1])
		page := fmt.Appendf(nil, "*2\r\n%s*%d\r\n", fixture.Bulk(strconv.Itoa((cursor+1)%300)), names)
		for i := range names {
			if i > 0 {
				page = append(page, padding...)
			}
			page = fmt.Appendf(page, "$%d\r\n%03d:%06d", length+10, cursor, i)
		}
		sending(page)(w, args)
		sending(padding)(w, args)
	}})
}

// crowd creates 50 guards that share these addresses between them, and waits until each has tried its own.
func crowd(addresses []string, parts ...string) {
	for i := range 50 {
		newGuard(fmt.Sprint("crowd-", i), addresses[i%len(addresses)], append([]string{"{redis: {timeout: 5s}, scan: {interval: 10s}}"}, parts...)...)
	}
	Eventually(func() []v1alpha1.CacheGuard {
		var list v1alpha1.CacheGuardList
		Expect(k8s.admin.List(ctx, &list, client.InNamespace(namespace))).To(Succeed())
		return slices.DeleteFunc(list.Items, func(guard v1alpha1.CacheGuard) bool { return guard.Status.Redis != nil })
	}).WithTimeout(3 * fixture.Patience).WithPolling(250 * time.Millisecond).Should(BeEmpty())
}

var _ = Describe("A server's replies", func() {
	DescribeTable("make only its own guard unreachable", func(kind, message string) {
		startOperator()
		bad := newGuard("bad", badServers[kind](GinkgoTB()))
		Expect(bad.await("RedisReachable", "False", "Unreachable")).To(ContainSubstring(message))
		newGuard("shop", startRedis().Addr).awaitScan()
	},
		Entry(nil, "billions of elements", "over the limit of 32 MiB"),
		Entry(nil, "a string of 1 GiB", "over the limit of 32 MiB"),
		Entry(nil, "16,000 masters", "the limit is 1000"),
	)

	It("leave the status small", func() {
		startOperator()
		bad := newGuard("bad", claiming(func() string { return strings.Repeat("x", 100_000) }))
		bad.awaitScan()
		Expect(len(asJSON(bad.status()))).To(BeNumerically("<", 4<<10))
		Expect(bad.status().Redis.Servers).To(HaveLen(1))
	})

	It("cannot take a counter below zero", func() {
		startOperator()
		bad := newGuard("bad", fixture.StartMock(GinkgoTB(), answers{
			"INFO": fixture.Say(fixture.Bulk("redis_version:8.8.0\r\n")), "SCAN": fixture.Say(fixture.Array(fixture.Bulk("0"), fixture.Array(fixture.Bulk("big:1")))),
			"MEMORY": fixture.Say(":-1\r\n"), "TYPE": fixture.Say("+hash\r\n"), "HLEN": fixture.Say(":200\r\n"), "EVAL": fixture.Say(fixture.Bulk("done")),
		}), unlinking)
		bad.awaitScan()
		Expect(series()).To(HaveKeyWithValue("cacheguard_unlinked_bytes_total{guard=bad,prefix=big:}", 0.0))
	})

	It("keep the manager program within the chart's memory, and scanning, when 50 guards have bad servers", func() {
		var addresses []string
		for _, start := range badServers {
			addresses = append(addresses, start(GinkgoTB()))
		}
		redis := startRedis()
		redis.addHash("big:1", 200)
		p := startProcess(GinkgoTB(), fixture.Build(GinkgoTB(), "manager"), k8s.operator, nil, "--metrics-secure=false")
		crowd(addresses)
		shop := newGuard("shop", redis.Addr, unlinking)
		shop.await("Compliant", "True", "Compliant")
		shop.rescan()
		Expect(shop.status().LastScan.Complete).To(BeTrue())
		Expect(p.sum(GinkgoTB(), "go_gc_gomemlimit_bytes")).To(BeNumerically("<", controllers.DefaultMemoryLimit))
		Expect(peakMemory(GinkgoTB(), p.PID())).To(BeNumerically("<", controllers.DefaultMemoryLimit>>20))
	})
})

// BenchmarkBadServers gives the manager program 50 guards of each kind of bad server in turn, and of a real one
// whose TTLs are spread over 32 days. It reports the peak memory, and how long a sound guard waits for a scan.
// It takes about four minutes:
//
//	go test ./controllers -run '^$' -bench BadServers -benchtime 1x
func BenchmarkBadServers(b *testing.B) {
	RegisterTestingT(b)
	SetDefaultEventuallyTimeout(fixture.Patience)
	k8s, namespace = startCluster(b), "default"
	program, sound := fixture.Build(b, "manager"), fixture.StartRedis(b, fixture.RedisConfig{})
	kinds := maps.Clone(badServers)
	kinds["spread TTLs"] = func(t fixture.T) string {
		redis := fixture.StartRedis(t, fixture.RedisConfig{})
		fixture.Check(t, redis.Client.Eval(ctx, "for i = 1, 50000 do redis.call('SET', 'c:' .. i, 'v', 'EX', 600 + 55 * i) end return 0", nil).Err())
		return redis.Addr
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		b.Run(kind, func(b *testing.B) {
			RegisterTestingT(b)
			defer func() {
				fixture.Check(b, k8s.admin.DeleteAllOf(ctx, &v1alpha1.CacheGuard{}, client.InNamespace(namespace)))
			}()
			addr := kinds[kind](b)
			p := startProcess(b, program, k8s.operator, nil, "--metrics-secure=false")
			shop := newGuard("shop", sound.Addr)
			shop.awaitScan()
			crowd([]string{addr}, `{prefixes: [{prefix: "c:", ttl: {base: 1h}}], scan: {maxCPUPercent: 50}}`)
			var longest time.Duration
			for range 15 {
				asked := time.Now()
				shop.rescan()
				longest = max(longest, time.Since(asked))
				Expect(shop.status().LastScan.Complete).To(BeTrue())
				time.Sleep(time.Until(asked.Add(time.Second)))
			}
			b.ReportMetric(longest.Seconds(), "longest-rescan-s")
			b.ReportMetric(peakMemory(b, p.PID()), "peak-RSS-MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
