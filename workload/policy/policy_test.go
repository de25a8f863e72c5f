package policy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/policy"
)

func TestPolicy(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "policy")
}

const head = `apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata: {name: shop}
spec:
  redis: {addresses: ["redis:6379"]}
`

func allowing(requests int) string {
	return head + fmt.Sprintf("  rateLimits: [{name: ip, requests: %d, per: 1m}]\n", requests)
}

var _ = Describe("A policy", func() {
	const full = head + `
  prefixes:
    - {prefix: "", ttl: {base: 1h}}
    - prefix: "product:"
      ttl: {base: 10m, jitter: 30s}
      cache: {nullTTL: 5s, loadLease: 1s, localSize: 1Mi, bloom: {capacity: 500, falsePositivesPerMillion: 100}}
    - {prefix: "product:plain:", ttl: {base: 1m, jitter: 0s}, cache: {localSize: 0}}
    - {prefix: "product:big:", bigKey: {maxElements: 10}, ttl: {max: 1h}}
  rateLimits:
    - {name: ip, paths: [/api], requests: 60, per: 1m, algorithm: FixedWindow}
    - {name: all, requests: 5, per: 100ms, by: Global}
    - {name: key, requests: 7, per: 24h, by: Header, header: X-Api-Key}
  mall: {trustedProxies: [10.0.0.0/8], pool: {size: 4}}
`
	var p *policy.Policy
	BeforeEach(func() {
		var err error
		p, err = policy.Read(strings.NewReader(full))
		Expect(err).NotTo(HaveOccurred())
	})

	It("gives a cache and its filter the options of the longest prefix alone", func() {
		Expect(p.Cache("product:")).To(Equal(cache.Options{TTL: 10 * time.Minute, Jitter: 30 * time.Second, NullTTL: 5 * time.Second, LoadLease: time.Second, LocalSize: 1 << 20}))
		Expect(p.Bloom("product:eu:")).To(Equal(bloom.Options{Capacity: 500, FalsePositivesPerMillion: 100}))
		Expect(p.Cache("user:")).To(Equal(cache.Options{TTL: time.Hour, Jitter: 12 * time.Minute}))
		Expect(p.Cache("product:big:")).To(BeZero())
		Expect(p.Bloom("product:big:")).To(BeZero())
	})

	It("reads a zero jitter or local size as off", func() {
		Expect(p.Cache("product:plain:")).To(Equal(cache.Options{TTL: time.Minute, Jitter: cache.Off, NullTTL: 30 * time.Second, LoadLease: 3 * time.Second, LocalSize: cache.Off}))
	})

	It("gives a limiter options that it accepts", func() {
		Expect(p.Limit()).To(Equal(limit.Options{
			TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")},
			Rules: []limit.Rule{
				{Name: "ip", Paths: []string{"/api"}, Requests: 60, Per: time.Minute, Algorithm: limit.FixedWindow},
				{Name: "all", Requests: 5, Per: 100 * time.Millisecond, By: limit.ByGlobal},
				{Name: "key", Requests: 7, Per: 24 * time.Hour, By: limit.ByHeader, Header: "X-Api-Key"},
			},
		}))
		Expect(limit.New(nil, p.Limit())).NotTo(BeNil())
	})

	DescribeTable("has the operator's hash, from the whole manifest and from the workload's part", func(text string) {
		guard, err := manifest.Read(strings.NewReader(text))
		Expect(err).NotTo(HaveOccurred())
		hash := guard.Spec.WorkloadHash()
		guard.Spec = guard.Spec.WorkloadSpec()
		part, err := json.Marshal(guard)
		Expect(err).NotTo(HaveOccurred())
		Expect(policy.Read(strings.NewReader(text))).To(HaveField("Hash", hash))
		Expect(policy.Read(strings.NewReader(string(part)))).To(HaveField("Hash", hash))
	}, Entry("with everything set", full), Entry("with nothing set", head), Entry("with an empty mall", head+"  mall: {}\n"))

	It("has defaults and no limits when there is no file", func(ctx SpecContext) {
		w, err := policy.Watch(ctx, "", policy.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(w.Current().Cache("product:")).To(BeZero())
		Expect(w.Current().Limit()).To(BeZero())
		Expect(w.Current().Spec.Mall.Pool).To(Equal(v1alpha1.Pool{Size: 16, Wait: v1alpha1.Duration(2 * time.Second)}))
	})
})

var _ = Describe("A watcher", func() {
	var dir, path string
	var w *policy.Watcher
	var registry *prometheus.Registry
	var applied *atomic.Int64

	write := func(name, text string) {
		GinkgoHelper()
		Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)).To(Succeed())
	}
	rename := func(from, to string) error { return os.Rename(filepath.Join(dir, from), filepath.Join(dir, to)) }
	requests := func() int { return w.Current().Limit().Rules[0].Requests }
	refusal := func() string { return w.Status().Error }

	// The file is laid out as the kubelet mounts a ConfigMap.
	BeforeEach(func() {
		dir, registry, applied = GinkgoT().TempDir(), prometheus.NewRegistry(), &atomic.Int64{}
		path = filepath.Join(dir, "guard.yaml")
		write("..v1/guard.yaml", allowing(1))
		Expect(errors.Join(os.Symlink("..v1", filepath.Join(dir, "..data")), os.Symlink("..data/guard.yaml", path))).To(Succeed())
		ctx, cancel := context.WithCancel(context.Background())
		DeferCleanup(cancel)
		var err error
		w, err = policy.Watch(ctx, path, policy.Options{Interval: 10 * time.Millisecond, Registerer: registry, Logger: slog.New(slog.DiscardHandler)})
		Expect(err).NotTo(HaveOccurred())
		applied := applied
		Expect(w.OnChange(func(p *policy.Policy) error { applied.Store(int64(p.Limit().Rules[0].Requests)); return nil })).To(Succeed())
		Expect(applied.Load()).To(BeEquivalentTo(1))
	})

	DescribeTable("follows one change after another", func(save func(text string, n int)) {
		for n := 2; n <= 4; n++ {
			before := w.Status().Hash
			save(allowing(n), n)
			Eventually(requests).Should(Equal(n))
			Expect(applied.Load()).To(BeEquivalentTo(n))
			Expect(w.Status()).To(Equal(policy.Status{Hash: w.Current().Hash}))
			Expect(w.Status().Hash).NotTo(Equal(before))
		}
	},
		Entry("by a ConfigMap's swap of symlinks", func(text string, n int) {
			write(fmt.Sprintf("..v%d/guard.yaml", n), text)
			Expect(errors.Join(os.Symlink(fmt.Sprint("..v", n), filepath.Join(dir, "..new")), rename("..new", "..data"),
				os.RemoveAll(filepath.Join(dir, fmt.Sprint("..v", n-1))))).To(Succeed())
		}),
		Entry("by a write in place that keeps the size and the time", func(text string, _ int) {
			write("guard.yaml", text)
			Expect(os.Chtimes(path, time.Unix(1, 0), time.Unix(1, 0))).To(Succeed())
		}),
		Entry("by a rename over the file", func(text string, _ int) {
			write("guard.tmp", text)
			Expect(rename("guard.tmp", "guard.yaml")).To(Succeed())
		}),
		Entry("by moving the file away and writing a new one", func(text string, _ int) {
			Expect(rename("guard.yaml", "guard.yaml~")).To(Succeed())
			write("guard.yaml", text)
		}),
	)

	DescribeTable("keeps the last good policy, says why, and recovers", func(spoil func(), cause string) {
		hash := w.Status().Hash
		spoil()
		Eventually(refusal).Should(ContainSubstring(cause))
		response := httptest.NewRecorder()
		w.ServeHTTP(response, nil)
		var served map[string]string
		Expect(json.Unmarshal(response.Body.Bytes(), &served)).To(Succeed())
		Expect(served).To(Equal(map[string]string{"hash": hash, "error": refusal()}))
		Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_policy_refused")).To(Equal(1.0))
		Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_policy_info", hash)).To(Equal(1.0))
		Expect([]int{requests(), int(applied.Load())}).To(HaveEach(1))
		Expect(policy.Watch(context.Background(), path, policy.Options{})).Error().To(MatchError(And(ContainSubstring(path), ContainSubstring(cause))))

		write("guard.yaml", allowing(1))
		Eventually(w.Status).Should(Equal(policy.Status{Hash: hash}))
	},
		Entry("when a value is out of range", func() { write("guard.yaml", allowing(0)) }, "requests"),
		Entry("when a field is misspelt", func() { write("guard.yaml", head+"  ratelimits: []\n") }, "ratelimits"),
		Entry("when the file is empty", func() { write("guard.yaml", "") }, "CacheGuard"),
		Entry("when the file is too large", func() { write("guard.yaml", allowing(2)+strings.Repeat("#", manifest.MaxBytes)) }, "larger than"),
		Entry("when the file is gone", func() { Expect(os.Remove(path)).To(Succeed()) }, "no such file"),
	)

	It("undoes a change that one part of the workload refuses", func() {
		Expect(w.OnChange(func(p *policy.Policy) error {
			if p.Limit().Rules[0].Requests == 2 {
				return errors.New("not two")
			}
			return nil
		})).To(Succeed())
		write("guard.yaml", allowing(2))
		Eventually(refusal).Should(Equal("not two"))
		Expect([]int{requests(), int(applied.Load())}).To(HaveEach(1))
	})
})
