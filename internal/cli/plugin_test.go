package cli_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/apiserver"
)

var _ = Describe("kubectl cacheguard", Ordered, ContinueOnFailure, func() {
	var (
		env        *envtest.Environment
		api        client.Client
		home, path string
		guard      *v1alpha1.CacheGuard
	)
	ctx := context.Background()

	command := func(line string) *exec.Cmd {
		cmd := exec.Command(fixture.Tool(GinkgoTB(), "envtest", "kubectl"), strings.Fields(line)...)
		cmd.Env = []string{"HOME=" + home, "PATH=" + home, "KUBECONFIG=" + path}
		return cmd
	}
	kubectl := func(line string) run { return finish(command("cacheguard " + line)) }
	stored := func() *v1alpha1.CacheGuard {
		Expect(api.Get(ctx, client.ObjectKeyFromObject(guard), guard)).To(Succeed())
		return guard
	}
	// report stands in for the operator.
	report := func(change func(*v1alpha1.CacheGuardStatus)) {
		stored().Status.ObservedGeneration = guard.Generation
		change(&guard.Status)
		Expect(api.Status().Update(ctx, guard)).To(Succeed())
	}
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }
	condition := func(name string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return metav1.Condition{Type: name, Status: status, Reason: reason, Message: message, LastTransitionTime: ago(5 * time.Hour)}
	}

	BeforeAll(func() {
		env, home = apiserver.Start(GinkgoTB()), GinkgoT().TempDir()
		path = filepath.Join(home, "kubeconfig")
		Expect(os.WriteFile(path, env.KubeConfig, 0o600)).To(Succeed())
		for _, name := range []string{"kubectl-cacheguard", "kubectl_complete-cacheguard"} {
			Expect(os.Symlink(program, filepath.Join(home, name))).To(Succeed())
		}
		scheme := runtime.NewScheme()
		Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
		Expect(corev1.AddToScheme(scheme)).To(Succeed())
		var err error
		api, err = client.New(env.Config, client.Options{Scheme: scheme})
		Expect(err).NotTo(HaveOccurred())
		Expect(api.Create(ctx, &corev1.Namespace{Name: "team"})).To(Succeed())
	})

	BeforeEach(func() {
		var err error
		guard, err = manifest.Read(strings.NewReader(guardFor("redis:6379", `prefixes: [{prefix: "big:", bigKey: {maxSize: 1Mi, action: Unlink}}]`)))
		Expect(err).NotTo(HaveOccurred())
		guard.Namespace = "team"
		Expect(api.Create(ctx, guard)).To(Succeed())
		DeferCleanup(func() { Expect(client.IgnoreNotFound(api.Delete(ctx, guard))).To(Succeed()) })
	})

	It("shows what is wrong, what was unlinked, the budget and the cure", func() {
		report(func(status *v1alpha1.CacheGuardStatus) {
			status.Conditions = []metav1.Condition{
				condition(v1alpha1.ConditionCompliant, metav1.ConditionFalse, "UnlinkBlocked", "The limit is probably a typo.\x1b[2J"),
				condition(v1alpha1.ConditionReady, metav1.ConditionTrue, "Ready", "Redis answers."),
			}
			status.LastScan = &v1alpha1.Report{
				StartTime: ago(4 * time.Hour), Duration: v1alpha1.Duration(2500 * time.Millisecond), Complete: true, Keys: 2_000_000, Bytes: 400 << 20,
				Prefixes: []v1alpha1.PrefixReport{{Prefix: "big:", Keys: 80, Bytes: 100 << 20, BigKeys: 80}},
				Findings: []v1alpha1.Finding{{
					Kind: v1alpha1.KindBigKey, Key: "big:hash", Type: "hash", Bytes: 3 << 20, Outcome: v1alpha1.OutcomeSpared, Message: "3Mi, limit 1Mi",
				}},
			}
			status.Progress = &v1alpha1.Progress{StartTime: ago(time.Minute), Step: "Scanning keys", Done: 500_000, Total: 2_000_000}
			status.TotalUnlinked, status.Ledger = 7, v1alpha1.Ledger{}.With(time.Now(), 3, 0)
			status.RecentUnlinks = []v1alpha1.Unlink{{Time: ago(6 * time.Hour), Key: "big:gone", Bytes: 2 << 20, Message: "2Mi, limit 1Mi"}}
		})
		status := kubectl("status shop -n team")
		GinkgoWriter.Print(status.Stdout)
		Expect(status).To(And(HaveField("Status", 0), HaveField("Stderr", "")))
		Expect(strings.Join(strings.Fields(status.Stdout), " ")).To(containAll(
			"team/shop redis://redis:6379",
			`✓ Ready for 5h Redis answers. ✗ Compliant for 5h UnlinkBlocked: The limit is probably a typo.\x1b[2J`,
			"Last 4h ago: Scanned 2,000,000 keys in 2.5s (400 MiB of memory).", "Scanning keys: 500,000 so far (25%)",
			`It unlinks big keys under "big:".`, "3 of 100 unlinks",
			"Recently unlinked (7 in all) big:gone 2.0 MiB 6h ago", "big:hash hash 3.0 MiB Spared 3Mi, limit 1Mi", "Big hashes: split",
		))
		Expect(status.Stdout).NotTo(ContainSubstring("! "))
	})

	It("warns when the status cannot be believed", func() {
		Expect(kubectl("status cg/shop -n team").Stdout).To(ContainSubstring("! No operator has seen this guard"))
		report(func(status *v1alpha1.CacheGuardStatus) { status.NextScanTime = new(ago(4 * time.Hour)) })
		Expect(kubectl("status shop -n team").Stdout).To(ContainSubstring("! A scan was due 4h ago"))
		kubectl("suspend shop -n team")
		Expect(kubectl("status shop -n team").Stdout).To(containAll("! The operator has not seen the last edit", "! Scans are suspended"))
	})

	It("suspends and resumes, and changes nothing else", func() {
		before := stored().Spec.DeepCopy()
		Expect(kubectl("suspend shop -n team")).To(Equal(run{Stdout: "cacheguard.cacheguard.dev/shop suspended\n"}))
		Expect(stored().Spec.Suspend).To(BeTrue())
		Expect(kubectl("rescan shop -n team")).To(failWith(1, "kubectl cacheguard resume shop -n team"))
		Expect(kubectl("resume cacheguard.cacheguard.dev/shop --namespace=team").Status).To(BeZero())
		Expect(&stored().Spec).To(Equal(before))
	})

	It("makes a new request at each rescan, and waits for its answer if asked", func() {
		request := func() string { return stored().Annotations[v1alpha1.ScanRequestedAtAnnotation] }
		Expect(kubectl("rescan shop -n team").Status).To(BeZero())
		first := request()
		report(func(status *v1alpha1.CacheGuardStatus) { status.LastHandledScanRequest = first })

		waiting := fixture.Start(GinkgoTB(), command("cacheguard rescan shop -n team --wait"))
		Eventually(request).ShouldNot(Equal(first))
		report(func(status *v1alpha1.CacheGuardStatus) {
			status.LastHandledScanRequest = guard.Annotations[v1alpha1.ScanRequestedAtAnnotation]
			status.LastScan = &v1alpha1.Report{StartTime: ago(0), Complete: true, Keys: 42}
		})
		Expect(waiting.Wait()).To(BeZero())
		Expect(waiting.Output()).To(ContainSubstring("42 keys"))
	})

	It("fails when no operator answers a wait in time", func() {
		Expect(kubectl("suspend shop -n team --wait --timeout 200ms")).To(failWith(1, "200ms has passed"))
	})

	It("names the namespace that lacks the guard, and a right that the user lacks", func() {
		Expect(kubectl("status shop")).To(failWith(1, `no guard "shop" in the namespace "default"`))
		Expect(kubectl("status")).To(failWith(1, "needs the name of one guard"))
		Expect(kubectl("suspend shop -n team --as visitor")).To(failWith(1, `"visitor" cannot patch`))
	})

	It("completes the names of guards", func() {
		Expect(finish(command("__complete cacheguard status --namespace=team sh")).Stdout).To(HavePrefix("shop\n"))
	})

	It("says when the cluster has no CacheGuard installed", func() {
		Expect(finish(command("delete crd cacheguards.cacheguard.dev")).Status).To(BeZero())
		Eventually(func() run { return kubectl("status shop -n team") }).Should(failWith(1, "install CacheGuard"))
	})
})
