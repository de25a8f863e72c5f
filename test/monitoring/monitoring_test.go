// Package monitoring_test runs the alert rules, the dashboard's queries and the Argo CD health check. The
// end-to-end tests compare their metric names with what real pods export.
package monitoring_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/test/fixture"
)

func TestMonitoring(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Monitoring")
}

func decode(path string, into any) {
	GinkgoHelper()
	text, err := os.ReadFile(filepath.Join(fixture.Root(GinkgoTB()), "config", path))
	Expect(err).NotTo(HaveOccurred())
	Expect(yaml.Unmarshal(text, into)).To(Succeed())
}

// promtool runs in a folder that holds the test data, and the rules as rules.yaml.
func promtool(rules any, args ...string) string {
	GinkgoHelper()
	cmd := exec.Command(fixture.Tool(GinkgoTB(), "promtool", "promtool"), args...)
	cmd.Dir = GinkgoT().TempDir()
	text, err := yaml.Marshal(rules)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.CopyFS(cmd.Dir, os.DirFS("testdata"))).To(Succeed())
	Expect(os.WriteFile(filepath.Join(cmd.Dir, "rules.yaml"), text, 0o600)).To(Succeed())
	output, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), string(output))
	return string(output)
}

var _ = It("raises each alert on its fault, and none on a healthy system", func() {
	var alerts struct{ Spec any }
	decode("monitoring/alerts.yaml", &alerts)
	Expect(promtool(alerts.Spec, "test", "rules", "alerts_test.yaml")).To(ContainSubstring("SUCCESS"))
})

var _ = It("has a dashboard whose queries are valid PromQL", func() {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	decode("monitoring/dashboard.json", &dashboard)
	var rules []any
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			rules = append(rules, map[string]string{"record": fmt.Sprint("panel", len(rules)), "expr": strings.ReplaceAll(target.Expr, "$__rate_interval", "1m")})
		}
	}
	Expect(promtool(map[string]any{"groups": []any{map[string]any{"name": "dashboard", "rules": rules}}}, "check", "rules", "rules.yaml")).
		To(MatchRegexp(`SUCCESS: \d\d rules found`))
})

var _ = DescribeTable("Argo CD shows a guard", func(object, health string) {
	var settings struct{ Data map[string]string }
	decode("argocd/argocd-cm.yaml", &settings)
	interpreter := lua.NewState() // The one that Argo CD uses.
	defer interpreter.Close()
	Expect(interpreter.DoString("obj = {metadata = {generation = 2}, spec = {}, " + object + "}\n" +
		settings.Data["resource.customizations.health.cacheguard.dev_CacheGuard"])).To(Succeed())
	Expect(interpreter.GetField(interpreter.Get(-1), "status").String()).To(Equal(health))
},
	Entry("that is new as progressing", `status = {observedGeneration = -1}`, "Progressing"),
	Entry("that was ready before an edit as progressing", `status = {observedGeneration = 1, conditions = {{type = "Ready", status = "True"}}}`, "Progressing"),
	Entry("that is rolling out as progressing", `status = {observedGeneration = 2, conditions = {{type = "Ready", status = "False"}}}`, "Progressing"),
	Entry("that is stalled as degraded",
		`status = {observedGeneration = 2, conditions = {{type = "Ready", status = "False"}, {type = "Stalled", status = "True"}}}`, "Degraded"),
	Entry("that is ready as healthy, whatever its findings",
		`status = {observedGeneration = 2, conditions = {{type = "Ready", status = "True"}, {type = "Compliant", status = "False"}}}`, "Healthy"),
	Entry("that is suspended as such",
		`spec = {suspend = true}, status = {observedGeneration = 2, conditions = {{type = "Ready", status = "True"}}}`, "Suspended"),
)
