package tally_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report/tally"
)

func TestTally(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Tally")
}

var _ = Describe("Discovered prefixes", func() {
	discover := func(n int, name func(int) string) map[string]int64 {
		rules := match.NewRules(nil)
		prefixes, keys := tally.NewPrefixes(rules), map[string]int64{}
		for i := range n {
			prefixes.Add(&facts.Key{Name: name(i), Rule: rules.Default()})
		}
		for _, profile := range prefixes.Profiles() {
			keys[profile.Prefix] = profile.Keys
		}
		Expect(keys).To(HaveKey(prefixes.Of(rules.Default(), finding.Stem(name(0)))))
		return keys
	}
	word := func(i int) string { return fmt.Sprintf("%c%c%c", 'a'+i%26, 'a'+i/26%26, 'a'+i/676%26) }

	DescribeTable("stop before an id", func(format, prefix string) {
		Expect(discover(500, func(i int) string { return fmt.Sprintf(format, 1000+i) })).To(Equal(map[string]int64{prefix: 500}))
	},
		Entry(nil, "user:%d:cart", "user:"), Entry(nil, "app:v2:item:%d", "app:v2:"), Entry(nil, "rate_limit:%d", "rate_limit:"),
		Entry(nil, "sess_%d", "sess_"), Entry(nil, "%d:profile", ""), Entry(nil, "plain%d", ""))

	It("join names that turn out to be ids", func() {
		Expect(discover(500, func(i int) string { return "user:" + word(i) + ":cart" })).To(Equal(map[string]int64{"user:": 500}))
	})

	It("are bounded, and still count every key", func() {
		Expect(discover(5000, func(i int) string { return word(i) + ":1" })).To(And(HaveLen(1001), HaveKeyWithValue("", int64(4000))))
	})
})
