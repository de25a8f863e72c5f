package executor

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/action"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

var _ = DescribeTable("An action that only shortens", func(key facts.Key, outcome v1alpha1.Outcome) {
	key.Type, key.MeasuredForChange, key.LibraryChecked = facts.Stream, true, true
	key.Database = &facts.Database{Shard: &facts.Shard{}}
	key.Rule = &match.Rule{Prefix: "k:", Limits: v1alpha1.BigKey{Action: v1alpha1.ActionUnlink}}
	got, _ := protections{}.check(&key, &action.Action{ActionTerms: v1alpha1.ActionUnlink.Terms(), OnlyShortens: true})
	Expect(got.Result).To(Equal(outcome))
},
	Entry("may change a stream with consumer groups", facts.Key{Groups: 1}, v1alpha1.Outcome("")),
	Entry("and a hot key", facts.Key{Frequency: 200}, v1alpha1.Outcome("")),
	Entry("but not a queue", facts.Key{Library: &facts.Library{Live: true}}, v1alpha1.OutcomeSpared))
