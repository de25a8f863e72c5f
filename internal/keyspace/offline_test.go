package keyspace_test

import (
	"context"
	"maps"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

// given is a source with no server, and one batch of keys for each database.
type given struct {
	keys  map[int][]facts.Key
	rules *match.Rules
	scope facts.Scope
}

func (g *given) Open(_ context.Context, request source.Request) (*facts.Scope, error) {
	shard := &facts.Shard{}
	g.rules, g.scope = request.Rules, facts.Scope{Shards: []*facts.Shard{shard}, Covered: "Read the keys that were given."}
	for _, index := range slices.Sorted(maps.Keys(g.keys)) {
		g.scope.Databases = append(g.scope.Databases, &facts.Database{Shard: shard, Index: index})
	}
	return &g.scope, nil
}

func (g *given) Read(ctx context.Context, _ source.Needs, visit source.Visit) error {
	for _, db := range g.scope.Databases {
		keys := g.keys[db.Index]
		for i := range keys {
			keys[i].Database, keys[i].Rule = db, g.rules.Match(keys[i].Name)
		}
		if err := visit(ctx, keys); err != nil {
			return err
		}
	}
	return nil
}

func (*given) Close() {}

var _ = Describe("A source with no server", func() {
	It("gives a whole report, in which one name in two databases is two keys, and nothing is changed", func() {
		big := facts.Key{Name: "big:1", Type: facts.List, Length: 101, Bytes: 1024}
		clock := clocktesting.NewFakePassiveClock(time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))
		from := &given{keys: map[int][]facts.Key{0: {big, {Name: "big:small", Bytes: 1024}}, 3: {big}}}
		result, err := keyspace.Scan(ctx, from, scanpolicy.Of(policy(unlinkBig)), keyspace.Options{Clock: clock})
		Expect(err).NotTo(HaveOccurred())
		Expect(result.StartTime.Time).To(Equal(clock.Now()))
		Expect(findings(result, v1alpha1.KindBigKey)).To(And(HaveLen(2), HaveEach(saying("not read from a server"))))
		Expect(checkNamed(result, v1alpha1.CheckCoverage).Message).To(Equal("Read the keys that were given."))
		Expect(report.Summary(result)).To(Equal("Scanned 3 keys in 0s (3.0 KiB of memory). Left 2 findings: big:1 (BigKey, Reported), big:1 (BigKey, Reported)."))
	})
})
