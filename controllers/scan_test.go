package controllers_test

import (
	"fmt"
	"net"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("Scans", func() {
	var redis server
	var op *operator
	BeforeEach(func() { redis, op = startRedis(), startOperator() })

	It("unlink what the policy says, leave the rest, and tell of both in status, one event and the log", func() {
		redis.addHash("big:hash", 2000)
		redis.addHash("audit:hash", 2000)
		shop := newGuard("shop", redis.Addr, unlinking)

		shop.await("Compliant", "False", "FindingsRemain")
		Expect(redis.keys("*")).To(ConsistOf("audit:hash"))
		Expect(shop.status()).To(And(
			HaveField("TotalUnlinked", BeEquivalentTo(1)),
			HaveField("RecentUnlinks", ConsistOf(HaveField("Key", "big:hash"))),
			HaveField("LastScan.Findings", ContainElements(
				And(HaveField("Key", "big:hash"), HaveField("Outcome", BeEquivalentTo("Unlinked"))),
				And(HaveField("Key", "audit:hash"), HaveField("Outcome", BeEquivalentTo("Reported")))))))
		both := MatchRegexp(`Scanned 2 keys in .* Unlinked 1 key \(.*\): big:hash\. Left 1 finding: audit:hash \(BigKey, Reported\)\.`)
		Eventually(shop.events).WithArguments("ScanComplete").Should(ConsistOf(both))
		Expect(op.logged()).To(both)
		shop.awaitReady()

		By("giving the next scan an event of its own")
		redis.Client.Del(ctx, "audit:hash")
		shop.rescan()
		shop.await("Compliant", "True", "Compliant")
		Eventually(shop.events).WithArguments("ScanComplete").Should(ConsistOf(both, HavePrefix("Scanned 0 keys")))
	})

	It("repeat at the interval", func() {
		shop := newGuard("shop", redis.Addr, unlinking, "scan: {interval: 1s}")
		shop.awaitScan()
		redis.addHash("big:later", 200)
		Eventually(redis.keys).WithArguments("*").Should(BeEmpty())
	})

	It("happen once, and then nothing is written, even after a restart", func() {
		newDatabaseSecret()
		plain := newGuard("plain", redis.Addr, "mall: {}")
		full := newGuard("full", redis.Addr, onPostgres, `
redis: {database: 1}
mall:
  replicas: 2
  resources: {requests: {cpu: "0.5", memory: 1024Mi}, limits: {cpu: 2, memory: 2G}}
  serviceType: NodePort
  nodeSelector: {disk: ssd}
  tolerations: [{operator: Exists}, {key: a, value: "", effect: NoExecute, tolerationSeconds: 0}]
  imagePullSecrets: [{name: pull}]`)
		bare := newGuard("bare", redis.Addr, "{redis: {database: 2}, mall: {resources: {}, nodeSelector: {}, tolerations: []}}")
		guards := []guard{plain, full, bare}
		for _, g := range guards {
			g.rollOut()
			g.awaitScan()
		}
		Eventually(op.scans).Should(Equal(len(guards)))
		op.settle()
		Expect(op.scans()).To(Equal(len(guards)))
		op.stop()

		connections := func() string { return redis.Client.InfoMap(ctx, "stats").Item("Stats", "total_connections_received") }
		before := connections()
		op = startOperator()
		Eventually(connections).ShouldNot(Equal(before))
		Consistently(op.written, time.Second).Should(BeEmpty())
		Expect(op.scans()).To(BeZero())
	})

	It("answer a request that was made while the operator was down, whatever its length", func() {
		shop := newGuard("shop", redis.Addr)
		shop.awaitScan()
		op.stop()
		patch(shop.get(), types.MergePatchType, "metadata: {annotations: {cacheguard.dev/scan-requested-at: "+strings.Repeat("x", 100_000)+"}}")
		op = startOperator()
		Eventually(shop.status).Should(HaveField("LastHandledScanRequest", MatchRegexp(`^sha256:\w{64}$`)))
		Eventually(op.scans).Should(Equal(1))
		op.settle()
		Expect(op.scans()).To(Equal(1))
	})

	It("wait while the guard is suspended, which is still ready", func() {
		redis.addHash("big:hash", 200)
		shop := newGuard("shop", redis.Addr, unlinking, "suspend: true")
		request := shop.request()
		Expect(shop.await("Ready", "True", "Ready")).To(ContainSubstring("suspended"))
		shop.await("Scanned", "Unknown", "Suspended")
		Consistently(redis.keys).WithArguments("*").Should(HaveLen(1))

		shop.edit("suspend: false")
		Eventually(shop.status).Should(HaveField("LastHandledScanRequest", request))
		Expect(redis.keys("*")).To(BeEmpty())
	})

	It("show progress when long, keep no short one waiting, and stop when suspended", func() {
		redis.addStrings(200_000)
		var slow []guard
		for i := range 18 { // More than may start at once.
			slow = append(slow, newGuard(fmt.Sprint("slow-", i), redis.Addr, "scan: {maxCPUPercent: 1}"))
		}
		slow[0].awaitReady()
		newGuard("quick", startRedis().Addr).awaitScan()
		Eventually(slow[0].status).Should(HaveField("Progress", And(Not(BeNil()), HaveField("Total", BeEquivalentTo(200_000)))))
		Eventually(op.scans).Should(Equal(1))

		slow[0].edit("suspend: true")
		Eventually(slow[0].events).WithArguments("ScanInterrupted").Should(ConsistOf("The scan was cut short: the guard or one of its Secrets changed."))
		Expect(slow[0].status().Progress).To(BeNil())
	})

	It("go on for a healthy guard while many others wait for a server that never answers", func() {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(silent.Close)
		var stuck guard
		for i := range 40 {
			stuck = newGuard(fmt.Sprint("stuck-", i), silent.Addr().String())
		}
		stuck.await("Ready", "Unknown", "Connecting")

		healthy := newGuard("healthy", redis.Addr)
		healthy.awaitScan()
		healthy.rescan()
		Expect(status.Current(stuck.get(), "RedisReachable")).To(BeNil(), "the others are still waiting")
		Expect(verdict(stuck.get())).To(Equal(kstatus.InProgressStatus))
	})

	It("report an outage, and recover unaided", func() {
		shop := newGuard("shop", redis.Addr)
		shop.awaitScan()
		redis.Kill()
		shop.rescan()
		Expect(shop.await("Ready", "False", "Unreachable")).To(ContainSubstring("The address comes from spec.redis.addresses"))
		shop.await("Scanned", "False", "ScanFailed")
		shop.await("Compliant", "Unknown", "ScanFailed")
		Expect(verdict(shop.get())).To(Equal(kstatus.InProgressStatus))
		Eventually(shop.events).WithArguments("Unreachable").Should(HaveLen(1))

		redis.Restart()
		shop.awaitScan()
		shop.awaitReady()
	})

	It("that cannot finish leave the guard ready, say why, and are tried again", func() {
		Expect(redis.Client.Do(ctx, "ACL", "SETUSER", "default", "-scan").Err()).To(Succeed())
		shop := newGuard("shop", redis.Addr)
		Expect(shop.await("Scanned", "False", "ScanIncomplete")).To(ContainSubstring("NOPERM"))
		shop.await("Compliant", "Unknown", "ScanIncomplete")
		shop.awaitReady()

		Expect(redis.Client.Do(ctx, "ACL", "SETUSER", "default", "+scan").Err()).To(Succeed())
		shop.awaitScan()
	})

	It("keep tokens in key names out of status, events, logs and metrics", func() {
		token := strings.Repeat("s3cr3t", 7)
		redis.addHash("big:"+token, 200)
		redis.addHash("session:"+token, 2000)
		shop := newGuard("shop", redis.Addr, unlinking)
		Eventually(shop.events).WithArguments("ScanComplete").Should(HaveLen(1))
		Expect(asJSON([]any{shop.get(), shop.events(""), op.logged(), series()})).To(And(ContainSubstring("session:s3cr3t*"), Not(ContainSubstring(token[:20]))))
	})

	It("keep the last 100 unlinks and a small status, whatever the names", func() {
		for i := range 130 {
			for _, prefix := range []string{"big:", fmt.Sprintf("other-%c%c:", 'a'+i/26, 'a'+i%26)} {
				redis.addHash(fmt.Sprint(prefix, strings.Repeat("\xff<%s", 100), i), 1001)
			}
		}
		shop := newGuard("shop", redis.Addr, unlinking, "scan: {maxUnlinksPerHour: 120, maxCPUPercent: 100}")
		shop.await("Compliant", "False", "BudgetExhausted")
		Expect(shop.status()).To(And(HaveField("TotalUnlinked", BeEquivalentTo(120)), HaveField("RecentUnlinks", HaveLen(100))))
		Expect(len(asJSON(shop.status()))).To(BeNumerically("<", 64<<10))
		Eventually(shop.events).WithArguments("ScanComplete").Should(ConsistOf(MatchRegexp(`Unlinked 120 keys.* more\. Left 140 findings.* more\.$`)))
	})

	It("catch a new big key between scans on Redis 8, and keep the full scan's totals", func() {
		redis = server{fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})}
		redis.addStrings(10)
		shop := newGuard("shop", redis.Addr, unlinking)
		shop.await("Compliant", "True", "Compliant")
		before := shop.status()

		redis.addHash("big:new", 20_000)
		Eventually(shop.events).WithArguments("EarlyWarning").Should(ConsistOf(ContainSubstring("big:new")))
		redis.addHash("audit:new", 20_000)
		shop.await("Compliant", "False", "FindingsRemain")

		Expect(redis.keys("*:new")).To(ConsistOf("audit:new"))
		Expect(shop.status()).To(And(
			HaveField("TotalUnlinked", BeEquivalentTo(1)), HaveField("NextScanTime", before.NextScanTime),
			HaveField("LastScan.Keys", BeEquivalentTo(10)), HaveField("LastScan.StartTime", before.LastScan.StartTime)))
		Expect(op.scans()).To(Equal(1))
	})

	It("that came early and found nothing add their commands to the report, and emit no event", func() {
		redis = server{fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})}
		shop := newGuard("shop", redis.Addr, unlinking)
		shop.awaitScan()
		commands := shop.status().LastScan.Commands
		redis.addHash("big:nearly", 100) // The limit lies inside its bucket.
		Eventually(shop.status).Should(HaveField("LastScan.Commands", BeNumerically(">", commands)))

		redis.addHash("big:new", 200)
		Eventually(shop.events).WithArguments("EarlyWarning").Should(ContainElement(ContainSubstring("big:new")))
		Expect(shop.events("EarlyWarning")).To(HaveLen(1))
	})

	It("that came early and failed are tried again, ever more slowly, with no full scan", func() {
		redis = server{fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})}
		shop := newGuard("shop", redis.Addr, unlinking)
		shop.awaitScan()
		Expect(redis.Client.Do(ctx, "ACL", "SETUSER", "default", "-scan").Err()).To(Succeed())
		redis.addHash("big:new", 200)
		Eventually(op.logged).Should(MatchRegexp(`(?s)early warning[^\n]*"retryIn":"1s".*early warning[^\n]*"retryIn":"2s"`))
		shop.await("Compliant", "True", "Compliant")

		Expect(redis.Client.Do(ctx, "ACL", "SETUSER", "default", "+scan").Err()).To(Succeed())
		Eventually(shop.events).WithArguments("EarlyWarning").Should(ConsistOf(ContainSubstring("big:new")))
		Expect(redis.keys("*")).To(BeEmpty())
		Expect(op.scans()).To(Equal(1))
	})

	DescribeTable("come early on Redis 8 when keys grow after a restart", func(restart func()) {
		redis = server{fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})}
		shop := newGuard("shop", redis.Addr, unlinking)
		shop.awaitScan()
		restart()
		// What is there when the new watch begins is no growth.
		Eventually(op.logged).Should(ContainSubstring(`"sinceLastScan":false`))
		redis.addHash("big:new", 200)
		Eventually(shop.events).WithArguments("ScanComplete").Should(ContainElement(ContainSubstring("big:new")))
		Expect(redis.keys("*")).To(BeEmpty())
	},
		Entry("of the operator", func() {
			op.stop()
			op = startOperator()
		}),
		Entry("of Redis", func() { redis.Restart() }),
	)

	It("are counted by declared prefix, in metrics that go with the guard", func() {
		redis.addHash("big:hash", 200)
		redis.addHash("alice@example.com:cart", 2000)
		redis.addStrings(3)
		shop := newGuard("shop", redis.Addr, unlinking)
		Eventually(series).Should(And(
			HaveKeyWithValue("cacheguard_scans_total{guard=shop,result=complete,scope=full}", 1.0),
			HaveKeyWithValue("cacheguard_unlinked_keys_total{guard=shop,prefix=big:}", 1.0),
			HaveKeyWithValue("cacheguard_unlinked_bytes_total{guard=shop,prefix=big:}", BeNumerically(">", 1000)),
			HaveKeyWithValue("cacheguard_budget_remaining{action=Unlink,guard=shop}", 99.0),
			HaveKeyWithValue("cacheguard_key_findings{guard=shop}", 1.0),
			HaveKeyWithValue("cacheguard_prefix_keys{guard=shop,prefix=big:}", 1.0),
			HaveKeyWithValue("cacheguard_prefix_keys{guard=shop,prefix=(other)}", 4.0),
			HaveKeyWithValue("cacheguard_prefix_big_keys{guard=shop,prefix=(other)}", 1.0),
			HaveKeyWithValue("cacheguard_condition{guard=shop,reason=Ready,status=True,type=Ready}", 1.0)))
		Expect(asJSON(series())).NotTo(ContainSubstring("alice"))

		shop.delete()
		Eventually(series).Should(BeEmpty())
	})
})
