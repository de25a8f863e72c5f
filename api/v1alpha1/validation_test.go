package v1alpha1_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/test/fixture"
)

// A rule is a place in the spec, with values that it admits and refuses.
type rule struct {
	field, template, message string
	good, bad                []string
}

func prefix(fields string) string { return `prefixes: [{prefix: "p:", ` + fields + `}]` }
func redis(fields string) string  { return `redis: {addresses: ["redis:6379"], ` + fields + `}` }
func limit(fields string) string  { return `rateLimits: [{name: ip, requests: 1, ` + fields + `}]` }
func values(list string) []string { return strings.Split(list, " | ") }

var rules = []rule{
	{"ttl.jitter", prefix("ttl: {base: 1m, jitter: %s}"), "must be a duration in d, h, m, s or ms, such as 30s",
		values("0s | 10m | 1h30m | 1.5h | 99999h | 0d | 30d | 1.5d | 1d12h | 4166d15h59m"),
		values(`1w | 1D | 5 min | 12h1d | 1d1d | d | -1d | 4166d16h | 9999999h | -5m | 10MB | "1e1.5" | "300" | "" | 5M | 30m1h | 1us | 99999h60m`)},
	{"scan.interval", "scan: {interval: %s}", "must be a duration in d, h, m, s or ms", values("5m"), values(`1w | 9999999h | 99999d | -5m | "300"`)},
	{"ttl.base", prefix("ttl: {base: %s, max: 1h}"), "must be a duration in d, h, m, s or ms", values("300s"), values("1w | 1.d")},
	{"ttl.max", prefix("ttl: {base: 1m, jitter: 1s, max: %s}"), "must be a duration in d, h, m, s or ms", values("3600s"), values("1w")},
	{"ttl.jitter", prefix("ttl: {base: 1m, jitter: %s, max: 1h}"), "must be a duration in d, h, m, s or ms", values("60s"), values("1w")},
	{"bigKey.maxSize", prefix("bigKey: {maxSize: %s}"), "must be a size in bytes, such as 512, 10Ki",
		values(`1 | "512" | 1048576 | 10M | 1.5Mi | 1023Gi | 2147483647`), values(`10m | 10MB | 10K | 1Ti | 1d | -5 | -5Mi | 3000000000 | 1mi | ""`)},
	{"requests.cpu", "mall: {resources: {requests: {cpu: %s}}}", "must be a number of CPUs", values(`100m | 2 | "0.5"`), values(`"1e1.5" | 1000 | -1 | 1Gi`)},
	{"limits.memory", "mall: {resources: {limits: {memory: %s}}}", "must be a size in bytes", values("256Mi"), values(`"1e1.5" | 256m | 1024Gi`)},
	{"bigKey.maxElements", prefix("bigKey: {maxElements: %s}"), "than or equal to", values("1 | 2147483647"), values("0 | 3000000000")},
	{"prefixes[1]", `prefixes: [{prefix: a}, {prefix: %s}]`, "Duplicate value", values(`ab | ""`), values("a")},
	{"rateLimits[1]", `rateLimits: [{name: a, requests: 1, per: 1s}, {name: %s, requests: 1, per: 1s}]`, "Duplicate value", values("b"), values("a")},
	{"scan.dryrun", "scan: {%s: true}", "unknown field", values("dryRun"), values("dryrun")},

	{"redis.addresses[0]", "redis: {addresses: [%q]}", "must be host:port", values("redis:1 | a.b-c:65535 | [::1]:6379"),
		values("redis | redis://redis:6379 | :pw@redis:6379 | redis:0 | redis:65536 | ::1:6379")},
	{"redis.addressMap", redis(`addressMap: {"a:1": "b:1", %q: "b:2"}`), "must have keys that are host:port", values("10.0.0.7:6379 | [::1]:1"),
		values("10.0.0.7 | a:0 | redis://a:1 | " + strings.Repeat("a", 259) + ":1")},
	{"redis.addressMap", redis(`addressMap: {"a:1": "b:1", %q: "b:2"}`), `and "node-2" is not`, nil, values("node-2")},
	{"redis.addressMap[a:1]", redis(`addressMap: {"a:1": %q}`), "must be host:port", values("localhost:7001"), values("localhost | :7001 | 7001 | ")},
	{"redis.timeout", redis("timeout: %s"), "must be from 100ms to 1m", values("100ms | 1m | 0d30s"), values("99ms | 61s | 0.001d")},
	{"secretRef.name", redis("secretRef: {name: %s}"), "must be an object's name", values("redis-auth.v2"), values("other/auth | Auth")},

	{"bigKey.action", `prefixes: [{prefix: %s, bigKey: {maxSize: 1Mi, action: Unlink}}]`, "an action that changes keys needs a non-empty prefix", values("p"), values(`""`)},
	{"ttl.action", `prefixes: [{prefix: %s, ttl: {base: 1m, action: Repair}}]`, "an action that changes keys needs a non-empty prefix", values("p"), values(`""`)},
	{"bigKey.action", prefix("bigKey: {maxSize: 1Mi, action: %s}"), `supported values: "Report", "Unlink"`, values("Report"), values("Repair | unlink")},
	{"ignore", prefix("ignore: true, %s"), "an ignored prefix is never measured", values("cache: {}"), values("ttl: {} | bigKey: {maxSize: 1}")},
	{"ttl.base", prefix("ttl: {action: Repair, %s: 1m}"), "Repair needs base", values("base"), values("max")},
	{"ttl.base", prefix("ttl: {jitter: 1s, %s: 1m}"), "jitter is added to base", values("base"), values("max")},
	{"ttl.base", prefix("ttl: {base: %s}"), "must be at least 1s", values("1s"), values("0s | 999ms")},
	{"ttl.max", prefix("ttl: {max: %s}"), "must be at least 1s", values("1s"), values("0s")},
	{"ttl.max", prefix("ttl: {%s}"), "must be at least base + jitter",
		values("base: 5m, max: 6m | base: 5m, jitter: 0s, max: 5m | base: 1s, max: 1200ms | base: 5d, max: 144h | base: 23h, jitter: 1h, max: 1d"),
		values("base: 5m, max: 359s | base: 5m, jitter: 2m, max: 6m | base: 1.9s, max: 2s | base: 99999h, max: 1s | base: 1d, max: 2h | base: 5d, max: 5d23h59m | base: 1h, jitter: 1d, max: 24h")},
	{"cache.nullTTL", prefix("cache: {nullTTL: %s}"), "must be from 1s to 24h", values("1s | 24h | 1d"), values("0s | 25h | 1d1ms")},
	{"cache.loadLease", prefix("cache: {loadLease: %s}"), "must be from 100ms to 1m", values("100ms | 1m"), values("99ms | 2m")},
	{"bigKey", prefix("bigKey: {%s}"), "needs at least one of", values("maxHashFields: 1 | maxStringSize: 1"), values("action: Unlink")},
	{"bigKey.maxSize", prefix("bigKey: {maxSize: %s}"), "must be above 0", values("0.5Ki"), values(`0 | "0" | 0Mi`)},
	{"bigKey.maxStringSize", prefix("bigKey: {maxStringSize: %s}"), "must be above 0", values("1"), values("0")},

	{"hotKeys.maxFrequency", "hotKeys: {source: LFU, %s}", "the source LFU needs maxFrequency", values("maxFrequency: 200"), values("window: 1s")},
	{"hotKeys.window", "hotKeys: {window: %s}", "must be from 1s to 1m", values("1s | 1m"), values("999ms | 61s")},
	{"hotKeys.maxBytesPerSecond", "hotKeys: {maxBytesPerSecond: %s}", "must be above 0", values("1"), values("0")},
	{"scan.interval", "scan: {interval: %s}", "must be from 1s to 720h", values("1s | 720h | 30d | 29.5d12h | 0.001d"), values("0s | 0d | 721h | 31d | 30d1ms")},
	{"scan.slowCommand", "scan: {slowCommand: %s}", "must be from 1ms to 1m", values("1ms | 1m"), values("0s | 2m")},

	{"header", limit("per: 1m, %s"), "header goes with by: Header", values("by: Header, header: X-Key | by: Global"), values("by: Header | header: X-Key")},
	{"header", limit("per: 1m, by: Header, header: %q"), "must be a header's name", values("X-Api-Key"), values("X Key | X-Key:")},
	{"name", "rateLimits: [{name: %q, requests: 1, per: 1s}]", "must be letters, digits", values("api-v1.2_b"), values("a:b | {a} | -a")},
	{"paths[0]", limit("per: 1m, paths: [%q]"), "must be a path", values("/ | /api/products"), values("api | /api/*")},
	{"per", limit("per: %s"), "must be from 100ms to 24h", values("100ms | 24h"), values("99ms | 25h")},

	{"trustedProxies[0]", "mall: {trustedProxies: [%q]}", "must be a CIDR", values("10.0.0.0/8 | 10.1.2.3/8 | fd00::/8 | ::/0 | 64:FF9B::1.2.3.4/128"),
		values("10.0.0.1 | 10.0.0.0/33 | 010.0.0.0/8 | 10.0.0.0/08 | ::ffff:10.0.0.0/104 | ::ffff:a00:0/104 | fe80::1%eth0/64 | 00001::/16")},
	{"pool.wait", "mall: {pool: {wait: %s}}", "must be from 1ms to 1m", values("1ms | 1m"), values("0s | 2m")},
}

