package manifest_test

import (
	"fmt"
	"runtime"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/config/crd"
)

// aliased returns a document in which many aliases repeat one long text.
func aliased() string {
	return fmt.Sprintf("{a: &a %s, b: [%s]}\n", strings.Repeat("x", 1<<20), strings.Repeat("*a, ", 900))
}

func withPrefixes(count int) string {
	head, _, _ := strings.Cut(plain, "  prefixes:")
	return head + "  prefixes: [" + strings.Repeat("{},", count) + "]\n"
}

func mergedTwice(times int) string {
	text := "a0: &a0 {k: v}\n"
	for i := 1; i <= times; i++ {
		text += fmt.Sprintf("a%d: &a%[1]d {<<: [*a%d, *a%[2]d]}\n", i, i-1)
	}
	return text
}

var _ = Describe("A manifest that is costly to read", func() {
	DescribeTable("is refused in little memory and few words",
		func(text, message string) {
			Expect(read(plain)).Error().NotTo(HaveOccurred()) // The CRD is compiled once.
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := read(text)
			runtime.ReadMemStats(&after)
			Expect(err).To(MatchError(ContainSubstring(message)))
			Expect(len(err.Error())).To(BeNumerically("<", 16<<10))
			Expect(after.TotalAlloc - before.TotalAlloc).To(BeNumerically("<", 256<<20))
		},
		Entry("with aliases of a long text", plain+"---\n"+aliased(), "excessive aliasing"),
		Entry("with them in a file that starts as JSON does", aliased(), "excessive aliasing"),
		Entry("with them after an object in JSON", asJSON+"\n---\n"+aliased(), "excessive aliasing"),
		Entry("with them behind a separator that only kubectl knows", "---#: |\n  "+aliased(), "excessive aliasing"),
		Entry("with merge keys that double", mergedTwice(40), "excessive aliasing"),
		Entry("with an alias inside its anchor", "a: &a [*a]\n", "deeper than 200"),
		Entry("with a long tag that is repeated", "%TAG ! "+strings.Repeat("x", 1<<20)+"\n---\n["+strings.Repeat("!a b,", 900)+"]", "%TAG"),
		Entry("with 2.7 MB of empty prefixes", withPrefixes(900_000), "more than 200000 fields and items"),
		Entry("with fewer of them", withPrefixes(30_000), "more than 20000 values"),
		Entry("with fewer still", withPrefixes(19_000), "must have at most 100 items"),
		Entry("with a long value that is wrong", edited("1Mi", strings.Repeat("x", 1<<20)), "maxSize"),
		Entry("with repeated fields under a long name", `{"`+strings.Repeat("k", 1<<20)+`": {`+strings.Repeat(`"x":1,`, 1000)+`"x":1}}`, "duplicate field"),
		Entry("with many guards", strings.Repeat(plain+"---\n", 3000), "there are 3000 guards"),
		Entry("with deep nesting", "a: "+strings.Repeat("[", 5000)+strings.Repeat("]", 5000), "deeper than 200"),
		Entry("with deep nesting in JSON", strings.Repeat(`{"a":`, 5000)+"1"+strings.Repeat("}", 5000), "deeper than 200"),
		Entry("with many documents", strings.Repeat("---\n", 700_000), "more than 10000 documents"),
		Entry("with many documents in JSON", "{}"+strings.Repeat(" null", 500_000), "more than 10000 documents"),
	)

	It("is not one with anchors, or a guard among large objects", func() {
		rules := "    - {prefix: 'a:', bigKey: &limits {maxSize: 1Mi}}\n"
		for i := range 98 {
			rules += fmt.Sprintf("    - {prefix: 'p%d:', bigKey: {<<: *limits, maxElements: 5000}}\n", i)
		}
		guard, err := read(strings.Repeat(string(crd.YAML)+"---\n", 2<<20/len(crd.YAML)) + plain + rules)
		Expect(err).NotTo(HaveOccurred())
		Expect(guard.Spec.Prefixes).To(HaveLen(100))
	})
})
