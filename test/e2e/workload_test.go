//go:build e2e

package e2e_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func shopManifest(name, redis, mall string) string {
	return fmt.Sprintf(`apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata: {name: %q}
spec:
  redis: {addresses: ["redis:6379"], %s}
  mall: {demo: true, resources: {requests: {cpu: 10m}}, %s}`, name, redis, mall)
}

var _ = Describe("A guard's mall", func() {
	var ns namespace
	BeforeEach(func() {
		ns = newNamespace()
		ns.startRedis()
	})

	It("has a working Service of its own, whatever the guard's name", func() {
		names := []string{"1.shop", strings.Repeat("a", 64), strings.Repeat("a", 252) + "b", strings.Repeat("a", 252) + "c"}
		for i, name := range names {
			ns.apply(shopManifest(name, fmt.Sprint("database: ", i), ""))
		}
		for i, name := range names {
			ns.await("Ready", name)
			service := ns.field(fmt.Sprintf("{.items[?(@.metadata.ownerReferences[0].name==%q)].metadata.name}", name), "services")
			Expect(ns.awaitCached(service, "1001", "-n", fmt.Sprint(i))).To(ContainSubstring("phone case"))
		}
	})

	It("serves before its Redis exists, and caches once it does", func() {
		ns.kubectl("scale", "deploy/redis", "--replicas=0")
		Eventually(ns.field).WithArguments("{.items[*].metadata.name}", "pods").Should(BeEmpty())
		ns.apply(shopManifest("shop", "", ""))
		ns.await("WorkloadReady", "shop")
		Expect(get("http://" + ns.forward("service/shop-mall", 80) + "/api/products/1001").Body).To(ContainSubstring("phone case"))

		ns.kubectl("scale", "deploy/redis", "--replicas=1")
		ns.rolledOut("redis")
		Expect(ns.awaitCached("shop-mall", "1001")).To(ContainSubstring("phone case"))
		ns.await("Ready", "shop")
	})

	It("recovers unaided, as scans do, when the password changes", func() {
		ns.redis("CONFIG", "SET", "requirepass", "first-password")
		ns.secret("redis-auth", map[string]string{"password": "first-password"})
		ns.apply(shopManifest("shop", "secretRef: {name: redis-auth}", ""))
		ns.await("Ready", "shop")

		ns.redis("-a", "first-password", "CONFIG", "SET", "requirepass", "second-password")
		ns.redis("-a", "second-password", "CLIENT", "KILL", "TYPE", "normal")
		ns.secret("redis-auth", map[string]string{"password": "second-password"})
		Expect(ns.awaitCached("shop-mall", "1003", "-a", "second-password")).To(ContainSubstring("cable"))
		ns.await("Ready", "shop")
		Expect(ns.rescan("shop").Complete).To(BeTrue())

		Expect(ns.kubectl("get", "cg,deploy,pods,configmaps,events", "-o", "yaml") + ns.kubectl("logs", "deploy/shop-mall") +
			namespace(operatorNamespace).kubectl("logs", "deploy/cacheguard-manager")).NotTo(Or(ContainSubstring("first-password"), ContainSubstring("second-password")))
	})

	It("keeps another manager's scale, sidecar and restart, and repairs drift in its own fields", func() {
		ns.startPostgres()
		ns.apply(shopManifest("shop", "", "database: {secretRef: {name: mall-db}}"))
		ns.await("Ready", "shop")
		image := func() string {
			return ns.field(`{.spec.template.spec.containers[?(@.name=="mall")].image}`, "deploy/shop-mall")
		}
		own := image()

		ns.kubectl("scale", "deploy/shop-mall", "--replicas=2")
		ns.kubectl("patch", "deploy/shop-mall", "-p", fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": %q,
			"command": ["sh", "-c", "trap exit TERM; sleep 600 & wait"],
			"securityContext": {"allowPrivilegeEscalation": false, "runAsUser": 999, "capabilities": {"drop": ["ALL"]}}}]}}}}`, redisImage()))
		ns.kubectl("rollout", "restart", "deploy/shop-mall")
		ns.kubectl("set", "image", "deploy/shop-mall", "mall="+redisImage())
		Eventually(image).Should(Equal(own))
		ns.rolledOut("shop-mall")
		ns.await("Ready", "shop")

		state := func() string {
			return ns.field("{.metadata.generation} {.spec.replicas} {.spec.template.spec.containers[*].name} {.spec.template.metadata.annotations}", "deploy/shop-mall")
		}
		settled := state()
		Expect(settled).To(And(MatchRegexp(`^\d+ 2 `), ContainSubstring("sidecar"), ContainSubstring("restartedAt")))
		ns.rescan("shop")
		Consistently(state, "3s", "500ms").Should(Equal(settled))
	})
})
