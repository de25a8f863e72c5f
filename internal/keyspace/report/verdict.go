package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// Compliance says whether a keyspace meets its policy.
type Compliance int

// The values are also the exit codes of `cacheguard scan`.
const (
	Compliant Compliance = iota
	FindingsRemain
	Unknown
)

// Verdict is the conclusion from a report.
type Verdict struct {
	Compliance Compliance
	Reason     string
	// Message says what was found and what to do.
	Message string
}

// Judge concludes from a report, in its full or its status form. Advice never affects the verdict.
func Judge(report v1alpha1.Report) Verdict {
	var failed, unknown []string
	var coverage, changes v1alpha1.Check
	var memoryFull bool
	for _, check := range report.Checks {
		switch {
		case check.IsAdvice() || check.Reason == v1alpha1.ReasonNoMemoryLimit:
		case check.Name == v1alpha1.CheckCoverage:
			coverage = check
		case check.Name == v1alpha1.CheckChanges:
			changes = check
		case check.Result == v1alpha1.CheckFailed:
			failed, memoryFull = append(failed, check.Message), check.Name == v1alpha1.CheckMemory
		case check.Result == v1alpha1.CheckUnknown:
			unknown = append(unknown, check.Message)
		}
	}
	switch {
	case !report.Complete:
		return Verdict{Unknown, v1alpha1.ReasonScanIncomplete, cmp.Or(coverage.Message, "The scan did not finish.")}
	case report.Remaining > 0:
		next := "See the findings, then fix the keys or change their prefix's limits."
		if changes.Result == v1alpha1.CheckFailed {
			next = changes.Message
		} else if len(failed) == 1 && memoryFull {
			next = "Free some, or raise maxmemory."
		}
		summary := english.Plural(int(report.Remaining), "key finding remains.", "key findings remain.")
		message := strings.Join(append(append([]string{summary}, append(failed, unknown...)...), next), " ")
		return Verdict{FindingsRemain, cmp.Or(changes.Reason, v1alpha1.ReasonFindingsRemain), message}
	case len(unknown) > 0:
		return Verdict{Unknown, v1alpha1.ReasonCheckUnavailable, strings.Join(unknown, " ")}
	}
	return Verdict{Compliant, v1alpha1.ReasonCompliant, fmt.Sprintf("No key finding remains among %s.", english.Plural(int(report.Keys), "key", ""))}
}
