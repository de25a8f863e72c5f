package executor_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/executor"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

func TestExecutor(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Executor")
}

var (
	noon       = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	errRefused = errors.New("refused")
)

// dryRun is a scan that needs no Redis: its keys are given, and nothing is sent.
type dryRun struct {
	config executor.Config
	db     *facts.Database
	keys   []facts.Key
	// alter, if set, makes each finding that of a careless check.
	alter func(*finding.Finding)
}

func (d *dryRun) altered(found []finding.Finding) []finding.Finding {
	for i := 0; d.alter != nil && i < len(found); i++ {
		d.alter(&found[i])
	}
	return found
}

// newDryRun takes a spec's prefixes and its other scan settings, in YAML.
func newDryRun(prefixes, scan string) *dryRun {
	GinkgoHelper()
	guard, err := manifest.Read(strings.NewReader(`{apiVersion: cacheguard.dev/v1alpha1, kind: CacheGuard, metadata: {name: test},
spec: {redis: {addresses: ["redis:6379"]}, prefixes: [` + prefixes + `], scan: {dryRun: true, ` + scan + `}}}`))
	Expect(err).NotTo(HaveOccurred())
	d := &dryRun{db: &facts.Database{Shard: &facts.Shard{}, Traffic: facts.Traffic{MaxFrequency: 50}}}
	d.config = executor.Config{
		Policy: scanpolicy.Of(guard.Spec), Scope: &facts.Scope{Databases: []*facts.Database{d.db}},
		Clock: clocktesting.NewFakePassiveClock(noon), Progress: &progress.Tracker{},
		Node: func(*facts.Database) *server.Node { return nil },
		Reread: func(ctx context.Context, pass *finding.SecondPass, visit executor.Visit) error {
			return visit(ctx, d.altered(pass.Judge(d.keys, nil)))
		},
	}
	return d
}

// add adds lists of a length and a TTL, named by a prefix and a number, and returns the last.
func (d *dryRun) add(keys int, prefix string, length int64, ttl time.Duration) *facts.Key {
	for range keys {
		name := fmt.Sprint(prefix, len(d.keys))
		d.keys = append(d.keys, facts.Key{
			Name: name, Database: d.db, Rule: d.config.Rules.Match(name), Type: facts.List, Length: length, TTL: ttl, ReadAt: noon,
			MeasuredForChange: true, LibraryChecked: true,
		})
	}
	return &d.keys[len(d.keys)-1]
}

func (d *dryRun) checks() []check.Check {
	return check.Start(&check.Config{Policy: d.config.Policy, Scope: d.config.Scope, Started: noon})
}

func (d *dryRun) run() *executor.Record {
	GinkgoHelper()
	var found []finding.Finding
	var proposals []*finding.Proposal
	for _, c := range d.checks() {
		found = c.Judge(d.keys, found)
		proposals = append(proposals, c.Proposals()...)
	}
	e := executor.New(d.config)
	e.Receive(d.altered(found))
	Expect(e.Run(context.Background(), proposals)).To(Succeed())
	return e.Record()
}

// offendedBefore stores that a scan changed keys for the first limit, some time ago.
func (d *dryRun) offendedBefore(keys int64, ago time.Duration) {
	for _, c := range d.checks() {
		for _, proposal := range c.Proposals() {
			d.config.Ledger = d.config.Ledger.WithOffenders(noon.Add(-ago), v1alpha1.OffenderEntry{Rule: proposal.Limits[0].ID, Keys: keys})
		}
	}
}

func listed(record *executor.Record) (entries []*finding.Entry) {
	for _, list := range record.Lists {
		entries = append(entries, finding.Worst(list.Kind, []*finding.List{list})...)
	}
	return entries
}

func reasons(record *executor.Record) (all []string) {
	for _, obstacle := range record.Obstacles {
		all = append(all, obstacle.Reason)
	}
	return all
}

// changes counts what any action would do under the rule at an index.
func changes(record *executor.Record, rule int) int64 {
	return record.Changes[rule].WouldUnlink + record.Changes[rule].WouldRepair
}

// Under either rule, a list of 101 elements with a TTL of two hours is an offender.
const (
	unlinking = `{prefix: "%s", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: %d}}`
	repairing = `{prefix: "%s", ttl: {base: 10m, jitter: 5m, max: 1h, action: Repair, maxCutPercent: %d}}`
)