// offlineRules have values that an API server refuses by their type, length or pattern, before any rule can give words.
var offlineRules = []rule{
	{"ttl.base", prefix("ttl: {base: %s, max: 1h}"), "must be a duration in d, h, m, s or ms", nil, values("300 | 0 | -1 | 1.5 | true | [5m] | " + strings.Repeat("1", 40) + "s")},
	{"bigKey.maxSize", prefix("bigKey: {maxSize: %s}"), "must be a size in bytes", nil, values(`"1e1.5" | 1024Gi | "1.5" | 1.5 | 1 Mi | Mi | 10000000000000000k`)},
	{"bigKey.maxSize", prefix("bigKey: {maxSize: %s}"), "must be above 0", nil, values(`0.0Mi | "00"`)},
	{"redis.addressMap", redis(`addressMap: {"10.0.0.7:6379": %s}`), "must be host:port", nil, values("7001 | [a:1]")},
	{"redis.addressMap", redis(`addressMap: %s`), "must have keys that are host:port", nil, values(`"a:1=b:1" | []`)},
}

func (r rule) with(value string) string { return withSpec(fmt.Sprintf(r.template, value)) }

func (r rule) beRefusal() types.GomegaMatcher {
	return MatchError(SatisfyAll(ContainSubstring(r.field), ContainSubstring(r.message), Not(ContainSubstring("evaluating rule")), Not(ContainSubstring("overload"))))
}

