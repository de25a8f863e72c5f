package controllers_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/test/fixture"
)

// unlinkingOnly is the part of a spec that unlinks big hashes under one prefix, and ignores all other keys.
func unlinkingOnly(prefix string) string {
	return fmt.Sprintf(`prefixes: [{prefix: "", ignore: true}, {prefix: %q, bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}]`, prefix)
}

// elsewhere creates a guard in a namespace of its own.
func elsewhere(addr string, parts ...string) guard {
	GinkgoHelper()
	defer func(home string) { namespace = home }(namespace)
	namespace = newNamespace()
	return newGuard("stranger", addr, parts...)
}

// shown is all that the readers of a guard's namespace can learn about it from the operator.
func (g guard) shown() string { return asJSON(g.status()) + strings.Join(g.events(""), "\n") }

// claiming starts a server whose INFO gives the run_id that a function returns.
func claiming(runID func() string) string {
	return fixture.StartMock(GinkgoTB(), map[string]fixture.Answer{"INFO": func(w io.Writer, args []string) {
		fixture.Say(fixture.Bulk("run_id:"+runID()+"\r\n"))(w, args)
	}})
}

var _ = Describe("Guards of one Redis", func() {
	const withLogin = "redis: {secretRef: {name: auth}}"
	var redis server
	var op *operator
	BeforeEach(func() {
		redis = startRedis()
		redis.addHash("big:1", 200)
		op = startOperator()
	})
	// lock leaves the server to the spec's namespace alone.
	lock := func() {
		newSecret("auth", map[string]string{"username": "owner", "password": "secret"})
		Expect(redis.Client.ACLSetUser(ctx, "owner", "on", ">secret", "~*", "+@all").Err()).To(Succeed())
		Expect(redis.Client.ACLSetUser(ctx, "default", "resetpass").Err()).To(Succeed())
	}

	It("both unlink when each ignores all but its own prefix", func() {
		op.stop()
		redis.addHash("a:1", 200)
		a, b := newGuard("a", redis.Addr, unlinkingOnly("a:")), newGuard("b", redis.Addr, unlinkingOnly("big:"))
		startOperator()
		a.await("Compliant", "True", "Compliant")
		b.await("Compliant", "True", "Compliant")
		Expect(redis.keys("*")).To(BeEmpty())
	})

	It("do not count one that cannot log in, even if another of its addresses lets it", func() {
		lock()
		elsewhere(redis.Addr, `prefixes: [{prefix: ""}]`).await("RedisReachable", "False", "AuthenticationFailed")
		elsewhere(redis.Addr, `prefixes: [{prefix: "big:"}]`, "suspend: true").await("RedisReachable", "False", "AuthenticationFailed")
		own := fixture.StartMock(GinkgoTB(), map[string]fixture.Answer{
			"HELLO":         fixture.Say(fixture.Array(fixture.Bulk("mode"), fixture.Bulk("cluster"))),
			"CLUSTER SLOTS": fixture.Say(fixture.Array(fixture.Array(":0\r\n", ":16383\r\n", fixture.Array(fixture.Bulk(""), ":0\r\n")))),
		})
		elsewhere(own, fmt.Sprintf(`{redis: {addresses: [%q, %q]}, prefixes: [{prefix: "big:"}], suspend: true}`, own, redis.Addr)).awaitReady()

		newGuard("shop", redis.Addr, unlinking, withLogin).await("Compliant", "True", "Compliant")
		Expect(redis.keys("*")).To(BeEmpty())
	})

	It("do not count one whose server gives theirs as its run_id, or shares a constant one", func() {
		elsewhere(claiming(func() string { return redis.Addr }), `prefixes: [{prefix: "big:"}]`).awaitReady()
		newGuard("shop", redis.Addr, unlinking).await("Compliant", "True", "Compliant")

		newGuard("first", claiming(func() string { return "0" }), "mall: {}").rollOut()
		newGuard("second", claiming(func() string { return "0" }), "mall: {}").rollOut()
	})

	It("count one that has logged in and no longer can, and name it only in the log", func() {
		stranger := elsewhere(redis.Addr, `prefixes: [{prefix: "big:"}]`)
		stranger.awaitScan()
		lock()
		stranger.rescan()
		stranger.await("RedisReachable", "False", "AuthenticationFailed")

		shop := newGuard("shop", redis.Addr, unlinking, withLogin)
		Expect(shop.await("Compliant", "False", "PrefixConflict")).To(ContainSubstring("a guard in another namespace"))
		Eventually(shop.events).WithArguments("ScanComplete").ShouldNot(BeEmpty())
		Expect(shop.shown()).NotTo(Or(ContainSubstring(stranger.Namespace), ContainSubstring(stranger.Name)))
		Expect(op.logged()).To(ContainSubstring(`"peers":["` + stranger.String()))
		Expect(redis.keys("*")).To(ConsistOf("big:1"))
	})

	It("wait for the first probe of one that was applied with them", func() {
		op.stop()
		op = startOperator()
		probed := make(chan struct{})
		release := sync.OnceFunc(func() { close(probed) })
		DeferCleanup(release)
		op.interceptWith(func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			if strings.Contains(request.URL.Path, "/late") {
				<-probed
			}
			return send()
		})
		late := newGuard("late", redis.Addr, `prefixes: [{prefix: "big:"}]`)
		shop := newGuard("shop", redis.Addr, unlinking)
		shop.awaitReady()
		Consistently(redis.keys).WithArguments("*").Should(ConsistOf("big:1"))
		release()
		Expect(shop.await("Compliant", "False", "PrefixConflict")).To(ContainSubstring(late.String()))
	})

	DescribeTable("notice another's edit before their next change", func(edit, result string, left int) {
		other := newGuard("other", redis.Addr, `prefixes: [{prefix: "big:", ignore: true}, {prefix: ""}]`, "suspend: true")
		other.awaitReady()
		paused := op.pauseAtCharge()
		newGuard("shop", redis.Addr, unlinking)
		paused(func() {
			other.edit(edit)
			other.awaitReady()
		})
		Eventually(op.logged).Should(ContainSubstring(`"result":"`))
		_, first, _ := strings.Cut(op.logged(), `"result":"`)
		Expect(first).To(HavePrefix(result))
		Expect(redis.keys("*")).To(HaveLen(left))
	},
		Entry("and stop if it no longer ignores their keys", `prefixes: [{prefix: ""}]`, "interrupted", 1),
		Entry("and go on if it is about other keys", `prefixes: [{prefix: "other:"}]`, "complete", 0),
	)

	It("keep a database for the mall that has logged in, though another asked first", func() {
		lock()
		stranger := elsewhere(redis.Addr, "mall: {}")
		stranger.deployment()
		shop := newGuard("shop", redis.Addr, "mall: {}", withLogin)
		shop.rollOut()
		Expect(stranger.await("WorkloadReady", "False", "DuplicateMall")).To(HavePrefix("A guard in another namespace"))
		Expect(stranger.shown()).NotTo(ContainSubstring(shop.Namespace))
	})

	It("keep a running mall when an older one's server starts to give the same run_id", func() {
		var runID atomic.Value
		runID.Store(strings.Repeat("a", 40))
		stranger := elsewhere(claiming(func() string { return runID.Load().(string) }), "mall: {}")
		stranger.rollOut()
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.rollOut()
		patch := client.RawPatch(types.MergePatchType, []byte(`{"status": {"mall": {"since": "2020-01-01T00:00:00Z"}}}`))
		Expect(k8s.admin.Status().Patch(ctx, stranger.get(), patch)).To(Succeed())

		runID.Store(shop.status().Redis.Servers[0])
		stranger.rescan()
		stranger.await("WorkloadReady", "False", "DuplicateMall")
		op.settle()
		Expect(shop.hasDeployment()).To(BeTrue())
		shop.awaitReady()
	})

	It("keep a running mall when a stranger's server is the first to give its next run_id", func() {
		var ours, theirs atomic.Value
		ours.Store(strings.Repeat("a", 40))
		theirs.Store(strings.Repeat("b", 40))
		shop := newGuard("shop", claiming(func() string { return ours.Load().(string) }), "mall: {}")
		shop.rollOut()
		stranger := elsewhere(claiming(func() string { return theirs.Load().(string) }), "mall: {}")
		stranger.rollOut()

		next := strings.Repeat("c", 40)
		theirs.Store(next)
		stranger.rescan()
		Eventually(stranger.status).Should(HaveField("Mall.RedisIdentities", ContainElement(HavePrefix(next))))
		ours.Store(next)
		shop.rescan()
		Expect(shop.await("WorkloadReady", "False", "DuplicateMall")).To(ContainSubstring("keeps running"))
		Expect(shop.hasDeployment()).To(BeTrue())
	})
})
