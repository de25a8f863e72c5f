package controllers_test

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/controllers/mall"
)

const onPostgres = "mall: {database: {secretRef: {name: db}}}"

func newDatabaseSecret() {
	newSecret("db", map[string]string{"url": "postgres://mall:db-password@127.0.0.1/mall"})
}

// replica is a pod with an admin port on loopback. The spec plays its kubelet.
type replica struct {
	guard
	pod    client.ObjectKey
	answer atomic.Pointer[map[string]string]
}

func (g guard) mallKey() client.ObjectKey {
	return client.ObjectKey{Namespace: g.Namespace, Name: mall.Name(g.Name)}
}

func (g guard) deployment() *appsv1.Deployment {
	GinkgoHelper()
	deployment := &appsv1.Deployment{}
	Eventually(exists).WithArguments(g.mallKey(), deployment).Should(BeTrue())
	return deployment
}

func (g guard) hasDeployment() bool { return exists(g.mallKey(), &appsv1.Deployment{}) }

func (g guard) container() corev1.Container { return g.deployment().Spec.Template.Spec.Containers[0] }

// rollOut does what Kubernetes would for the Deployment, and waits for the guard to be ready.
func (g guard) rollOut() []*replica {
	GinkgoHelper()
	replicas := make([]*replica, *g.deployment().Spec.Replicas)
	for i := range replicas {
		replicas[i] = g.startReplica()
	}
	g.reportDeployment()
	g.awaitReady()
	return replicas
}

// reportDeployment says that every replica is up to date and available, or, given conditions, that none is.
func (g guard) reportDeployment(conditions ...appsv1.DeploymentCondition) {
	GinkgoHelper()
	deployment := g.deployment()
	before, count := deployment.DeepCopy(), *deployment.Spec.Replicas
	if len(conditions) > 0 {
		count = 0
	}
	deployment.Status = appsv1.DeploymentStatus{
		ObservedGeneration: deployment.Generation, Conditions: conditions,
		Replicas: count, UpdatedReplicas: count, ReadyReplicas: count, AvailableReplicas: count,
	}
	Expect(k8s.admin.Status().Patch(ctx, deployment, client.MergeFrom(before))).To(Succeed())
}

// startReplica creates a pod from the Deployment's template, which Pod Security admission must therefore accept.
func (g guard) startReplica() *replica {
	GinkgoHelper()
	r := &replica{guard: g}
	template := g.deployment().Spec.Template
	r.loadPolicy()
	admin := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if answer := r.answer.Load(); answer == nil || request.URL.Path != "/policy" {
			http.NotFound(w, request)
		} else {
			_ = json.NewEncoder(w).Encode(answer)
		}
	}))
	DeferCleanup(admin.Close)

	pod := &corev1.Pod{GenerateName: "mall-", Namespace: g.Namespace, Labels: template.Labels, Spec: template.Spec}
	pod.Spec.Containers[0].Ports[1].ContainerPort = int32(admin.Listener.Addr().(*net.TCPAddr).Port)
	Expect(k8s.admin.Create(ctx, pod)).To(Succeed())
	created := pod.DeepCopy()
	pod.Status = corev1.PodStatus{
		Phase: corev1.PodRunning, PodIP: "127.0.0.1", Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
	}
	Expect(k8s.admin.Status().Patch(ctx, pod, client.MergeFrom(created))).To(Succeed())
	r.pod = client.ObjectKeyFromObject(pod)
	return r
}

// loadPolicy reads the ConfigMap as the mall reads its file.
func (r *replica) loadPolicy() {
	GinkgoHelper()
	policy, err := manifest.Read(strings.NewReader(get(r.mallKey(), &corev1.ConfigMap{}).Data["guard.yaml"]))
	Expect(err).NotTo(HaveOccurred())
	r.answer.Store(&map[string]string{"hash": policy.Spec.WorkloadHash()})
}

func (r *replica) refreshes() string {
	return get(r.pod, &corev1.Pod{}).Annotations["cacheguard.dev/policy-refresh"]
}
