package match_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

func TestMatch(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Match")
}

func listed(prefixes ...string) (list []v1alpha1.Prefix) {
	for _, prefix := range prefixes {
		list = append(list, v1alpha1.Prefix{Prefix: prefix})
	}
	return list
}

var _ = Describe("The rule that governs a key", func() {
	It("has the longest prefix, on random rules and names", func() {
		random := rand.New(rand.NewPCG(1, 2))
		text := func(longest int) (s string) {
			for range random.IntN(longest + 1) {
				s += []string{"a", "b", ":", "\xff"}[random.IntN(4)]
			}
			return s
		}
		for range 300 {
			prefixes := map[string]bool{}
			for range random.IntN(20) {
				prefixes[text(4)] = true
			}
			rules := match.NewRules(listed(slices.Sorted(maps.Keys(prefixes))...))
			for range 50 {
				name, longest := text(6), rules.Default()
				for _, r := range rules.All[1:] {
					if strings.HasPrefix(name, r.Prefix) && len(r.Prefix) >= len(longest.Prefix) {
						longest = r
					}
				}
				Expect(rules.Match(name)).To(BeIdenticalTo(longest), "%q among %v", name, prefixes)
			}
		}
	})

	DescribeTable("is an implied one", func(own v1alpha1.Prefix, implied bool) {
		Expect(match.NewRules([]v1alpha1.Prefix{own}, listed("a:b:")...).Match("a:b:1").Implied).To(Equal(implied))
	},
		Entry("under a shorter prefix", v1alpha1.Prefix{Prefix: "a:"}, true),
		Entry("not under a shorter prefix that ignores it", v1alpha1.Prefix{Prefix: "a:", Ignore: true}, false),
		Entry("not where the same prefix is listed", v1alpha1.Prefix{Prefix: "a:b:"}, false))
})

var _ = DescribeTable("A rule changes keys", func(prefix string, big, ttl v1alpha1.Action, base time.Duration, changes bool) {
	rules := match.NewRules([]v1alpha1.Prefix{{Prefix: prefix, BigKey: &v1alpha1.BigKey{Action: big}, TTL: &v1alpha1.TTL{Action: ttl, Base: v1alpha1.Duration(base)}}})
	Expect(rules.Match(prefix).ChangesKeys()).To(Equal(changes))
},
	Entry("with Unlink", "a:", v1alpha1.ActionUnlink, v1alpha1.ActionReport, time.Minute, true),
	Entry("with Repair", "a:", v1alpha1.ActionReport, v1alpha1.ActionRepair, time.Minute, true),
	Entry("not with Report", "a:", v1alpha1.ActionReport, v1alpha1.ActionReport, time.Minute, false),
	Entry("not with no action", "a:", v1alpha1.Action(""), v1alpha1.Action(""), time.Minute, false),
	Entry("not with no TTL to give", "a:", v1alpha1.ActionReport, v1alpha1.ActionRepair, time.Duration(0), false),
	Entry("never under an empty prefix", "", v1alpha1.ActionUnlink, v1alpha1.ActionRepair, time.Minute, false))
