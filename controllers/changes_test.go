package controllers_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
)

// charges reports whether a request writes a status with a ledger.
func charges(request *http.Request) bool {
	if request.Method != http.MethodPut || !strings.HasSuffix(request.URL.Path, "/status") {
		return false
	}
	body, err := request.GetBody()
	Expect(err).NotTo(HaveOccurred())
	text, err := io.ReadAll(body)
	Expect(err).NotTo(HaveOccurred())
	return strings.Contains(string(text), `"entries"`)
}

// pauseAtCharge holds a scan just after its budget is stored, which is just before its first change, until the
// returned function is called. That function first waits for the scan to get there, and then runs meanwhile.
func (o *operator) pauseAtCharge() func(meanwhile func()) {
	reached, resume := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() {
		close(reached)
		<-resume
	})
	release := sync.OnceFunc(func() { close(resume) })
	DeferCleanup(release)
	o.interceptWith(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		response, err := send()
		if err == nil && response.StatusCode == http.StatusOK && charges(request) {
			// Once read, the reply outlives the request's timeout, however long the pause.
			var body []byte
			body, err = io.ReadAll(response.Body)
			response.Body.Close()
			response.Body = io.NopCloser(bytes.NewReader(body))
			pause()
		}
		return response, err
	})
	return func(meanwhile func()) {
		GinkgoHelper()
		Eventually(reached).Should(BeClosed())
		meanwhile()
		release()
	}
}

var _ = Describe("Changes to Redis", func() {
	var redis server
	BeforeEach(func() {
		redis = startRedis()
		for i := range 5 {
			redis.addHash(fmt.Sprint("big:", i), 200+i)
		}
	})

	It("stay within a budget that rescans, edits and restarts do not refill", func() {
		op := startOperator()
		shop := newGuard("shop", redis.Addr, unlinking, "scan: {maxUnlinksPerHour: 2}")
		shop.await("Compliant", "False", "BudgetExhausted")
		shop.rescan()
		shop.edit("scan: {interval: 2h}")
		shop.awaitScan()
		op.stop()
		startOperator()
		shop.rescan()
		Expect(redis.keys("*")).To(HaveLen(3))
		Expect(shop.status().TotalUnlinked).To(BeEquivalentTo(2))
	})

	It("are in the stored budget before they are made", func() {
		paused := startOperator().pauseAtCharge()
		shop := newGuard("shop", redis.Addr, unlinking)
		paused(func() {
			unlinks, _ := shop.status().Ledger.Spent(time.Now())
			Expect(unlinks).To(BeEquivalentTo(5))
			Expect(redis.keys("*")).To(HaveLen(5))
		})
		shop.await("Compliant", "True", "Compliant")
	})

	It("wait until the budget can be stored, and lose none of it meanwhile", func() {
		op := startOperator()
		op.interceptWith(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if charges(request) {
				return nil, errors.New("the API server is away")
			}
			return send()
		})
		shop := newGuard("shop", redis.Addr, unlinking, "scan: {maxUnlinksPerHour: 5}")
		Expect(shop.await("Scanned", "False", "ScanIncomplete")).To(ContainSubstring("budget"))
		Expect(redis.keys("*")).To(HaveLen(5))

		op.interceptWith(nil)
		shop.await("Compliant", "True", "Compliant")
	})

	It("are in the status, but for the last one, when the operator is cut off in mid-scan", func() {
		op := startOperator()
		op.interceptWith(func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if left, err := redis.Client.DBSize(ctx).Result(); err == nil && left == 2 {
				return nil, errors.New("the operator is cut off")
			}
			return send()
		})
		shop := newGuard("shop", redis.Addr, unlinking)
		Eventually(op.logged).Should(ContainSubstring(`"result":"failed"`))
		Expect(redis.keys("*")).To(HaveLen(2))
		Expect(shop.status()).To(And(HaveField("TotalUnlinked", BeEquivalentTo(2)),
			HaveField("RecentUnlinks", HaveExactElements(HaveField("Key", "big:3"), HaveField("Key", "big:4")))))

		op.interceptWith(nil)
		shop.await("Compliant", "True", "Compliant")
		Expect(shop.status().TotalUnlinked).To(BeEquivalentTo(5))
	})

	It("are only rehearsed in a dry run, which spends no budget", func() {
		startOperator()
		shop := newGuard("shop", redis.Addr, unlinking, "scan: {dryRun: true}")
		Eventually(shop.events).WithArguments("ScanComplete").Should(ConsistOf(ContainSubstring("WouldUnlink")))
		Expect(redis.keys("*")).To(HaveLen(5))
		Expect(shop.status().Ledger.Entries).To(BeEmpty())
	})

	DescribeTable("stop before the next one", func(interrupt func(guard)) {
		op := startLeader()
		paused := op.pauseAtCharge()
		shop := newGuard("shop", redis.Addr, unlinking)
		paused(func() { interrupt(shop) })
		Eventually(op.logged).Should(ContainSubstring(`"result":"interrupted"`))
		Expect(redis.keys("*")).To(HaveLen(5))
	},
		Entry("when the spec changes", func(g guard) { g.edit(`prefixes: [{prefix: "big:"}]`) }),
		Entry("when the guard is suspended", func(g guard) { g.edit("suspend: true") }),
		Entry("when the guard is deleted", guard.delete),
		Entry("when another operator has taken the lease, though the election has not noticed", func(guard) {
			patch(get(named("leader"), &coordinationv1.Lease{}), types.MergePatchType, "spec: {holderIdentity: another}")
		}),
		Entry("when another guard declares their prefix", func(guard) {
			newGuard("other", redis.Addr, `prefixes: [{prefix: "big:"}]`).awaitReady()
		}),
	)

	It("spare the keys that another guard governs, under any address, in any namespace, suspended or not", func() {
		op := startOperator()
		other := newGuard("other", redis.alias(), `prefixes: [{prefix: "big:3"}]`, "suspend: true")
		other.awaitReady()
		newGuard("elsewhere", redis.Addr, `prefixes: [{prefix: "big:"}]`, "redis: {database: 1}").awaitReady()
		newGuard("audit", redis.Addr).awaitReady()
		op.stop()

		namespace = newNamespace()
		shop := newGuard("shop", redis.Addr, unlinking)
		startOperator()
		Expect(shop.await("Compliant", "False", "PrefixConflict")).To(ContainSubstring("a guard in another namespace"))
		Expect(redis.keys("*")).To(ConsistOf("big:3"))

		By("remembering the peer when only one of them has seen Redis restart")
		redis.Restart()
		redis.addHash("big:3", 200)
		shop.rescan()
		Expect(redis.keys("*")).To(ConsistOf("big:3"))

		By("forgetting the peer once it is deleted, which its metrics show")
		Eventually(seriesIn).WithArguments(other.Namespace).Should(HaveKey("cacheguard_suspended{guard=other}"))
		other.delete()
		Eventually(seriesIn).WithArguments(other.Namespace).ShouldNot(HaveKey("cacheguard_suspended{guard=other}"))
		shop.rescan()
		Expect(redis.keys("*")).To(BeEmpty())
	})
})