func celMessages(schema apiextensionsv1.JSONSchemaProps) []string {
	var messages []string
	for _, validation := range schema.XValidations {
		messages = append(messages, validation.Message)
	}
	for _, property := range schema.Properties {
		messages = append(messages, celMessages(property)...)
	}
	if schema.Items != nil {
		messages = append(messages, celMessages(*schema.Items.Schema)...)
	}
	if schema.AdditionalProperties != nil {
		messages = append(messages, celMessages(*schema.AdditionalProperties.Schema)...)
	}
	return messages
}

var _ = Describe("The API server, and the offline check with it", func() {
	for _, r := range rules {
		It(fmt.Sprintf("says of a bad %s: %s", r.field, r.message), func() {
			for _, value := range r.good {
				Expect(verdict(r.with(value))).Error().NotTo(HaveOccurred())
			}
			for _, value := range r.bad {
				Expect(verdict(r.with(value))).Error().To(r.beRefusal(), value)
				for name, server := range servers {
					Expect(server.create(r.with(value))).Error().To(r.beRefusal(), "%s, on the %s API server", value, name)
				}
			}
		})
	}

	for _, r := range offlineRules {
		It(fmt.Sprintf("refuses a bad %s, and says offline: %s", r.field, r.message), func() {
			for _, value := range r.bad {
				Expect(verdict(r.with(value))).Error().To(r.beRefusal(), value)
			}
		})
	}

	It("does not quote a key of addressMap that may hold a password", func() {
		text := withSpec(redis(`addressMap: {"redis://u:hunter2@a:1": "b:2"}`))
		silent := MatchError(And(ContainSubstring("must have keys that are host:port"), Not(ContainSubstring("hunter2"))))
		Expect(verdict(text)).Error().To(silent)
		for name, server := range servers {
			Expect(server.create(text)).Error().To(silent, name)
		}
	})

	It("is asked above about every CEL rule", func() {
		messages := celMessages(*definition().Spec.Versions[0].Schema.OpenAPIV3Schema)
		Expect(messages).NotTo(BeEmpty())
		for _, message := range messages {
			Expect(rules).To(ContainElement(Satisfy(func(r rule) bool { return strings.HasPrefix(message, r.message) })), message)
		}
	})

	It("fills in the documented defaults, none of which changes data", func() {
		short, err := verdict(withSpec(prefix("ttl: {}, cache: {}, bigKey: {maxSize: 1Mi}") + ", hotKeys: {}, mall: {}, " + limit("per: 1m")))
		Expect(err).NotTo(HaveOccurred())
		Expect(verdict(withSpec(redis("database: 0, timeout: 3s") + ", " +
			prefix(`ttl: {action: Report}, bigKey: {maxSize: 1Mi, action: Report, maxUnlinkPercent: 1},
				cache: {nullTTL: 30s, loadLease: 3s, localSize: 64Mi, bloom: {capacity: 100000, falsePositivesPerMillion: 10000}}`) + ", " +
			limit("per: 1m, algorithm: SlidingWindow, by: ClientIP") + `,
			hotKeys: {source: Auto, window: 5s, maxRequestsPerSecond: 5000, maxBytesPerSecond: 10Mi},
			scan: {interval: 5m, maxCPUPercent: 10, maxUnlinksPerHour: 100, maxRepairsPerHour: 100000, keyNames: Masked, slowCommand: 50ms},
			mall: {demo: false, pool: {size: 16, wait: 2s}}, suspend: false`))).To(Equal(short))
	})

	It("keeps a guard that the released operator wrote, and updates its status", func(ctx SpecContext) {
		text, err := os.ReadFile(filepath.Join(fixture.Root(GinkgoTB()), "controllers", "testdata", "released-guard.yaml"))
		Expect(err).NotTo(HaveOccurred())
		released := object(string(text))
		for _, server := range servers {
			stored, err := server.guards.Create(ctx, released, metav1.CreateOptions{FieldValidation: "Strict"})
			Expect(err).NotTo(HaveOccurred())
			DeferCleanup(server.guards.Delete, stored.GetName(), metav1.DeleteOptions{})
			stored.Object["status"] = released.Object["status"]
			stored, err = server.guards.UpdateStatus(ctx, stored, metav1.UpdateOptions{FieldValidation: "Strict"})
			Expect(err).NotTo(HaveOccurred())
			Expect(decoded(stored).Status).To(And(Equal(decoded(released).Status), HaveField("LastScan.Duration", Not(BeZero()))))
		}
	})

	It("reads each sample back as kubectl get prints it", func() {
		samples, err := filepath.Glob(filepath.Join(fixture.Root(GinkgoTB()), "config", "samples", "*.yaml"))
		Expect(err).NotTo(HaveOccurred())
		Expect(samples).NotTo(BeEmpty())
		for _, path := range samples {
			sample, err := manifest.Load(path)
			Expect(err).NotTo(HaveOccurred())
			text, err := yaml.Marshal(sample)
			Expect(err).NotTo(HaveOccurred())
			for _, server := range servers {
				stored, err := server.create(string(text))
				Expect(err).NotTo(HaveOccurred())
				printed, err := yaml.Marshal(stored)
				Expect(err).NotTo(HaveOccurred())
				Expect(string(printed)).To(ContainSubstring("managedFields"))
				saved := filepath.Join(GinkgoT().TempDir(), "saved.yaml")
				Expect(os.WriteFile(saved, printed, 0o600)).To(Succeed())
				Expect(manifest.Load(saved)).To(HaveField("Spec", sample.Spec))
			}
		}
	})
})