var _ = DescribeTableSubtree("Every action", func(rule, blocked, budget string) {
	offenders := func(d *dryRun, keys int, prefix string) *facts.Key { return d.add(keys, prefix, 101, 2*time.Hour) }

	DescribeTable("leaves a key", func(protect func(*dryRun, *facts.Key), outcome v1alpha1.Outcome, why string, obstacles []string) {
		d := newDryRun(fmt.Sprintf(rule, "k:", 100), "")
		offenders(d, 1, "k:")
		Expect(changes(d.run(), 1)).To(BeEquivalentTo(1))
		protect(d, &d.keys[0])
		record := d.run()
		Expect(changes(record, 1)).To(BeZero())
		Expect(listed(record)).To(ConsistOf(And(HaveField("Outcome", outcome), HaveField("Message", ContainSubstring(why)))))
		Expect(reasons(record)).To(Equal(obstacles))
	},
		Entry("on a replica", func(d *dryRun, _ *facts.Key) { d.db.Replica = true }, v1alpha1.OutcomeReported, "replica", []string{v1alpha1.ReasonReadOnlyReplica}),
		Entry("that came from no server", func(d *dryRun, _ *facts.Key) { d.config.Node = nil }, v1alpha1.OutcomeReported, "not read from a server", nil),
		Entry("of another guard", func(d *dryRun, _ *facts.Key) { d.config.Foreign = []match.ForeignPrefix{{Guard: "b", Prefix: "k"}} },
			v1alpha1.OutcomeSpared, "the guard b", []string{v1alpha1.ReasonPrefixConflict}),
		Entry("that is a queue", func(_ *dryRun, k *facts.Key) { k.Library = &facts.Library{Live: true} },
			v1alpha1.OutcomeSpared, "allowLiveState", nil),
		Entry("that nobody tried to recognise", func(_ *dryRun, k *facts.Key) { k.LibraryChecked = false }, v1alpha1.OutcomeSpared, "did not look", nil),
		Entry("that was not measured for it", func(_ *dryRun, k *facts.Key) { k.MeasuredForChange = false }, v1alpha1.OutcomeSpared, "did not look", nil),
		Entry("whose check names no limit", func(d *dryRun, _ *facts.Key) { d.alter = func(f *finding.Finding) { f.Limit = nil } },
			v1alpha1.OutcomeReported, "no limit", nil),
		Entry("whose rule allows only another action", func(d *dryRun, _ *facts.Key) {
			d.alter = func(f *finding.Finding) {
				key := *f.Key
				key.Rule = new(*key.Rule)
				key.Rule.Limits.Action = v1alpha1.ActionUnlink
				key.Rule.TTL = &v1alpha1.TTL{Base: 1, Max: v1alpha1.Duration(time.Hour), Action: v1alpha1.ActionRepair}
				if f.Proposal.Action == v1alpha1.ActionUnlink {
					key.Rule.Limits.Action = v1alpha1.ActionReport
				} else {
					key.Rule.TTL.Action = v1alpha1.ActionReport
				}
				f.Key = &key
			}
		}, v1alpha1.OutcomeReported, "does not allow", nil),
		Entry("with consumer groups", func(_ *dryRun, k *facts.Key) { k.Groups = 1 }, v1alpha1.OutcomeSpared, "has consumer groups", nil),
		Entry("that may have some", func(_ *dryRun, k *facts.Key) { k.GroupsErr = errRefused }, v1alpha1.OutcomeSpared, "may have consumer groups", nil),
		Entry("that is hot in the sample", func(d *dryRun, k *facts.Key) { d.db.Traffic.Hot = []facts.HotKey{{Name: k.Name}} }, v1alpha1.OutcomeSpared, "is hot", nil),
		Entry("that was hot in the baseline", func(d *dryRun, k *facts.Key) {
			d.config.Baseline = &facts.Baseline{Hot: map[facts.ID]bool{k.ID(): true}}
		},
			v1alpha1.OutcomeSpared, "is hot", nil),
		Entry("that is hot by its LFU counter", func(_ *dryRun, k *facts.Key) { k.Frequency = 51 }, v1alpha1.OutcomeSpared, "is hot", nil),
		Entry("that may be hot", func(d *dryRun, _ *facts.Key) { d.db.Traffic.Err = errRefused }, v1alpha1.OutcomeSpared, "may be hot", []string{v1alpha1.ReasonHotKeysUnknown}))

	DescribeTable("asks the typo guard, at 1% of 1000 keys", func(now int, earlier int64, ago time.Duration, changed bool) {
		d := newDryRun(fmt.Sprintf(rule, "k:", 1), "")
		d.add(1000-now, "k:", 1, time.Minute*time.Duration(now))
		offenders(d, now, "k:")
		for i := range 1000 - now {
			d.keys[i].TTL += time.Duration(i) * time.Second // Together they would be a cliff.
		}
		d.offendedBefore(earlier, ago)
		record := d.run()
		if changed {
			Expect(changes(record, 1)).To(BeEquivalentTo(now))
			Expect(reasons(record)).To(BeEmpty())
			return
		}
		Expect(changes(record, 1)).To(BeZero())
		Expect(reasons(record)).To(ConsistOf(blocked))
		Expect(listed(record)).To(And(HaveLen(now), HaveEach(HaveField("Message", HaveSuffix("may be mistyped")))))
	},
		Entry("10 offenders", 10, int64(0), time.Minute, true),
		Entry("11", 11, int64(0), time.Minute, false),
		Entry("5, and 5 earlier in the hour", 5, int64(5), 59*time.Minute, true),
		Entry("5, and 6 earlier in the hour", 5, int64(6), 59*time.Minute, false),
		Entry("5, and 6 over an hour ago", 5, int64(6), 61*time.Minute, true))

	DescribeTable("shares a budget of 20", func(a, protected, b int, spent int64, changedA, changedB, over int) {
		d := newDryRun(fmt.Sprintf(rule+", "+rule, "a:", 100, "b:", 100), budget+": 20")
		for range protected {
			offenders(d, 1, "a:").Groups = 1
		}
		offenders(d, a, "a:")
		offenders(d, b, "b:")
		d.config.Ledger = v1alpha1.Ledger{}.With(noon.Add(-time.Minute), spent, spent)
		record := d.run()
		Expect([]int64{changes(record, 1), changes(record, 2), record.Changes[1].OverBudget + record.Changes[2].OverBudget}).
			To(Equal([]int64{int64(changedA), int64(changedB), int64(over)}))
		Expect(slices.Contains(reasons(record), v1alpha1.ReasonBudgetExhausted)).To(Equal(over > 0))
		Expect(listed(record)).To(HaveEach(HaveField("Outcome", Not(BeEmpty()))))
	},
		Entry("that is enough", 5, 0, 15, int64(0), 5, 15, 0),
		Entry("equally", 100, 0, 50, int64(0), 10, 10, 130),
		Entry("with what a small demand leaves", 3, 0, 50, int64(0), 3, 17, 33),
		Entry("with none for protected keys", 2, 60, 50, int64(0), 2, 18, 32),
		Entry("less what was spent", 50, 0, 50, int64(16), 2, 2, 96),
		Entry("that is spent", 50, 0, 50, int64(20), 0, 0, 100))
},
	Entry("Unlink", unlinking, v1alpha1.ReasonUnlinkBlocked, "maxUnlinksPerHour"),
	Entry("Repair", repairing, v1alpha1.ReasonRepairBlocked, "maxRepairsPerHour"))

