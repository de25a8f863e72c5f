//go:build e2e

package e2e_test

import (
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// Containers run in any order, so this one puts the demo back when it ends.
var _ = Describe("Installing", Ordered, func() {
	const operator namespace = operatorNamespace
	var (
		ns    namespace
		image string
	)
	helm := func(args ...string) {
		GinkgoHelper()
		run("helm", append(args, "--namespace", operatorNamespace, "--wait", "--timeout", "3m")...)
	}
	leader := func() string {
		pod, _, _ := strings.Cut(operator.field("{.items[0].spec.holderIdentity}", "leases"), "_")
		return pod
	}
	allowed := func(verb, resource string, in namespace) string {
		answer, _ := in.try("", "auth", "can-i", verb, resource, "--as", "system:serviceaccount:"+operatorNamespace+":cacheguard-manager")
		return answer
	}

	BeforeAll(func() {
		image = operator.field("{.spec.template.spec.containers[0].image}", "deploy/cacheguard-manager")
		ns = newNamespace()
		ns.startRedis()
		ns.redis("SET", "kept", "1")
		DeferCleanup(func() { run("hack/demo.sh") })
	})

	It("gives a namespace's admins no right to write guards", func() {
		ns.kubectl("create", "rolebinding", "admin", "--clusterrole=admin", "--user=somebody")
		Expect(ns.kubectl("auth", "can-i", "create", "pods", "--as=somebody")).To(Equal("yes"))
		answer, _ := ns.try("", "auth", "can-i", "create", "cacheguards", "--as=somebody")
		Expect(answer).To(Equal("no"))
	})

	It("removes what the one file installed, and leaves Redis and the mall's data", func() {
		run("kubectl", "delete", "cg", "--all", "--all-namespaces", "--cascade=foreground", "--timeout=3m")
		run("kubectl", "delete", "-f", ".demo/install.yaml", "--timeout=3m")
		Eventually(namespace("demo").mallPods).WithArguments("{.metadata.name}").Should(BeEmpty())
		Expect(namespace("demo").field("{.items[*].status.phase}", "pvc")).To(Equal("Bound"))
		Expect(ns.redis("GET", "kept")).To(Equal("1"))
	})

	It("installs, upgrades and uninstalls with kustomize", func() {
		overlay := GinkgoT().TempDir()
		base, err := filepath.Abs("config/default")
		Expect(err).NotTo(HaveOccurred())
		base, err = filepath.Rel(overlay, base)
		Expect(err).NotTo(HaveOccurred())
		_, tag, _ := strings.Cut(image, ":")
		install := func(more string) {
			Expect(os.WriteFile(filepath.Join(overlay, "kustomization.yaml"),
				[]byte("resources: ["+base+"]\nimages: [{name: localhost/cacheguard, newTag: "+tag+"}]\n"+more), 0o600)).To(Succeed())
			run("kubectl", "apply", "-k", overlay)
			operator.rolledOut("cacheguard-manager")
		}
		install("")
		ns.apply(read("config/samples/audit.yaml"))
		ns.await("Scanned", "audit")

		install("replicas: [{name: cacheguard-manager, count: 2}]")
		first := leader()
		operator.kubectl("delete", "pod", first)
		Expect(ns.rescan("audit").Keys).To(Equal(int64(1)))
		Expect(leader()).NotTo(Equal(first))
		run("kubectl", "delete", "-k", overlay, "--timeout=3m")
	})

	It("installs with Helm, upgrades to namespaced Roles, and keeps the guards on uninstall", func() {
		run("kubectl", "apply", "-f", "config/manager/namespace.yaml")
		helm("install", "cacheguard", "config/chart", "--set", "image="+image)
		ns.apply(read("config/samples/shop.yaml"))
		ns.await("Ready", "shop")
		Expect(allowed("list", "secrets", "default")).To(Equal("yes"))
		pods := ns.mallPods("{.metadata.uid}")

		helm("upgrade", "cacheguard", "config/chart", "--set", "image="+image, "--set", "watchNamespaces={"+string(ns)+"}")
		Expect(allowed("list", "secrets", "default")).To(Equal("no"))
		Eventually(func() []string {
			return strings.Fields(operator.field("{.items[*].metadata.name}", "pods", "-l", "app.kubernetes.io/name=cacheguard"))
		}).Should(HaveLen(1))
		ns.apply(edit(read("config/samples/shop.yaml"), "requests: 60", "requests: 70"))
		ns.await("Ready", "shop")
		Expect(ns.rescan("shop").Complete).To(BeTrue())

		helm("uninstall", "cacheguard")
		Expect(operator.field("{.items[*].metadata.name}", "deployments")).NotTo(ContainSubstring("cacheguard"))
		Expect(ns.status("shop").LastScan).NotTo(BeNil())
		Expect(ns.mallPods("{.metadata.uid}")).To(Equal(pods))
	})
})
