package controllers_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	. "github.com/onsi/gomega/gstruct"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

const releasedGuard = "testdata/released-guard.yaml"

func untypedGuard() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	return object
}

// readReleasedGuard returns the recorded guard as if it had been created a minute ago, in the spec's namespace,
// for the Redis at addr.
func readReleasedGuard(addr string) *unstructured.Unstructured {
	GinkgoHelper()
	recorded, err := os.ReadFile(releasedGuard)
	Expect(err).NotTo(HaveOccurred())
	var typed v1alpha1.CacheGuard
	Expect(yaml.UnmarshalStrict(recorded, &typed)).To(Succeed())
	shift := time.Since(typed.CreationTimestamp.Time) - time.Minute
	text := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`).ReplaceAllStringFunc(string(recorded), func(stamp string) string {
		then, err := time.Parse(time.RFC3339, stamp)
		Expect(err).NotTo(HaveOccurred())
		return then.Add(shift).Format(time.RFC3339)
	})
	text = strings.NewReplacer(typed.Spec.Redis.Addresses[0], addr, typed.Namespace, namespace).Replace(text)
	object := untypedGuard()
	Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed())
	return object
}

// holdAll matches JSON that has every field of this, with the same value. It may have gained others.
func holdAll(expected any) OmegaMatcher {
	switch expected := expected.(type) {
	case map[string]any:
		fields := Keys{}
		for name, value := range expected {
			fields[name] = holdAll(value)
		}
		return MatchKeys(IgnoreExtras, fields)
	case []any:
		var items []any
		for _, item := range expected {
			items = append(items, holdAll(item))
		}
		return HaveExactElements(items...)
	}
	return Equal(expected)
}

var _ = Describe("A guard that the released operator left", func() {
	var redis server
	var shop guard
	var released map[string]any
	stored := func() map[string]any { return get(shop.ObjectKey, untypedGuard()).Object }
	BeforeEach(func() {
		redis, shop = startRedis(), guard{named("shop")}
		object := readReleasedGuard(redis.Addr)
		released = object.DeepCopy().Object
		Expect(k8s.admin.Create(ctx, object, client.FieldValidation("Strict"))).To(Succeed())
		object.Object["status"] = released["status"]
		Expect(k8s.admin.Status().Update(ctx, object, client.FieldValidation("Strict"))).To(Succeed())
		delete(released, "metadata")
	})

	It("is stored whole, and keeps its report, schedule, totals, budget and mall", func() {
		Expect(stored()).To(holdAll(released))
		before := shop.status()
		op := startOperator()
		Eventually(shop.status).Should(HaveField("Redis.Servers", ContainElement(Not(BeElementOf(before.Redis.Servers)))))
		shop.rollOut()
		op.settle()

		// These have changed with the server's run_id and the mall's rollout.
		for _, path := range [][]string{{"conditions"}, {"redis", "servers"}, {"mall", "redisIdentities"}, {"mall", "policyHash"}} {
			unstructured.RemoveNestedField(released, append([]string{"status"}, path...)...)
		}
		Expect(stored()).To(holdAll(released))
		Expect(shop.status().Redis.Servers).To(ContainElements(before.Redis.Servers))
		Expect(shop.status().Mall.RedisIdentities).To(ContainElements(before.Mall.RedisIdentities))
		shop.await("Compliant", "False", "BudgetExhausted")
		Expect(op.scans()).To(BeZero())

		By("unlinking only what a larger budget leaves")
		for i := range 5 {
			redis.addHash(fmt.Sprint("big:new:", i), 200+i)
		}
		shop.edit("scan: {maxUnlinksPerHour: 4}")
		shop.await("Compliant", "False", "BudgetExhausted")
		Expect(redis.keys("*")).To(HaveLen(4))
		Expect(shop.status().TotalUnlinked).To(BeEquivalentTo(4))
		Expect(shop.status().RecentUnlinks[1:]).To(Equal(before.RecentUnlinks))
	})

	It("still holds its keys and its mall's database, while it cannot log in", func() {
		newSecret("auth", map[string]string{"password": "secret"})
		redis.addHash("big:1", 200)
		Expect(redis.Client.ConfigSet(ctx, "requirepass", "secret").Err()).To(Succeed())
		startOperator()
		shop.await("RedisReachable", "False", "AuthenticationFailed")
		other := newGuard("other", redis.Addr, unlinking, "{redis: {secretRef: {name: auth}}, mall: {}}")
		other.await("Compliant", "False", "PrefixConflict")
		other.await("WorkloadReady", "False", "DuplicateMall")
	})
})
