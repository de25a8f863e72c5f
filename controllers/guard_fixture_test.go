package controllers_test

import (
	"encoding/json"
	"fmt"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/test/fixture"
)

// unlinking is the part of a spec that unlinks hashes of more than 100 fields under "big:".
const unlinking = `prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}]`

// guard stands for a guard on the API server.
type guard struct{ client.ObjectKey }

// newGuard creates a guard of the Redis at addr. Each part is YAML for its spec, merged over what came before.
// Its timeout is the longest, so that no stall of the machine fails a scan.
func newGuard(name, addr string, parts ...string) guard {
	GinkgoHelper()
	spec := map[string]any{}
	for _, part := range append([]string{fmt.Sprintf("{redis: {addresses: [%q], timeout: 1m}, scan: {interval: 1h}}", addr)}, parts...) {
		var fields map[string]any
		Expect(yaml.Unmarshal([]byte(part), &fields)).To(Succeed())
		merge(spec, fields)
	}
	object := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	object.SetNamespace(namespace)
	object.SetName(name)
	Expect(k8s.admin.Create(ctx, object, client.FieldValidation("Strict"))).To(Succeed())
	return guard{named(name)}
}

func merge(into, from map[string]any) {
	for name, value := range from {
		if existing, isMap := into[name].(map[string]any); isMap {
			merge(existing, value.(map[string]any))
		} else {
			into[name] = value
		}
	}
}

func (g guard) get() *v1alpha1.CacheGuard {
	GinkgoHelper()
	return get(g.ObjectKey, &v1alpha1.CacheGuard{})
}

func (g guard) status() v1alpha1.CacheGuardStatus { return g.get().Status }

// edit merges YAML into the spec.
func (g guard) edit(spec string) {
	GinkgoHelper()
	patch(g.get(), types.MergePatchType, "spec: {"+spec+"}")
}

func (g guard) delete() {
	GinkgoHelper()
	Expect(k8s.admin.Delete(ctx, g.get())).To(Succeed())
}

// await waits until a condition of the present generation has a status and a reason, and returns its message.
// It also holds the status to what kstatus must make of it.
func (g guard) await(kind string, state metav1.ConditionStatus, reason string) string {
	GinkgoHelper()
	var live *v1alpha1.CacheGuard
	Eventually(func() *metav1.Condition {
		live = g.get()
		current := verdict(live) == kstatus.CurrentStatus
		Expect(current).To(Equal(isReady(live)), "kstatus disagrees with Ready: %+v", live.Status)
		return status.Current(live, kind)
	}).Should(And(Not(BeNil()), HaveField("Status", state), HaveField("Reason", reason)), kind)
	return status.Current(live, kind).Message
}

func (g guard) awaitReady() {
	GinkgoHelper()
	g.await("Ready", "True", "Ready")
}

func (g guard) awaitScan() {
	GinkgoHelper()
	g.await("Scanned", "True", "ScanComplete")
}

var requests int

// request asks for a scan, and returns the value that the status will echo.
func (g guard) request() string {
	GinkgoHelper()
	requests++
	value := strconv.Itoa(requests)
	patch(g.get(), types.MergePatchType, fmt.Sprintf("metadata: {annotations: {%s: %q}}", v1alpha1.ScanRequestedAtAnnotation, value))
	return value
}

func (g guard) rescan() {
	GinkgoHelper()
	Eventually(g.status).Should(HaveField("LastHandledScanRequest", g.request()))
}

// events returns the notes of the guard's events that have a reason, or of all.
func (g guard) events(reason string) (notes []string) {
	GinkgoHelper()
	var list eventsv1.EventList
	Expect(k8s.admin.List(ctx, &list, client.InNamespace(g.Namespace))).To(Succeed())
	for _, event := range list.Items {
		if event.Regarding.Name == g.Name && (reason == "" || event.Reason == reason) {
			notes = append(notes, event.Note)
		}
	}
	return notes
}

func isReady(live *v1alpha1.CacheGuard) bool {
	ready := status.Current(live, v1alpha1.ConditionReady)
	return ready != nil && ready.Status == metav1.ConditionTrue
}

// verdict is what Flux, Helm and kpt make of a guard.
func verdict(live *v1alpha1.CacheGuard) kstatus.Status {
	GinkgoHelper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(live)
	Expect(err).NotTo(HaveOccurred())
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	result, err := kstatus.Compute(object)
	Expect(err).NotTo(HaveOccurred())
	return result.Status
}

func get[T client.Object](key client.ObjectKey, object T) T {
	GinkgoHelper()
	Expect(k8s.admin.Get(ctx, key, object)).To(Succeed())
	return object
}

func exists(key client.ObjectKey, object client.Object) bool {
	GinkgoHelper()
	err := k8s.admin.Get(ctx, key, object)
	Expect(client.IgnoreNotFound(err)).To(Succeed())
	return err == nil
}

// patch changes an object as another manager would.
func patch(object client.Object, kind types.PatchType, text string) {
	GinkgoHelper()
	data, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	Expect(k8s.admin.Patch(ctx, object, client.RawPatch(kind, data), client.FieldOwner("somebody-else"))).To(Succeed())
}

func asJSON(value any) string {
	GinkgoHelper()
	encoded, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(encoded)
}

// newSecret creates a Secret that guards may use.
func newSecret(name string, data map[string]string) *corev1.Secret {
	GinkgoHelper()
	secret := &corev1.Secret{
		Name: name, Namespace: namespace, Labels: map[string]string{v1alpha1.SecretLabel: "true"},
		StringData: data,
	}
	Expect(k8s.admin.Create(ctx, secret)).To(Succeed())
	return secret
}

// timeoutQuery is how a URL gives newGuard's timeout.
const timeoutQuery = "timeout=1m0s"

// server is a Redis with shorthands for the keys that specs write.
type server struct{ *fixture.Redis }

// startRedis starts Redis 7, which has no early warning, so that every scan is one that the spec expects.
func startRedis() server {
	return server{fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: fixture.Redis7})}
}

func (s server) addHash(key string, fields int) {
	GinkgoHelper()
	values := make([]any, 0, 2*fields)
	for i := range fields {
		values = append(values, i, "value")
	}
	Expect(s.Client.HSet(ctx, key, values...).Err()).To(Succeed())
}

// addStrings writes so many small keys that, at the slowest pace, their scan outlasts the spec.
func (s server) addStrings(count int) {
	GinkgoHelper()
	Expect(s.Client.Eval(ctx, "for i = 1, ARGV[1] do redis.call('SET', 'small:' .. i, 'v') end return 0", nil, count).Err()).To(Succeed())
}

func (s server) keys(pattern string) []string {
	GinkgoHelper()
	keys, err := s.Client.Keys(ctx, pattern).Result()
	Expect(err).NotTo(HaveOccurred())
	return keys
}

// alias is another address of the same server.
func (s server) alias() string { return fmt.Sprintf("[::ffff:127.0.0.1]:%d", s.Port) }
