package controllers_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"cacheguard.dev/cacheguard/test/fixture"
)

// process is the manager's own program, running.
type process struct {
	*fixture.Process
	probes, metrics string
}

func startProcess(t fixture.T, program string, user *envtest.AuthenticatedUser, env []string, args ...string) process {
	kubeconfig, err := user.KubeConfig()
	fixture.Check(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	fixture.Check(t, os.WriteFile(path, kubeconfig, 0o600))
	p := process{probes: fixture.Loopback(fixture.FreePort(t)), metrics: fixture.Loopback(fixture.FreePort(t))}
	cmd := exec.Command(program, append(args, "--kubeconfig", path, "--health-probe-bind-address", p.probes, "--metrics-bind-address", p.metrics)...)
	cmd.Env = append([]string{}, env...)
	p.Process = fixture.Start(t, cmd)
	p.Await("the manager to be ready", func() error {
		_, err := fetch("http://"+p.probes+"/readyz", "")
		return err
	})
	return p
}

// selfSigned accepts the certificate that the manager makes for itself.
var selfSigned = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}

func fetch(url, token string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := selfSigned.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %d", response.StatusCode)
	}
	return string(body), err
}

// sum adds up the series that match a pattern, among metrics that are served without TLS.
func (p process) sum(t fixture.T, pattern string) (total float64) {
	text, err := fetch("http://"+p.metrics+"/metrics", "")
	fixture.Check(t, err)
	for _, match := range regexp.MustCompile(`(?m)^`+pattern+` (\S+)$`).FindAllStringSubmatch(text, -1) {
		value, err := strconv.ParseFloat(match[len(match)-1], 64)
		fixture.Check(t, err)
		total += value
	}
	return total
}

// grantEverywhere gives a user a ClusterRole with these rules.
func grantEverywhere(user string, rules ...rbacv1.PolicyRule) {
	GinkgoHelper()
	role := &rbacv1.ClusterRole{GenerateName: "test-", Rules: rules}
	Expect(k8s.admin.Create(ctx, role)).To(Succeed())
	k8s.bind(GinkgoTB(), user, role)
}

func tokenOf(account string) string {
	GinkgoHelper()
	serviceAccount := &corev1.ServiceAccount{Name: account, Namespace: namespace}
	Expect(k8s.admin.Create(ctx, serviceAccount)).To(Succeed())
	request := &authenticationv1.TokenRequest{}
	Expect(k8s.admin.SubResource("token").Create(ctx, serviceAccount, request)).To(Succeed())
	return request.Status.Token
}

var _ = Describe("The manager program", Ordered, ContinueOnFailure, func() {
	var program string
	var redis server
	BeforeAll(func() { program = fixture.Build(GinkgoTB(), "manager") })
	BeforeEach(func() { redis = startRedis() })

	It("works with only Roles in the namespaces that it watches, and gives malls its own pod's image", func() {
		ignored := newGuard("ignored", redis.Addr)
		watched := []string{newNamespace(), newNamespace()}
		for _, name := range watched {
			grant("tenant", name, k8s.role.Rules...)
		}
		own := &corev1.Pod{
			Name: "own", Namespace: "default",
			Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "proxy", Image: "mesh"}, {Name: "manager", Image: "own:1"}}},
		}
		Expect(k8s.admin.Create(ctx, own)).To(Succeed())
		grant("tenant", own.Namespace, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get"}})
		p := startProcess(GinkgoTB(), program, k8s.user(GinkgoTB(), "tenant"), []string{"POD_NAME=own", "POD_NAMESPACE=default"},
			"--watch-namespaces", strings.Join(watched, ", "), "--metrics-secure=false")

		for i := range watched {
			namespace = watched[i]
			shop := newGuard("shop", redis.Addr, fmt.Sprintf("{redis: {database: %d}, mall: {}}", i))
			shop.rollOut()
			Expect(shop.container().Image).To(Equal("own:1"))
			Eventually(shop.events).WithArguments("ScanComplete").Should(HaveLen(1))
		}
		Expect(ignored.status().Conditions).To(BeEmpty())
		Expect(verdict(ignored.get())).To(BeEquivalentTo("InProgress"))
		Expect(p.Output()).NotTo(ContainSubstring("forbidden"))
	})

	It("hands over to a standby, which keeps the schedule", func() {
		grant("operator", namespace, electionRules...)
		start := func() process {
			return startProcess(GinkgoTB(), program, k8s.operator, []string{"POD_NAMESPACE=" + namespace}, "--leader-elect", "--metrics-secure=false")
		}
		leader := start()
		shop := newGuard("shop", redis.Addr, "mall: {}")
		shop.awaitScan()
		Expect(shop.await("Stalled", "True", "ImageUnknown")).To(ContainSubstring("--mall-image"))
		standby := start()
		shop.rescan()
		Expect(standby.sum(GinkgoTB(), `cacheguard_condition\S*`)).To(BeZero())
		scanned := shop.status().LastScan

		leader.Signal(syscall.SIGTERM)
		Expect(leader.Wait()).To(BeZero(), leader.Output())
		Eventually(standby.sum).WithArguments(GinkgoTB(), `cacheguard_condition\S*`).Should(BeNumerically(">", 0))
		Consistently(shop.status).Should(HaveField("LastScan", scanned))
		shop.rescan()
	})

	It("shows metrics only to those whom Kubernetes allows", func() {
		grantEverywhere("reviewer", append([]rbacv1.PolicyRule{{
			APIGroups: []string{"authentication.k8s.io", "authorization.k8s.io"}, Resources: []string{"tokenreviews", "subjectaccessreviews"}, Verbs: []string{"create"},
		}}, k8s.role.Rules...)...)
		grantEverywhere("system:serviceaccount:"+namespace+":prometheus", rbacv1.PolicyRule{NonResourceURLs: []string{"/metrics"}, Verbs: []string{"get"}})
		url := "https://" + startProcess(GinkgoTB(), program, k8s.user(GinkgoTB(), "reviewer"), nil).metrics + "/metrics"
		newGuard("shop", redis.Addr)

		Eventually(fetch).WithArguments(url, tokenOf("prometheus")).Should(ContainSubstring("cacheguard_keys{"))
		Expect(fetch(url, "")).Error().To(MatchError("status 401"))
		Expect(fetch(url, tokenOf("stranger"))).Error().To(MatchError("status 403"))
	})

	It("never loads the Secrets that are not meant for it", func() {
		const count, size = 300, 500 << 10
		DeferCleanup(k8s.admin.DeleteAllOf, ctx, &corev1.Secret{}, client.InNamespace(namespace))
		for range count {
			Expect(k8s.admin.Create(ctx, &corev1.Secret{
				GenerateName: "unrelated-", Namespace: namespace, Data: map[string][]byte{"blob": make([]byte, size)},
			})).To(Succeed())
		}
		p := startProcess(GinkgoTB(), program, k8s.operator, nil, "--metrics-secure=false")
		newSecret("auth", map[string]string{"password": ""})
		newGuard("shop", redis.Addr, "redis: {secretRef: {name: auth}}").awaitScan()
		Expect(p.sum(GinkgoTB(), "go_memstats_heap_sys_bytes")).To(And(BeNumerically(">", 0), BeNumerically("<", count*size/3)))
	})
})
