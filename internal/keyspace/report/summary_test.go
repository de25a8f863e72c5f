package report_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
)

func TestReport(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Report")
}

func bigKeys(n int, outcome v1alpha1.Outcome) (findings []v1alpha1.Finding) {
	for i := range n {
		findings = append(findings, v1alpha1.Finding{Kind: v1alpha1.KindBigKey, Key: fmt.Sprint("k", i), Outcome: outcome})
	}
	return findings
}

var _ = DescribeTable("A summary", func(scan v1alpha1.Report, totals, summary string) {
	scan.Complete, scan.Keys, scan.Duration = true, 2004, v1alpha1.Duration(time.Second)
	Expect(report.Totals(scan)).To(Equal("Scanned 2,004 keys in 1s" + totals))
	Expect(report.Summary(&report.Result{Report: scan})).To(Equal("Scanned 2,004 keys in 1s" + cmp.Or(summary, totals)))
},
	Entry("of a clean scan", v1alpha1.Report{Bytes: 2048, Commands: 2050}, " (2.0 KiB of memory, 2,050 commands).", ""),
	Entry("of a dry run", v1alpha1.Report{DryRun: true, WouldUnlink: 1, WouldRepair: 2}, ". Dry run: nothing was changed. It would unlink 1 key and repair 2 TTLs.", ""),
	Entry("names a few unlinked keys", v1alpha1.Report{Unlinked: 7, BytesFreed: 1024, Repaired: 1, Findings: bigKeys(7, v1alpha1.OutcomeUnlinked)},
		". Unlinked 7 keys (1.0 KiB). Repaired 1 TTL.", ". Unlinked 7 keys (1.0 KiB): k0, k1, k2, k3, k4 and 2 more. Repaired 1 TTL."),
	Entry("names what is left, but no advice", v1alpha1.Report{Remaining: 1, Findings: append(bigKeys(1, v1alpha1.OutcomeSpared), v1alpha1.Finding{Kind: v1alpha1.KindSlowCommand})},
		".", ". Left 1 finding: k0 (BigKey, Spared)."))
