//go:build e2e

// Package e2e_test uses CacheGuard as a person does, with kubectl and HTTP, on the cluster of `make demo`.
package e2e_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
)

const operatorNamespace = "cacheguard-system"

func TestE2E(t *testing.T) {
	root := fixture.Root(t)
	t.Chdir(root)
	t.Setenv("KUBECONFIG", filepath.Join(root, ".demo", "kubeconfig"))
	for _, dir := range []string{"bin", "bin/tools/kubectl/bin", "bin/tools/helm/bin"} {
		t.Setenv("PATH", filepath.Join(root, dir)+":"+os.Getenv("PATH"))
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(500 * time.Millisecond)
	RunSpecs(t, "End to end")
}

var _ = JustAfterEach(func() {
	if CurrentSpecReport().Failed() {
		for _, evidence := range [][]string{
			{"get", "cg", "--all-namespaces", "-o", "jsonpath={range .items[*]}{.metadata.name}: {.status.conditions}{'\\n'}{end}"},
			{"get", "pods", "--all-namespaces"},
			{"get", "events", "--all-namespaces", "--field-selector", "type=Warning"},
			{"logs", "-n", operatorNamespace, "deploy/cacheguard-manager", "--tail", "30"},
		} {
			output, _ := try("", "kubectl", evidence...)
			GinkgoWriter.Println(output)
		}
		namespaces, _ := try("", "kubectl", "get", "namespaces", "-o", "jsonpath={.items[*].metadata.name}")
		for name := range strings.FieldsSeq(namespaces) {
			output, _ := namespace(name).try("", "logs", "-l", "app.kubernetes.io/name=mall", "--prefix", "--tail", "30")
			GinkgoWriter.Println(output)
		}
	}
})
