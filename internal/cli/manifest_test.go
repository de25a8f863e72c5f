package cli_test

import (
	"os/exec"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("validate", func() {
	It("accepts a manifest on standard input, and says what it may change", func() {
		cmd := exec.Command(program, "validate", "-f", "-")
		cmd.Stdin = strings.NewReader(guardFor("redis:6379",
			`prefixes: [{prefix: "a:", bigKey: {maxSize: 1Mi, action: Unlink}}, {prefix: "b:", ttl: {base: 1m, action: Repair}}]`))
		Expect(finish(cmd)).To(Equal(run{Stdout: `CacheGuard "shop" is valid. It unlinks big keys under "a:". It repairs TTLs under "b:".` + "\n"}))
	})

	It("exits with 1 and names every bad field", func() {
		refused := cacheguard("validate", "-f", write(guardFor("redis:6379", "scan: {interval: 1w}", "hotKeys: {maxBytesPerSecond: 10MB}")))
		Expect(refused).To(And(failWith(1, "spec.scan.interval"), failWith(1, "spec.hotKeys.maxBytesPerSecond"), failWith(1, "30s, 1h30m or 7d")))
		Expect(cacheguard("validate", "-f", write(guardFor("redis:6379", "prefixs: []")))).To(failWith(1, `unknown field "spec.prefixs"`))
	})

	It("exits with 2 if the file cannot be read", func() {
		Expect(cacheguard("validate", "-f", GinkgoT().TempDir())).To(failWith(2, "is a directory"))
	})
})

var _ = Describe("suggest", func() {
	suggest := func(args ...string) (v1alpha1.CacheGuardSpec, string) {
		GinkgoHelper()
		done := cacheguard(append([]string{"suggest"}, args...)...)
		Expect(done.Status).To(BeZero(), done.Stderr)
		file := write(done.Stdout)
		Expect(cacheguard("validate", "-f", file).Stdout).To(ContainSubstring("It only reports"))
		guard, err := manifest.Load(file)
		Expect(err).NotTo(HaveOccurred())
		return guard.Spec, file
	}

	It("fits limits to each prefix, so that a scan reports the outliers and not what is usual", func() {
		server := startRedis()
		fill(server, "page:", 50, 30_000, "EX", 600)
		fill(server, "user:", 200, 10)
		fill(server, "user:huge", 1, 30_000)
		fill(server, "session:", 100, 10, "EX", 7200)
		fill(server, "session:forgotten", 1, 10)
		spec, file := suggest("--redis", url(server))
		Expect(spec.Prefixes).To(HaveExactElements(
			And(HaveField("Prefix", "page:"), HaveField("TTL.Max", v1alpha1.Duration(time.Hour))),
			And(HaveField("Prefix", "user:"), HaveField("TTL", BeNil())),
			And(HaveField("Prefix", "session:"), HaveField("TTL.Max", v1alpha1.Duration(6*time.Hour))),
		))
		report := cacheguard("scan", "-f", file).report()
		Expect(report.KeyFindings).To(BeEquivalentTo(2))
		Expect(report.Findings).To(ContainElements(HaveField("Key", "user:huge1"), HaveField("Key", "session:forgotten1")))
	})

	It("limits memory where a key is heavy but short, which a plain scan points to", func() {
		server := startRedis()
		Expect(server.Client.HSet(GinkgoT().Context(), "doc:1", "body", strings.Repeat("x", 12<<20)).Err()).To(Succeed())
		hint := ContainElement(ContainSubstring(`A key under "doc:" takes`))
		Expect(cacheguard("scan", "--redis", url(server)).report().NextSteps).To(hint)
		_, file := suggest("--redis", url(server))
		report := cacheguard("scan", "-f", file).report()
		Expect(report.Findings).To(ContainElement(And(HaveField("Kind", v1alpha1.KindBigKey), HaveField("Key", "doc:1"))))
		Expect(report.NextSteps).NotTo(hint)
	})

	It("writes awkward prefixes so that they mean the same bytes, and leaves out those that YAML cannot hold", func() {
		server := startRedis()
		awkward := []string{"a\"\n# b:", "é\x1b\u2028\x7f\\:", "*[x]{y}:"}
		for _, prefix := range append([]string{"\xff:"}, awkward...) {
			fill(server, prefix, 3, 10)
		}
		spec, _ := suggest("--redis", url(server))
		Expect(spec.Prefixes).To(ConsistOf(HaveField("Prefix", awkward[0]), HaveField("Prefix", awkward[1]), HaveField("Prefix", awkward[2])))
	})

	It("describes the connection, to an empty Sentinel group too", func() {
		group := fixture.StartSentinel(GinkgoTB(), fixture.RedisConfig{Password: "s3cret"}, fixture.RedisConfig{})
		GinkgoT().Setenv("REDISCLI_AUTH", "s3cret")
		spec, file := suggest("--name", "shop", "--redis", group.Sentinel.URL()+"/2?master_name=main&timeout=1m")
		Expect(spec.Redis).To(Equal(v1alpha1.Redis{
			Addresses: []string{group.Sentinel.Addr}, Database: 2, Timeout: v1alpha1.Duration(time.Minute), Sentinel: &v1alpha1.Sentinel{MasterName: "main"},
			SecretRef: &v1alpha1.CredentialsRef{Name: "shop-auth", PasswordKey: "password"},
		}))
		Expect(cacheguard("scan", "-f", file).Status).To(BeZero())
	})

	It("prints no manifest when it could not scan, or for a name that Kubernetes refuses", func() {
		down := fixture.Loopback(fixture.FreePort(GinkgoTB()))
		Expect(cacheguard("suggest", "--redis", down)).To(And(failWith(2, "connection refused"), HaveField("Stdout", "")))
		Expect(cacheguard("suggest", "--redis", down, "--name", "My Shop")).To(failWith(2, "metadata.name"))
	})
})
