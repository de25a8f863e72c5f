package controllers_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"cacheguard.dev/cacheguard/test/fixture"
)

func (r *replica) passwordRefreshes() string {
	return get(r.pod, &corev1.Pod{}).Annotations["cacheguard.dev/password-refresh"]
}

var _ = Describe("A password that is replaced", func() {
	const user, withAuth = "cacheguard", "redis: {secretRef: {name: auth}}"
	var redis server
	var op *operator
	var secret *corev1.Secret
	BeforeEach(func() {
		redis, op = server{fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Password: "for-the-admin"})}, startOperator()
		redis.SetLogin(user, "token-0")
		secret = newSecret("auth", map[string]string{"username": user, "password": "token-0"})
	})
	store := func(password string) { patch(secret, types.MergePatchType, "stringData: {password: "+password+"}") }
	// rotate has Redis accept both passwords until the operator has the new one, and then ends the old one's connections.
	rotate := func(password string, pod *replica) {
		GinkgoHelper()
		Expect(redis.Client.ACLSetUser(ctx, user, ">"+password).Err()).To(Succeed())
		store(password)
		Eventually(pod.passwordRefreshes).Should(HavePrefix(secret.ResourceVersion + " "))
		// The reconcile that refreshed the pod may have given the scans the Secret before. A later one cannot have.
		patch(secret, types.MergePatchType, "metadata: {annotations: {after: v"+secret.ResourceVersion+"}}")
		Eventually(pod.passwordRefreshes).Should(HavePrefix(secret.ResourceVersion + " "))
		redis.SetLogin(user, password)
	}

	It("lets a running scan go on to make its changes", func() {
		shop := newGuard("shop", redis.Addr, withAuth, unlinking, "mall: {}")
		pod := shop.rollOut()[0]
		shop.awaitScan()
		// A stream gives no early warning, so the scan that finds it is the one asked for.
		Expect(redis.Client.Eval(ctx, "for i = 1, 200 do redis.call('XADD', KEYS[1], '*', 'n', i) end return 0", []string{"big:stream"}).Err()).To(Succeed())
		paused := op.pauseAtCharge()
		request := shop.request()
		paused(func() { rotate("token-1", pod) })
		Eventually(shop.status).Should(HaveField("LastHandledScanRequest", request))
		Expect(shop.status().LastScan).To(And(HaveField("Complete", true), HaveField("Unlinked", BeEquivalentTo(1))))
		Expect(op.logged()).NotTo(ContainSubstring(`"result":"interrupted"`))
	})

	It("lets a walk go on whose connections end with the old one", func() {
		redis.addStrings(300_000)
		shop := newGuard("shop", redis.Addr, withAuth, "{mall: {}, scan: {maxCPUPercent: 1}}")
		pod := shop.rollOut()[0]
		Eventually(shop.status).Should(HaveField("Progress", Not(BeNil())))
		rotate("token-1", pod)
		before := shop.status().Progress
		Eventually(func() string { return redis.Client.ClientList(ctx).Val() }).Should(ContainSubstring("user=" + user))
		Eventually(shop.status).Should(HaveField("Progress", Not(Equal(before))))
		Expect(shop.status().Progress).To(And(Not(BeNil()), HaveField("StartTime", before.StartTime)))
		Expect(op.scans()).To(BeZero())
	})

	It("moves no scan, keeps the early warning, and leaves the mall's pods in place", func() {
		shop := newGuard("shop", redis.Addr, withAuth, unlinking, "mall: {}")
		pod := shop.rollOut()[0]
		shop.awaitScan()
		before := shop.status()
		for i := range 3 {
			rotate(fmt.Sprint("token-", i+1), pod)
		}
		redis.addHash("big:new", 200)
		Eventually(shop.events).WithArguments("EarlyWarning").Should(ConsistOf(ContainSubstring("big:new")))
		Expect(shop.status()).To(And(HaveField("NextScanTime", before.NextScanTime), HaveField("LastScan.StartTime", before.LastScan.StartTime)))
		Expect(op.scans()).To(Equal(1))
		Expect(shop.deployment().Generation).To(BeEquivalentTo(1))
		shop.awaitReady()

		visible := asJSON([]any{shop.get(), shop.events(""), op.logged(), shop.deployment(), get(pod.pod, &corev1.Pod{}), get(shop.mallKey(), &corev1.ConfigMap{})})
		for i := range 4 {
			password := fmt.Append(nil, "token-", i)
			Expect(visible).NotTo(Or(ContainSubstring(string(password)), ContainSubstring(base64.StdEncoding.EncodeToString(password)),
				ContainSubstring(fmt.Sprintf("%.6x", sha256.Sum256(password)))))
		}
	})

	It("is reported if it is wrong, and costs no scan once it is corrected", func() {
		shop := newGuard("shop", redis.Addr, withAuth)
		shop.awaitScan()
		store("mistyped")
		shop.await("RedisReachable", "False", "AuthenticationFailed")
		store("token-0")
		shop.awaitReady()
		Expect(op.scans()).To(Equal(1))
	})

	It("reaches the mall as a file that its user may read, and that is refreshed a few times", func() {
		shop := newGuard("shop", redis.Addr, withAuth, "mall: {}")
		pod := shop.rollOut()[0]
		spec := shop.deployment().Spec.Template.Spec
		Expect(secretEnv(spec.Containers[0])).NotTo(HaveKey("REDISCLI_AUTH"))
		Expect(spec.Containers[0].Args).To(ContainElement("--password-file=/etc/cacheguard/redis/password"))
		// With a subPath, the file would never be updated.
		Expect(spec.Containers[0].VolumeMounts).To(ContainElement(corev1.VolumeMount{Name: "redis", MountPath: "/etc/cacheguard/redis", ReadOnly: true}))
		By("bringing the user's name with it, so that a pod never sends one user's name with another's password")
		Expect(secretEnv(spec.Containers[0])).NotTo(HaveKey("REDIS_USERNAME"))
		Expect(spec.Containers[0].Args).To(ContainElement("--username-file=/etc/cacheguard/redis/username"))
		Expect(asJSON(spec.Volumes)).To(ContainSubstring(`"projected":{"sources":[` +
			`{"secret":{"name":"auth","items":[{"key":"password","path":"password"}]}},` +
			`{"secret":{"name":"auth","items":[{"key":"username","path":"username"}],"optional":true}}],"defaultMode":288}`))
		Expect(spec.SecurityContext.FSGroup).To(Equal(spec.SecurityContext.RunAsGroup))

		By("refreshing the pod even while the mall can get no edit")
		shop.edit("mall: {database: {secretRef: {name: absent}}}")
		shop.await("WorkloadReady", "False", "SecretUnavailable")
		rotate("token-1", pod)
		Eventually(pod.passwordRefreshes).Should(HavePrefix(secret.ResourceVersion + " 3 "))
	})

	It("refreshes each pod of a mall that is ready a few times, and then no more", func() {
		newDatabaseSecret()
		shop := newGuard("shop", redis.Addr, withAuth, onPostgres, "mall: {replicas: 2}")
		pods := shop.rollOut()
		rotate("token-1", pods[0])
		for _, pod := range pods {
			Eventually(pod.passwordRefreshes).Should(HavePrefix(secret.ResourceVersion + " 3 "))
		}
		settled := op.settle()
		patch(shop.get(), types.MergePatchType, "metadata: {annotations: {looked: again}}")
		Expect(op.settle()).To(Equal(settled))
	})

	It("is no file while it is empty", func() {
		store(`""`)
		Expect(strings.Join(newGuard("shop", redis.Addr, withAuth, "mall: {}").container().Args, " ")).NotTo(ContainSubstring("--password-file"))
	})

	DescribeTable("is the only change to its Secret that a running scan outlives", func(change func()) {
		redis.addStrings(300_000)
		shop := newGuard("shop", redis.Addr, withAuth, "scan: {maxCPUPercent: 1}")
		Eventually(shop.status).Should(HaveField("Progress", Not(BeNil())))
		change()
		Eventually(op.logged).Should(ContainSubstring(`"result":"interrupted"`))
	},
		Entry("unlike its deletion", func() { Expect(k8s.admin.Delete(ctx, secret)).To(Succeed()) }),
		Entry("unlike the loss of its label", func() { patch(secret, types.MergePatchType, "metadata: {labels: null}") }),
		Entry("unlike the loss of its key", func() { patch(secret, types.MergePatchType, "data: {password: null}") }),
		Entry("unlike another user name", func() { patch(secret, types.MergePatchType, "stringData: {username: another}") }),
	)
})
