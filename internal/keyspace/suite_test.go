package keyspace_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
	"cacheguard.dev/cacheguard/test/fixture"
)

func TestKeyspace(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "Keyspace")
}

var ctx = context.Background()

const (
	unlinkBig = `prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}]`
	repairTTL = `prefixes: [{prefix: "c:", ttl: {base: 10m, jitter: 2m, max: 1h, action: Repair, maxCutPercent: 100}}]`
)

// policy returns the defaulted, unpaced spec with these fields, each a line of YAML.
func policy(fields ...string) v1alpha1.CacheGuardSpec {
	GinkgoHelper()
	guard, err := manifest.Read(strings.NewReader(`{apiVersion: cacheguard.dev/v1alpha1, kind: CacheGuard, metadata: {name: test},
spec: {` + strings.Join(append(fields, `redis: {addresses: ["redis:6379"]}`), ",\n") + `}}`))
	Expect(err).NotTo(HaveOccurred())
	guard.Spec.Scan.MaxCPUPercent = 100
	return guard.Spec
}

func start(flavor fixture.Flavor, args ...string) *fixture.Redis {
	return fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: flavor, Args: args})
}

func at(addresses ...string) redisconn.Settings {
	return redisconn.Settings{Addresses: addresses, Timeout: fixture.Patience}
}

// as makes an ACL user with these rules on each server, and returns the settings to connect as it.
func as(rules string, servers ...*fixture.Redis) redisconn.Settings {
	GinkgoHelper()
	for _, r := range servers {
		Expect(r.Client.ACLSetUser(ctx, "guard", strings.Fields("reset on >secret "+rules)...).Err()).To(Succeed())
	}
	settings := at(servers[0].Addr)
	settings.Username, settings.Password = "guard", "secret"
	return settings
}

// tryScan runs a full scan, which may fail.
func tryScan(ctx context.Context, settings redisconn.Settings, spec v1alpha1.CacheGuardSpec, options keyspace.Options) (*report.Result, error) {
	return keyspace.Scan(ctx, source.Walk(settings), scanpolicy.Of(spec), options)
}

// scanWith runs a scan that must finish.
func scanWith(settings redisconn.Settings, spec v1alpha1.CacheGuardSpec, options keyspace.Options) *report.Result {
	GinkgoHelper()
	result, err := tryScan(ctx, settings, spec, options)
	Expect(err).NotTo(HaveOccurred())
	Expect(result.Complete).To(BeTrue())
	return result
}

func scan(r *fixture.Redis, fields ...string) *report.Result {
	GinkgoHelper()
	return scanWith(at(r.Addr), policy(fields...), keyspace.Options{})
}

func do(r *fixture.Redis, args ...any) any {
	GinkgoHelper()
	reply, err := r.Client.Do(ctx, args...).Result()
	Expect(err).NotTo(HaveOccurred())
	return reply
}

// repeat runs the arguments of a Lua redis.call for each i from 1 to n.
func repeat(r *fixture.Redis, n int, call string) {
	GinkgoHelper()
	do(r, "EVAL", fmt.Sprintf("for i = 1, %d do redis.call(%s) end return 1", n, call), 0)
}

// hash writes a hash with that many fields.
func hash(client redis.Scripter, key string, fields int) {
	GinkgoHelper()
	Expect(client.Eval(ctx, `for from = 1, ARGV[1], 500 do
  local args = {}
  for i = from, math.min(from + 499, ARGV[1]) do args[#args + 1] = i; args[#args + 1] = 'v' end
  redis.call('HSET', KEYS[1], unpack(args))
end return 1`, []string{key}, fields).Err()).To(Succeed())
}

// populate writes n short strings, named prefix:0 and so on. The server must come from startDebug.
func populate(r *fixture.Redis, n int, prefix string) { do(r, "DEBUG", "POPULATE", n, prefix) }

func startDebug() *fixture.Redis { return start(fixture.Redis8, "--enable-debug-command", "yes") }

func exists(r *fixture.Redis, key string) bool { return do(r, "EXISTS", key) == int64(1) }

// calls returns how often a server has run a command.
func calls(r *fixture.Redis, command string) (n int) {
	stats := facts.ParseInfo(r.Client.Info(ctx, "commandstats").Val())["cmdstat_"+command]
	_, _ = fmt.Sscanf(stats, "calls=%d", &n) // A command that never ran is not listed.
	return n
}

// outcomes returns the outcome for each listed key of one kind of finding.
func outcomes(result *report.Result, kind v1alpha1.FindingKind) map[string]v1alpha1.Outcome {
	found := map[string]v1alpha1.Outcome{}
	for _, finding := range findings(result, kind) {
		found[finding.Key] = finding.Outcome
	}
	return found
}

type byKey = map[string]v1alpha1.Outcome

func findings(result *report.Result, kind v1alpha1.FindingKind) (found []v1alpha1.Finding) {
	for _, finding := range result.Findings {
		if finding.Kind == kind {
			found = append(found, finding)
		}
	}
	return found
}

func checkNamed(result *report.Result, name string) v1alpha1.Check {
	for _, c := range result.Checks {
		if c.Name == name {
			return c
		}
	}
	return v1alpha1.Check{}
}

func beUnknown(cause string) OmegaMatcher {
	return And(HaveField("Result", v1alpha1.CheckUnknown), saying(cause))
}

func saying(text string) OmegaMatcher { return HaveField("Message", ContainSubstring(text)) }

func reason(result *report.Result) string { return report.Judge(result.Report).Reason }

func toJSON(value any) string {
	GinkgoHelper()
	encoded, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	return string(encoded)
}

// midWalk returns options that call act once, when the walk has judged its first page.
func midWalk(act func()) keyspace.Options {
	acted := false
	return keyspace.Options{OnProgress: func(p progress.Progress) {
		defer GinkgoRecover()
		if p.Phase == progress.Walking && p.Done > 0 && !acted {
			acted = true
			act()
		}
	}}
}

func everyFlavor() (entries []TableEntry) {
	for _, flavor := range fixture.Flavors {
		entries = append(entries, Entry("on "+string(flavor), flavor))
	}
	return entries
}
