package check_test

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

func TestCheck(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Checks")
}

var (
	noon       = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errRefused = errors.New("refused")
)

// judged is what the checks made of some keys.
type judged struct {
	// findings are such as "BigKey: 101 elements, limit 100", from batches and sections alike.
	findings  []string
	sections  map[string]check.Section
	proposals []*finding.Proposal
}

// configOf returns the checks' input for a spec's fields, in YAML, and one database.
func configOf(fields string, db *facts.Database) *check.Config {
	GinkgoHelper()
	guard, err := manifest.Read(strings.NewReader(`{apiVersion: cacheguard.dev/v1alpha1, kind: CacheGuard, metadata: {name: test},
spec: {redis: {addresses: ["redis:6379"]}, ` + fields + `}}`))
	Expect(err).NotTo(HaveOccurred())
	db.Shard = cmp.Or(db.Shard, &facts.Shard{})
	return &check.Config{Policy: scanpolicy.Of(guard.Spec), Started: noon, Scope: &facts.Scope{Shards: []*facts.Shard{db.Shard}, Databases: []*facts.Database{db}}}
}

// judge runs every check on keys, which are named k:1 unless they have a name. Advice is left in its sections.
func judge(config *check.Config, keys ...facts.Key) judged {
	for i := range keys {
		keys[i].Name = cmp.Or(keys[i].Name, "k:1")
		keys[i].Database, keys[i].Rule = config.Scope.Databases[0], config.Rules.Match(keys[i].Name)
	}
	j := judged{sections: map[string]check.Section{}}
	for _, c := range check.Start(config) {
		found := c.Judge(keys, nil)
		j.proposals = append(j.proposals, c.Proposals()...)
		section := c.Section(true)
		j.sections[section.Name] = section
		for _, f := range append(found, section.Findings...) {
			j.findings = append(j.findings, fmt.Sprintf("%s: %s", f.Kind.Name, f.Describe(f.Key)))
		}
		for _, e := range section.Entries {
			if !e.Kind.IsAdvice() {
				j.findings = append(j.findings, fmt.Sprintf("%s: %s", e.Kind, e.Message))
			}
		}
	}
	return j
}

// expect asserts on the only finding, and on what the named check left unchecked. "" is none.
func (j judged) expect(name, found, unchecked string) {
	GinkgoHelper()
	Expect(j.sections).To(HaveKey(name))
	Expect(strings.Join(j.findings, "\n")).To(Equal(found))
	if unchecked == "" {
		Expect(j.sections[name].Unchecked).To(BeEmpty())
	} else {
		Expect(j.sections[name].Unchecked).To(ContainSubstring(unchecked))
	}
}

func withTTL(ttl time.Duration) facts.Key { return facts.Key{TTL: ttl, ReadAt: noon} }

var _ = DescribeTable("The size of a key", func(limits string, key facts.Key, found, unchecked string) {
	judge(configOf(`prefixes: [{prefix: "k:", bigKey: {`+limits+`}}]`, &facts.Database{}), key).expect(v1alpha1.CheckBigKeys, found, unchecked)
},
	Entry("at the limit", "maxElements: 100", facts.Key{Type: facts.List, Length: 100}, "", ""),
	Entry("one element above it", "maxElements: 100", facts.Key{Type: facts.List, Length: 101}, "BigKey: 101 elements, limit 100", ""),
	Entry("a hash with a limit of its own", "maxElements: 100, maxHashFields: 200", facts.Key{Type: facts.Hash, Length: 150}, "", ""),
	Entry("a long string", "maxStringSize: 1Ki", facts.Key{Type: facts.String, Length: 1025}, "BigKey: 1025 bytes long, limit 1Ki", ""),
	Entry("exact memory", "maxSize: 1Ki", facts.Key{Type: facts.Set, Length: 5, Bytes: 1025}, "BigKey: 1025 bytes of memory, limit 1Ki", ""),
	Entry("an estimate that proves too little", "maxSize: 1Mi", facts.Key{Type: facts.List, Length: 500_000, Samples: 50_000, Bytes: 5 << 20}, "", "only estimates"),
	Entry("an estimate whose samples alone are too large", "maxSize: 1Mi", facts.Key{Type: facts.List, Length: 100_000, Samples: 50_000, Bytes: 4 << 20},
		"BigKey: at least 2097152 bytes of memory, limit 1Mi", ""),
	Entry("memory from an unknown engine", "maxSize: 1Ki", facts.Key{Type: facts.Set, Length: 5, Bytes: 1 << 30, Untrusted: true}, "", "prove nothing"),
	Entry("a module's type", "maxElements: 100", facts.Key{Type: "ReJSON-RL", Bytes: 1 << 20}, "", "cannot be counted"),
	Entry("a length that was refused", "maxElements: 100", facts.Key{Type: facts.List, LengthErr: errRefused}, "", `under "k:", refused`))

