package controllers_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

var _ = Describe("The mall", func() {
	const limited = "rateLimits: [{name: ip, paths: [/api], requests: 5, per: 1m}]"
	var redis server
	var op *operator
	BeforeEach(func() {
		redis, op = startRedis(), startOperator()
		newDatabaseSecret()
	})

	It("runs on SQLite as one restricted pod, and the guard is ready once that confirms its policy", func() {
		shop := newGuard("shop", redis.Addr, "mall: {demo: true, replicas: 3}", `prefixes: [{prefix: "product:", ttl: {base: 5m}, cache: {}}]`)
		Expect(shop.deployment().Spec).To(And(HaveField("Replicas", HaveValue(BeEquivalentTo(1))), HaveField("Strategy.Type", BeEquivalentTo("Recreate"))))
		Expect(shop.container()).To(And(HaveField("Image", mallImage), HaveField("Args", ConsistOf(
			"--redis="+redis.URL()+"?"+timeoutQuery, "--policy=/etc/cacheguard/policy/guard.yaml",
			"--listen=:8080", "--admin-listen=:8081", "--database=/data/mall.db", "--demo"))))
		Expect(get(named("shop-mall"), &corev1.Service{}).Spec.Ports).To(ConsistOf(HaveField("Port", BeEquivalentTo(80))))
		Expect(len(get(named("shop-mall-admin"), &corev1.Secret{}).Data["token"])).To(BeNumerically(">=", 26))
		shop.await("Ready", "False", "RollingOut")
		Expect(verdict(shop.get())).To(Equal(kstatus.InProgressStatus))
		shop.rollOut()
	})

	It("gets a policy edit without a restart, and Ready waits for the last replica", func() {
		shop := newGuard("shop", redis.Addr, onPostgres, "mall: {replicas: 2}")
		replicas := shop.rollOut()
		shop.edit(limited)
		for _, r := range replicas {
			Eventually(r.refreshes).Should(HavePrefix(shop.get().Spec.WorkloadHash()))
		}
		replicas[0].loadPolicy()
		Eventually(shop.await).WithArguments("Ready", metav1.ConditionFalse, "PolicyPending").Should(ContainSubstring(replicas[1].pod.Name))

		By("refreshing a pod again, whose kubelet may have been too early")
		Eventually(replicas[1].refreshes).ShouldNot(Equal(replicas[1].refreshes()))
		replicas[1].loadPolicy()
		shop.awaitReady()
		Expect(shop.deployment().Generation).To(BeEquivalentTo(1))
	})

	It("is not ready while a pod refuses the policy or does not answer", func() {
		shop := newGuard("shop", redis.Addr, "mall: {}")
		pod := shop.rollOut()[0]
		pod.answer.Store(&map[string]string{"hash": "old", "error": "unknown field"})
		shop.edit(limited)
		Expect(shop.await("Stalled", "True", "PolicyRefused")).To(ContainSubstring("unknown field"))
		pod.answer.Store(nil)
		Expect(shop.await("Ready", "False", "PolicyPending")).To(ContainSubstring("NetworkPolicy"))
		pod.loadPolicy()
		shop.awaitReady()
	})

	It("is not disturbed by an edit to scan settings, but restarts for a new pool", func() {
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.rollOut()
		before := len(op.settle())
		shop.edit("scan: {interval: 2h}, hotKeys: null, " + unlinking)
		shop.awaitScan()
		shop.awaitReady()
		Expect(op.settle()[before:]).To(HaveEach(Or(HaveSuffix("/cacheguards/shop/status"), ContainSubstring("/events"))))

		shop.edit("mall: {pool: {size: 4}}")
		Eventually(shop.deployment).Should(HaveField("Generation", BeEquivalentTo(2)))
	})

	It("has drift repaired", func() {
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.rollOut()
		policy := get(shop.mallKey(), &corev1.ConfigMap{})
		patch(policy.DeepCopy(), types.MergePatchType, "{data: {guard.yaml: broken}, metadata: {labels: null}}")
		patch(shop.deployment(), types.StrategicMergePatchType, "spec: {replicas: 4, template: {spec: {containers: [{name: mall, image: other}]}}}")
		Expect(k8s.admin.Delete(ctx, get(shop.mallKey(), &corev1.Service{}))).To(Succeed())

		Eventually(func(g Gomega) {
			g.Expect(get(shop.mallKey(), &corev1.ConfigMap{})).To(And(HaveField("Data", policy.Data), HaveField("Labels", policy.Labels)))
			g.Expect(shop.container().Image).To(Equal(mallImage))
			g.Expect(shop.deployment().Spec.Replicas).To(HaveValue(BeEquivalentTo(1)))
			g.Expect(exists(shop.mallKey(), &corev1.Service{})).To(BeTrue())
		}).Should(Succeed())
	})

	It("keeps another manager's scale, sidecar and restart, also through an edit of its own", func() {
		shop := newGuard("shop", redis.Addr, onPostgres)
		shop.rollOut()
		patch(shop.deployment(), types.StrategicMergePatchType, `spec: {replicas: 5, template: {
			metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}, spec: {containers: [{name: sidecar, image: mesh}]}}}`)
		op.settle()
		Expect(shop.deployment().Generation).To(BeEquivalentTo(2))

		shop.edit("mall: {image: newer}")
		Eventually(shop.deployment).Should(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "newer"), HaveField("Image", "mesh"))))
		op.settle()
		Expect(shop.deployment()).To(And(HaveField("Generation", BeEquivalentTo(3)), HaveField("Spec.Replicas", HaveValue(BeEquivalentTo(5))),
			HaveField("Spec.Template.Annotations", HaveKey("kubectl.kubernetes.io/restartedAt"))))
	})

	It("keeps its size when the count is handed over to an autoscaler", func() {
		shop := newGuard("shop", redis.Addr, onPostgres, "mall: {replicas: 3}")
		shop.rollOut()
		shop.edit("mall: {replicas: null}")
		shop.awaitReady()
		Expect(shop.deployment().Spec.Replicas).To(HaveValue(BeEquivalentTo(3)))
		patch(shop.deployment(), types.MergePatchType, "spec: {replicas: 7}")
		op.settle()
		Expect(shop.deployment().Spec.Replicas).To(HaveValue(BeEquivalentTo(7)))
	})

	It("moves to PostgreSQL, with a safe rollout and a disruption budget, and back to its volume", func() {
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.deployment()
		claim := get(shop.mallKey(), &corev1.PersistentVolumeClaim{})
		shop.edit(onPostgres)
		Eventually(shop.deployment).Should(HaveField("Spec.Strategy.Type", BeEquivalentTo("RollingUpdate")))
		Expect(shop.deployment().Spec.Strategy.RollingUpdate.MaxUnavailable.String()).To(Equal("0"))
		Expect(secretEnv(shop.container())).To(HaveKeyWithValue("MALL_DATABASE_URL", "db/url"))
		Expect(get(shop.mallKey(), &policyv1.PodDisruptionBudget{}).Spec.Selector).To(Equal(shop.deployment().Spec.Selector))

		shop.edit("mall: {database: null}")
		Eventually(shop.deployment).Should(HaveField("Spec.Strategy.Type", BeEquivalentTo("Recreate")))
		Eventually(exists).WithArguments(shop.mallKey(), &policyv1.PodDisruptionBudget{}).Should(BeFalse())
		Expect(get(shop.mallKey(), &corev1.PersistentVolumeClaim{}).UID).To(Equal(claim.UID))
	})

	It("leaves its volume when it is removed or its guard is, and finds it again", func() {
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.rollOut()
		claim := get(shop.mallKey(), &corev1.PersistentVolumeClaim{})
		Expect(claim.OwnerReferences).To(BeEmpty())
		workload := []client.Object{&appsv1.Deployment{}, &corev1.Service{}, &corev1.ConfigMap{}}
		for _, object := range workload {
			Expect(metav1.IsControlledBy(get(shop.mallKey(), object), shop.get())).To(BeTrue())
		}

		shop.edit("mall: null")
		shop.awaitReady()
		for _, object := range workload {
			Eventually(exists).WithArguments(shop.mallKey(), object).Should(BeFalse())
		}
		Expect(shop.status()).To(And(HaveField("Mall", BeNil()), HaveField("Conditions", Not(ContainElement(HaveField("Type", "WorkloadReady"))))))

		shop.delete()
		newGuard("shop", redis.Addr, "mall: {}").rollOut()
		Expect(get(shop.mallKey(), &corev1.PersistentVolumeClaim{})).To(And(HaveField("UID", claim.UID), HaveField("DeletionTimestamp", BeNil())))
	})

	It("gets a Service of its own, whatever its guard's name", func() {
		long := strings.Repeat("a", 252)
		for i, name := range []string{"1.shop", "1-shop", "a.b", "a-b", long[:58], long[:59], long[:64], long + "x", long + "y"} {
			shop := newGuard(name, redis.Addr, fmt.Sprintf("{redis: {database: %d}, mall: {}}", i))
			pod := shop.rollOut()[0].pod
			var selected corev1.PodList
			service := get(named(shop.status().Mall.Name), &corev1.Service{})
			Expect(k8s.admin.List(ctx, &selected, client.InNamespace(namespace), client.MatchingLabels(service.Spec.Selector))).To(Succeed())
			Expect(selected.Items).To(ConsistOf(HaveField("Name", pod.Name)))
			Eventually(shop.events).WithArguments("ScanComplete").Should(HaveLen(1))
		}
	})

	DescribeTable("leaves alone what has its name and belongs to someone else", func(kind string, build func() client.Object) {
		object := build()
		object.SetNamespace(namespace)
		object.SetName("shop-mall")
		Expect(k8s.admin.Create(ctx, object)).To(Succeed())
		shop := newGuard("shop", redis.Addr, "mall: {}")
		Expect(shop.await("Stalled", "True", "NameTaken")).To(HavePrefix(kind + ` "shop-mall" belongs to something else`))
		Expect(verdict(shop.get())).To(Equal(kstatus.FailedStatus))
		shop.edit("mall: null")
		shop.awaitReady()
		Expect(op.written()).To(HaveEach(Or(ContainSubstring("/cacheguards/"), ContainSubstring("/events"))))

		shop.edit("mall: {}")
		shop.await("Stalled", "True", "NameTaken")
		Expect(k8s.admin.Delete(ctx, object)).To(Succeed())
		shop.rollOut()
	},
		Entry("a Service", "Service", func() client.Object {
			return &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 1}}}}
		}),
		Entry("a Deployment, though it has the mall's labels", "Deployment", func() client.Object {
			labels := map[string]string{"app.kubernetes.io/managed-by": "cacheguard", "app.kubernetes.io/instance": "shop-mall"}
			owner := metav1.OwnerReference{APIVersion: "example.com/v1", Kind: "App", Name: "shop", UID: "1", Controller: new(true)}
			return &appsv1.Deployment{
				Labels: labels, OwnerReferences: []metav1.OwnerReference{owner},
				Spec: appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: labels}, Template: corev1.PodTemplateSpec{
					ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
				}},
			}
		}),
	)

	It("is refused on a Redis database that has one, even for an older guard, until that one goes", func() {
		older := newGuard("a-older", redis.alias())
		first := newGuard("first", redis.Addr, "mall: {}")
		first.rollOut()
		older.edit("mall: {}")
		Expect(older.await("Stalled", "True", "DuplicateMall")).To(ContainSubstring(first.String()))
		Expect(older.hasDeployment()).To(BeFalse())
		first.awaitReady()

		first.delete()
		older.rollOut()
	})

	It("is withdrawn if its Redis, down at first, turns out to have one already", func() {
		redis.Kill()
		first := newGuard("first", redis.Addr, "mall: {}")
		first.deployment()
		Eventually(first.status).Should(HaveField("Mall", Not(BeNil())))
		second := newGuard("second", redis.alias(), "mall: {}")
		second.deployment()
		redis.Restart()
		second.await("WorkloadReady", "False", "DuplicateMall")
		Eventually(second.hasDeployment).Should(BeFalse())
		Expect(first.hasDeployment()).To(BeTrue())
	})

	It("is withdrawn from a Redis database that has one, though its status never told of it", func() {
		newGuard("first", redis.Addr, "mall: {}").rollOut()
		second := newGuard("second", redis.Addr, "{redis: {database: 1}, mall: {}}")
		second.rollOut()
		op.stop()
		second.edit("redis: {database: 0}")
		Expect(k8s.admin.Status().Patch(ctx, second.get(), client.RawPatch(types.MergePatchType, []byte(`{"status": {"mall": null}}`)))).To(Succeed())
		startOperator()
		second.await("WorkloadReady", "False", "DuplicateMall")
		Eventually(second.hasDeployment).Should(BeFalse())
	})

	It("keeps running on its former Redis database, and holds it, while its move is refused", func() {
		first := newGuard("first", redis.Addr, "mall: {}")
		first.rollOut()
		mover := newGuard("mover", redis.Addr, "{redis: {database: 1}, mall: {}}")
		mover.rollOut()
		mover.edit("redis: {database: 0}")
		Expect(mover.await("Stalled", "True", "DuplicateMall")).To(And(
			ContainSubstring(first.String()), ContainSubstring("keeps running on "+redis.URL()+"/1")))
		Expect(mover.deployment().Generation).To(BeEquivalentTo(1))

		third := newGuard("third", redis.alias(), "{redis: {database: 1}, mall: {}}")
		Expect(third.await("Stalled", "True", "DuplicateMall")).To(And(ContainSubstring(mover.String()), Not(ContainSubstring("keeps running"))))

		first.delete()
		Eventually(mover.container).Should(HaveField("Args", ContainElement("--redis="+redis.URL()+"?"+timeoutQuery)))
		third.rollOut()
	})

	It("holds its former Redis database while the API server refuses its move", func() {
		mover := newGuard("mover", redis.Addr, "mall: {}")
		mover.rollOut()
		mover.edit(`redis: {database: 1}, mall: {nodeSelector: {"not a label": x}}`)
		mover.await("Stalled", "True", "ApplyRefused")
		waiting := newGuard("waiting", redis.Addr, "mall: {}")
		waiting.await("Stalled", "True", "DuplicateMall")

		mover.edit("mall: {nodeSelector: null}")
		waiting.rollOut()
	})

	It("keeps its Redis database from a waiting guard when only the address for it changes", func() {
		older := newGuard("a-older", redis.Addr)
		first := newGuard("first", redis.Addr, "mall: {}")
		first.rollOut()
		older.edit("mall: {}")
		older.await("Stalled", "True", "DuplicateMall")

		first.edit(fmt.Sprintf("redis: {addresses: [%q]}", redis.alias()))
		Eventually(first.deployment).Should(HaveField("Generation", BeEquivalentTo(2)))
		op.settle()
		Expect(older.hasDeployment()).To(BeFalse())
	})

	It("is given up, with no error in the log, while its namespace is being deleted", func() {
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.rollOut()
		Expect(k8s.admin.Delete(ctx, &corev1.Namespace{Name: namespace})).To(Succeed())
		Eventually(func() error {
			return k8s.admin.Create(ctx, &corev1.ConfigMap{Name: "new", Namespace: namespace}, client.DryRunAll)
		}).Should(MatchError(ContainSubstring("being terminated")))

		Expect(k8s.admin.Delete(ctx, get(shop.mallKey(), &corev1.Service{}))).To(Succeed())
		Expect(shop.await("WorkloadReady", "False", "ApplyFailed")).To(ContainSubstring("namespace is being deleted"))
		op.settle()
		Expect(op.logged()).To(And(ContainSubstring("Applying the mall's Service"), Not(ContainSubstring("being terminated"))))
	})

	It("says why its rollout has stopped, or why Kubernetes refuses it", func() {
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.reportDeployment(
			appsv1.DeploymentCondition{Type: "ReplicaFailure", Status: "True", Message: "exceeded quota"},
			appsv1.DeploymentCondition{Type: "Progressing", Status: "False", Reason: "ProgressDeadlineExceeded"})
		Expect(shop.await("Stalled", "True", "RolloutStalled")).To(And(ContainSubstring("exceeded quota"), ContainSubstring("kubectl describe pods")))

		shop.edit(`mall: {nodeSelector: {"not a label": x}}`)
		Expect(shop.await("Stalled", "True", "ApplyRefused")).To(ContainSubstring("nodeSelector"))
	})
})
