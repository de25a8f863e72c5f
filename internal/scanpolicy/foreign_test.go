package scanpolicy_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

func TestScanPolicy(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Scan policy")
}

var _ = Describe("Another guard", func() {
	governing := func(prefix string) v1alpha1.Prefix { return v1alpha1.Prefix{Prefix: prefix} }
	ignoring := func(prefix string) v1alpha1.Prefix { return v1alpha1.Prefix{Prefix: prefix, Ignore: true} }
	peer := func(name string, prefixes ...v1alpha1.Prefix) []match.ForeignPrefix {
		return scanpolicy.ForeignPrefixes(name, v1alpha1.CacheGuardSpec{Prefixes: prefixes})
	}

	It("governs a key unless its longest matching prefix ignores it", func() {
		foreign := peer("b", ignoring(""), governing("b:"), ignoring("b:tmp:"), governing("b:tmp:kept:"))
		for key, guard := range map[string]string{"a:1": "", "b:1": "the guard b", "b:tmp:1": "", "b:tmp:kept:1": "the guard b"} {
			Expect(match.OtherGuard(foreign, key)).To(Equal(guard), key)
		}
	})

	It("cannot ignore a key on behalf of a third", func() {
		Expect(match.OtherGuard(append(peer("b", ignoring("c:tmp:")), peer("c", governing("c:"))...), "c:tmp:1")).To(Equal("the guard c"))
	})

	It("governs its mall's keys, even where its scans ignore them", func() {
		for _, ignored := range []string{"", "bf:product_id"} {
			spec := v1alpha1.CacheGuardSpec{Prefixes: []v1alpha1.Prefix{ignoring(ignored)}, Mall: &v1alpha1.Mall{}}
			Expect(match.OtherGuard(scanpolicy.ForeignPrefixes("shop", spec), "bf:product_id")).To(Equal("the guard shop"))
		}
	})

	DescribeTable("takes keys from a running scan of a:", func(before, now []match.ForeignPrefix, takes bool) {
		unlinking := v1alpha1.Prefix{Prefix: "a:", BigKey: &v1alpha1.BigKey{Action: v1alpha1.ActionUnlink}}
		spec := v1alpha1.CacheGuardSpec{Prefixes: []v1alpha1.Prefix{unlinking, governing("a:reported:")}}
		Expect(scanpolicy.Of(spec).Rules.NewlyForeign(before, now)).To(Equal(takes))
	},
		Entry("with a longer prefix", nil, peer("b", governing("a:1")), true),
		Entry("with a shorter prefix", nil, peer("b", governing("")), true),
		Entry("by ceasing to ignore them", peer("b", ignoring("a:")), peer("b", governing("a:")), true),
		Entry("by dropping the rule that ignored some", peer("b", governing(""), ignoring("a:1")), peer("b", governing("")), true),
		Entry("not by starting to ignore them", peer("b", governing("")), peer("b", governing(""), ignoring("a:")), false),
		Entry("not with a prefix elsewhere", nil, peer("b", ignoring(""), governing("b:")), false),
		Entry("not where the scan only reports", nil, peer("b", governing("a:reported:1")), false),
		Entry("not where it spares them already", peer("c", governing("a:")), peer("b", governing("a:1")), false),
	)
})