var _ = DescribeTable("The TTL of a key", func(key facts.Key, found, unchecked string) {
	judge(configOf(`prefixes: [{prefix: "k:", ttl: {max: 1h}}]`, &facts.Database{}), key).expect(v1alpha1.CheckTTLs, found, unchecked)
},
	Entry("at the limit", withTTL(time.Hour), "", ""),
	Entry("just above it", withTTL(time.Hour+time.Millisecond), "LongTTL: TTL 1h0m1s, limit 1h", ""),
	Entry("none", withTTL(facts.NoTTL), "MissingTTL: no TTL", ""),
	Entry("none, under no prefix", facts.Key{Name: "other", TTL: facts.NoTTL, ReadAt: noon}, "", ""),
	Entry("none, but on every field", facts.Key{TTL: facts.NoTTL, ReadAt: noon, FieldsWithTTL: true, LongestFieldTTL: time.Minute}, "", ""),
	Entry("none, but on some fields", facts.Key{TTL: facts.NoTTL, ReadAt: noon, FieldsWithTTL: true, FieldsWithoutTTL: true}, "MissingTTL: no TTL", ""),
	Entry("none, and its fields' were refused", facts.Key{TTL: facts.NoTTL, ReadAt: noon, TTLErr: errRefused}, "", "refused"),
	Entry("refused", facts.Key{TTLErr: errRefused}, "", "refused"))

var _ = DescribeTable("Keys that expire", func(keys int, apart time.Duration, found string) {
	var batch []facts.Key
	for i := range keys {
		batch = append(batch, withTTL(time.Minute+time.Duration(i)*apart))
	}
	judge(configOf(`prefixes: [{prefix: "k:", ttl: {max: 1h}}]`, &facts.Database{}), batch...).expect(v1alpha1.CheckTTLs, found, "")
},
	Entry("together", 1000, time.Duration(0), "ExpiryCliff: 1000 keys expire within 1s at 2030-01-01T12:01:00Z"),
	Entry("together, but one too few", 999, time.Duration(0), ""),
	Entry("as fast, but for a whole minute", 60_000, time.Millisecond, ""))

var _ = DescribeTable("Traffic", func(traffic facts.Traffic, key facts.Key, found, unchecked string) {
	config := configOf(`hotKeys: {}, prefixes: [{prefix: "ignored:", ignore: true}]`, &facts.Database{Traffic: traffic})
	judge(config, key).expect(v1alpha1.CheckHotKeys, found, unchecked)
},
	Entry("in a sample", facts.Traffic{Hot: []facts.HotKey{{Name: "a", Message: "busy"}}}, facts.Key{}, "HotKey: busy", ""),
	Entry("on an ignored key", facts.Traffic{Hot: []facts.HotKey{{Name: "ignored:a", Message: "busy"}}}, facts.Key{}, "", ""),
	Entry("that could not be sampled", facts.Traffic{Err: errRefused}, facts.Key{}, "", "refused"),
	Entry("at the LFU limit", facts.Traffic{MaxFrequency: 50}, facts.Key{Frequency: 50}, "", ""),
	Entry("above it", facts.Traffic{MaxFrequency: 50}, facts.Key{Frequency: 51}, "HotKey: LFU counter 51, limit 50", ""),
	Entry("with no LFU counter", facts.Traffic{MaxFrequency: 50}, facts.Key{FrequencyErr: errRefused}, "", "OBJECT FREQ"))