var _ = It("Keys that would be repaired leave half of the list to those that are only reported", func() {
	d := newDryRun(fmt.Sprintf(repairing, "a:", 100)+`, {prefix: "b:", ttl: {max: 1h}}`, "")
	d.add(150, "a:", 200, facts.NoTTL)
	d.add(150, "b:", 1, facts.NoTTL)
	lists, outcomes := d.run().Lists, map[v1alpha1.Outcome]int{}
	for _, e := range finding.Worst(lists[0].Kind, lists) {
		outcomes[e.Outcome]++
	}
	Expect(outcomes).To(Equal(map[v1alpha1.Outcome]int{v1alpha1.OutcomeWouldRepair: 50, v1alpha1.OutcomeReported: 50}))
})

var _ = Describe("Unlink", func() {
	DescribeTable("passes the typo guard for a few keys that would be big to anybody", func(obvious, others, changed int) {
		d := newDryRun(fmt.Sprintf(unlinking, "k:", 1), "")
		d.add(obvious, "k:", 5001, time.Minute)
		d.add(others, "k:", 101, time.Minute)
		Expect(changes(d.run(), 1)).To(BeEquivalentTo(changed))
	}, Entry("10 of them", 10, 0, 10), Entry("not 11", 11, 0, 0), Entry("not for the others", 4, 6, 4), Entry("not among 11 offenders", 4, 7, 0))

	It("takes the largest keys first, and lists them before larger ones that stay", func() {
		d := newDryRun(fmt.Sprintf(unlinking, "k:", 100), "maxUnlinksPerHour: 2")
		for length := range int64(30) {
			d.add(1, "k:", 101+length, time.Minute)
		}
		d.add(1, "k:", 9000, time.Minute).Groups = 1
		Expect(listed(d.run())[:4]).To(HaveExactElements(
			And(HaveField("Key", "k:29"), HaveField("Outcome", v1alpha1.OutcomeWouldUnlink)), And(HaveField("Key", "k:28"), HaveField("Outcome", v1alpha1.OutcomeWouldUnlink)),
			HaveField("Key", "k:30"), And(HaveField("Key", "k:27"), HaveField("Message", HaveSuffix("budget is spent")))))
	})

	It("comes before a repair, which is then not needed", func() {
		d := newDryRun(`{prefix: "k:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}, ttl: {base: 10m, action: Repair}}`, "")
		d.add(1, "k:", 101, facts.NoTTL)
		record := d.run()
		Expect(record.Changes[1]).To(Equal(v1alpha1.Changes{WouldUnlink: 1}))
		Expect(listed(record)).To(And(HaveLen(2), HaveEach(HaveField("Outcome", v1alpha1.OutcomeWouldUnlink))))
	})
})
