package keyspace_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("The mall's large keys", func() {
	const mall = "mall: {}"
	var r *fixture.Redis
	BeforeEach(func() {
		r = start(fixture.Redis8)
		for _, key := range []string{"bf:product_id", "bf:product_id:draft:{bf:product_id}", "bf:product_id:draft:{bf:product_id}:upload", "visitors:{day}:2027-01-02"} {
			do(r, "SET", key, strings.Repeat("x", 12304))
		}
		hash(r.Client, "queue:delay:{unpaid}:attempts", 5000)
	})

	It("are findings only to a guard that has no mall", func() {
		Expect(findings(scan(r), v1alpha1.KindBigKey)).To(HaveLen(5))
		result := scanWith(at(r.Addr), policy(mall), keyspace.Options{AllTTLs: true})
		Expect(reason(result)).To(Equal(v1alpha1.ReasonCompliant))
		Expect(result.Prefixes).To(And(HaveLen(3), HaveEach(HaveField("Bytes", BeNumerically(">", 12304)))))
	})

	It("are out of reach of a shorter prefix's changes, in this guard or another", func() {
		const broad = `prefixes: [{prefix: "bf:", bigKey: {maxStringSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}, {prefix: "queue:", ttl: {base: 1m, action: Repair}}]`
		do(r, "CONFIG", "SET", "lazyfree-lazy-expire", "yes")
		do(r, "COPY", "bf:product_id", "bf:other")
		Expect(outcomes(scan(r, mall, broad), v1alpha1.KindBigKey)).To(Equal(byKey{"bf:other": v1alpha1.OutcomeUnlinked}))
		other := scanWith(at(r.Addr), policy(broad), keyspace.Options{Foreign: scanpolicy.ForeignPrefixes("shop", policy(mall))})
		Expect(reason(other)).To(Equal(v1alpha1.ReasonPrefixConflict))
		Expect(do(r, "DBSIZE")).To(BeEquivalentTo(5))
		Expect(do(r, "TTL", "queue:delay:{unpaid}:attempts")).To(BeEquivalentTo(-1))
	})

	It("follow a rule for their own prefix, or one that ignores them", func() {
		result := scanWith(as("~bf:* +@all", r), policy(mall, `prefixes: [{prefix: "bf:product_id", bigKey: {maxStringSize: 1Ki}}, {prefix: "", ignore: true}]`), keyspace.Options{})
		Expect(checkNamed(result, v1alpha1.CheckBigKeys).Message).To(Equal("3 big keys."))
	})
})
