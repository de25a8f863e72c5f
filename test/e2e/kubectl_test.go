//go:build e2e

package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// try runs a program and returns its standard output. The error holds its standard error.
func try(input, program string, args ...string) (string, error) {
	var problems strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &problems
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, output, problems.String())
	}
	return strings.TrimSpace(string(output)), err
}

func run(program string, args ...string) string {
	GinkgoHelper()
	output, err := try("", program, args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

func read(path string) string {
	GinkgoHelper()
	text, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	return string(text)
}

// edit replaces text that must be there, so that a changed sample cannot make a spec test nothing.
func edit(text string, oldAndNew ...string) string {
	GinkgoHelper()
	for i := 0; i < len(oldAndNew); i += 2 {
		Expect(text).To(ContainSubstring(oldAndNew[i]))
	}
	return strings.NewReplacer(oldAndNew...).Replace(text)
}

// namespace is where kubectl acts.
type namespace string

// newNamespace makes a namespace that enforces the restricted Pod Security level, until the spec ends.
func newNamespace() namespace {
	GinkgoHelper()
	name, err := try(edit(read("config/demo/namespace.yaml"), "name: demo", "generateName: e2e-"),
		"kubectl", "create", "-f", "-", "-o", "jsonpath={.metadata.name}")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { run("kubectl", "delete", "namespace", name, "--wait=false") })
	return namespace(name)
}

func (n namespace) try(input string, args ...string) (string, error) {
	return try(input, "kubectl", append([]string{"--namespace", string(n)}, args...)...)
}

func (n namespace) kubectl(args ...string) string {
	GinkgoHelper()
	output, err := n.try("", args...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

func (n namespace) apply(manifest string) {
	GinkgoHelper()
	Expect(n.try(manifest, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
}

// field returns a JSONPath of the objects that the arguments select.
func (n namespace) field(path string, objects ...string) string {
	GinkgoHelper()
	return n.kubectl(append([]string{"get", "-o", "jsonpath=" + path}, objects...)...)
}

func (n namespace) await(condition, guard string) {
	GinkgoHelper()
	n.kubectl("wait", "--for=condition="+condition, "cg/"+guard, "--timeout=3m")
}

func (n namespace) rolledOut(deployment string) {
	GinkgoHelper()
	n.kubectl("rollout", "status", "deployment/"+deployment, "--timeout=3m")
}

func (n namespace) status(guard string) v1alpha1.CacheGuardStatus {
	GinkgoHelper()
	var object v1alpha1.CacheGuard
	Expect(json.Unmarshal([]byte(n.kubectl("get", "cg", guard, "-o", "json")), &object)).To(Succeed())
	return object.Status
}

// rescan asks for a scan with the kubectl plugin, and returns its report.
func (n namespace) rescan(guard string) *v1alpha1.Report {
	GinkgoHelper()
	run("kubectl", "cacheguard", "rescan", guard, "--namespace", string(n), "--wait")
	status := n.status(guard)
	Expect(status.LastHandledScanRequest).To(Equal(n.field(`{.metadata.annotations.cacheguard\.dev/scan-requested-at}`, "cg", guard)))
	return status.LastScan
}

// secret writes a Secret that guards may use.
func (n namespace) secret(name string, data map[string]string) {
	GinkgoHelper()
	encoded, err := json.Marshal(data)
	Expect(err).NotTo(HaveOccurred())
	n.apply(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Secret", "stringData": %s,
		"metadata": {"name": %q, "labels": {%q: "true"}}}`, encoded, name, v1alpha1.SecretLabel))
}

func (n namespace) mallPods(path string) string {
	GinkgoHelper()
	return n.field("{range .items[*]}"+path+" {end}", "pods", "-l", "app.kubernetes.io/name=mall")
}
