//go:build e2e

package e2e_test

import (
	"net/http"
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("Metrics", func() {
	const demo namespace = "demo"

	It("are served only to those with the reader role, and hold all that the alerts and the dashboard use", func() {
		ns := newNamespace()
		demo.await("Ready", "shop")
		Eventually(demo.fetch).WithArguments("http://shop-mall/api/products/1002").ShouldNot(BeEmpty())
		demo.rescan("shop")
		url := "https://" + namespace(operatorNamespace).forward("service/cacheguard-metrics", 8443) + "/metrics"
		token := ns.kubectl("create", "token", "default")
		Expect(get(url).Status).To(Equal(http.StatusUnauthorized))
		Expect(call(http.MethodGet, url, "", token).Status).To(Equal(http.StatusForbidden))
		ns.kubectl("create", "clusterrolebinding", string(ns), "--clusterrole=cacheguard-metrics-reader", "--serviceaccount="+string(ns)+":reader")
		DeferCleanup(func() { ns.kubectl("delete", "clusterrolebinding", string(ns)) })
		ns.kubectl("create", "serviceaccount", "reader")
		token = ns.kubectl("create", "token", "reader")

		mall := "http://" + demo.forward("deploy/shop-mall", 8081) + "/metrics"
		queries := run("kubectl", "kustomize", "config/monitoring")
		uses := regexp.MustCompile(`(?:by \(([^)]*)\) \((?:\w+\()?)?(cacheguard_\w+)(\{[^}]*\})?`).FindAllStringSubmatch(queries, -1)
		Expect(len(uses)).To(BeNumerically(">", 20))
		Eventually(func(g Gomega) {
			exported := call(http.MethodGet, url, "", token).Body + get(mall).Body
			for _, use := range uses {
				series := regexp.MustCompile(`(?m)^` + use[2] + `\b.*`).FindString(exported)
				g.Expect(series).NotTo(BeEmpty(), "no pod exports %s", use[2])
				for _, label := range regexp.MustCompile(`(?:^|[{,])\s*(\w+)`).FindAllStringSubmatch(use[1]+use[3], -1) {
					if label[1] != "namespace" && label[1] != "job" { // Prometheus adds these.
						g.Expect(series).To(MatchRegexp(`[{,]%s=`, label[1]))
					}
				}
			}
		}).Should(Succeed())
	})
})