var _ = DescribeTable("A server with 1000 bytes of maxmemory, and one key of 200 bytes with a TTL", func(used int, policy string, change int64, found string) {
	shard := &facts.Shard{EvictableChange: change, Info: facts.ParseInfo(fmt.Sprintf("maxmemory:1000\nused_memory:%d\nmaxmemory_policy:%s\ndb0:keys=2,expires=1", used, policy))}
	j := judge(configOf(`prefixes: []`, &facts.Database{Shard: shard}), facts.Key{Bytes: 200, TTL: time.Hour, ReadAt: noon})
	j.expect(v1alpha1.CheckMemory, found, "")
},
	Entry("below 90%", 899, "noeviction", int64(0), ""),
	Entry("at 90%", 900, "noeviction", int64(0), "MemoryFull: memory is 90% full (900 B of 1000 B) and noeviction evicts nothing, so writes will soon fail"),
	Entry("a full cache", 1000, "allkeys-lru", int64(0), ""),
	Entry("with enough to evict", 1000, "volatile-lru", int64(0), ""),
	Entry("after the scan has unlinked most of that", 1000, "volatile-lru", int64(-150),
		"MemoryFull: memory is 100% full (1000 B of 1000 B) and volatile-lru evicts only keys with a TTL, and those take 50 B, so writes will soon fail"))

var _ = It("Slow commands are one finding for each command and key, the slowest first", func() {
	run := func(key string, took time.Duration) facts.SlowCommand {
		return facts.SlowCommand{Time: noon, Duration: took, Command: "SORT", Key: key}
	}
	shard := &facts.Shard{SlowLog: facts.SlowLog{Entries: []facts.SlowCommand{run("a", time.Second), run("b", 2*time.Second), run("a", 3*time.Second)}}}
	Expect(judge(configOf(`scan: {slowCommand: 10ms}`, &facts.Database{Shard: shard})).sections[v1alpha1.CheckSlowCommands].Entries).To(HaveExactElements(
		And(HaveField("Key", "a"), HaveField("Message", "SORT took 3s, limit 10ms (the slowest of 2)")),
		And(HaveField("Key", "b"), HaveField("Message", "SORT took 2s, limit 10ms"))))
})

var _ = Describe("A proposal's limit", func() {
	const changing = `prefixes: [{prefix: "k:", bigKey: {maxElements: 100, action: Unlink}, ttl: {base: 1m, max: 1h, action: Repair}}]`

	It("has the ID under which ledgers count its offenders", func() {
		id := func(text string) string {
			sum := sha256.Sum256([]byte(text))
			return hex.EncodeToString(sum[:4])
		}
		Expect(judge(configOf(changing, &facts.Database{Index: 3})).proposals).To(HaveExactElements(
			HaveField("Limits", ConsistOf(HaveField("ID", id(`3 "k:" 0 0 0 100`)))),
			HaveField("Limits", ConsistOf(HaveField("ID", id(`3 "k:" 3600000000000`))))))
	})

	DescribeTable("takes what a partial scan left out from the baseline", func(keysNow, judged int64) {
		config := configOf(changing, &facts.Database{Keys: keysNow})
		config.Scope.Partial, config.Scope.Types = true, []string{facts.List}
		config.Baseline = &facts.Baseline{Keys: 5000, Judged: []int64{4000, 1000}, BigKeys: map[facts.Class]int64{
			{Rule: 1, Type: facts.List}: 7, {Rule: 1, Type: facts.Set}: 3, {Rule: 0, Type: facts.Set}: 50,
		}}
		Expect(judge(config, facts.Key{Type: facts.List, Length: 101}).proposals).To(ConsistOf(
			HaveField("Limits", ConsistOf(And(HaveField("Judged", judged), HaveField("UnseenOffenders", int64(3)))))))
	},
		Entry("whole, if the database has grown", int64(6000), int64(1000)),
		Entry("less the keys that it has lost", int64(4600), int64(600)),
		Entry("not at all after a flush", int64(1), int64(1)))
})
