// Package phrase puts a scan's result into words, so that the terminal, the page and the JSON say the same.
package phrase

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/words"
)

// Scan is a scan's result with its conclusions. It is what -o json prints.
type Scan struct {
	// Redis is the URL that was scanned, without credentials.
	Redis   string  `json:"redis"`
	Verdict Verdict `json:"verdict"`
	*report.Result
	// NextSteps says what to do about the findings that remain.
	NextSteps []string `json:"nextSteps,omitempty"`
}

// Verdict is a report's conclusion, in the terms of a check.
type Verdict struct {
	Result  v1alpha1.CheckResult `json:"result"`
	Reason  string               `json:"reason"`
	Message string               `json:"message"`
}

// Describe concludes from the result of scanning url, with a manifest or with the default limits.
func Describe(url string, result *report.Result, withManifest bool) Scan {
	verdict := report.Judge(result.Report)
	results := map[report.Compliance]v1alpha1.CheckResult{
		report.Compliant: v1alpha1.CheckPassed, report.FindingsRemain: v1alpha1.CheckFailed, report.Unknown: v1alpha1.CheckUnknown,
	}
	return Scan{
		Redis: url, Result: result, Verdict: Verdict{results[verdict.Compliance], verdict.Reason, verdict.Message},
		NextSteps: nextSteps(result, withManifest),
	}
}

// Headline is the verdict in a few words.
func (s Scan) Headline() string {
	switch {
	case !s.Complete:
		return "Partial scan"
	case s.Verdict.Result == v1alpha1.CheckFailed:
		return "Not compliant"
	case s.Verdict.Result == v1alpha1.CheckUnknown:
		return "Could not check everything"
	}
	return "Compliant"
}

// Topology describes the servers: "redis 8.8.0, 3 masters".
func (s Scan) Topology() string {
	var parts []string
	for _, server := range s.Servers {
		if server.Version != "" && !slices.Contains(parts, server.Version) {
			parts = append(parts, server.Version)
		}
	}
	if len(s.Servers) > 1 {
		parts = append(parts, words.Plural(int64(len(s.Servers)), "master"))
	} else if len(s.Servers) == 1 && s.Servers[0].Replica {
		parts = append(parts, "a replica")
	}
	return strings.Join(parts, ", ")
}

// Horizon is how far the expiry forecast reaches.
func (s Scan) Horizon() time.Duration {
	if len(s.Forecast) == 0 {
		return 0
	}
	return time.Duration(int64(len(s.Forecast))*s.Forecast[0].Seconds) * time.Second
}

// Expiry sums up the forecast, or is empty if there is none.
func (s Scan) Expiry() string {
	if len(s.Forecast) == 0 {
		return ""
	}
	var keys int64
	for _, point := range s.Forecast {
		keys += point.Keys
	}
	busiest := slices.MaxFunc(s.Forecast, func(a, b expiry.Point) int { return cmp.Compare(a.Peak, b.Peak) })
	text := fmt.Sprintf("%s due within %s; at most %s in one second, in about %s.",
		words.Plural(keys, "key"), Span(s.Horizon()), words.Count(busiest.Peak), Span(busiest.PeakTime.Sub(s.StartTime.Time)))
	if s.Repaired > 0 {
		return "Before the repairs: " + text
	}
	return text
}

// PrefixName names a prefix, the empty one included.
func PrefixName(prefix string) string { return cmp.Or(prefix, "(other keys)") }

// WithoutTTL is the share of a prefix's keys that never expire, or "-" if their TTLs were not read.
func WithoutTTL(prefix v1alpha1.PrefixReport) string {
	if prefix.WithoutTTL == nil {
		return "-"
	}
	return Percent(*prefix.WithoutTTL, prefix.Keys)
}

// Changes says what a scan did under a prefix, or would have done. It is empty if there is nothing.
func Changes(prefix v1alpha1.PrefixReport) string {
	var parts []string
	add := func(format string, n int64, noun string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf(format, words.Plural(n, noun)))
		}
	}
	for _, terms := range v1alpha1.ChangingActions {
		made, would := terms.InPrefix(&prefix.Changes)
		add(terms.Past+" %s", *made, terms.Unit)
		add("would "+terms.Verb+" %s", *would, terms.Unit)
	}
	add("%s over the hourly budget", prefix.OverBudget, "change")
	return strings.Join(parts, "; ")
}

// Subject names what a finding is about: its key, the prefix of an expiry cliff, or a full server.
func Subject(finding v1alpha1.Finding) string {
	switch finding.Kind {
	case v1alpha1.KindExpiryCliff:
		return cmp.Or(finding.Prefix, "(no declared prefix)")
	case v1alpha1.KindMemoryFull:
		return finding.Node
	}
	return finding.Key
}

// OnSeveralNodes reports whether it is worth naming each finding's node.
func OnSeveralNodes(findings []v1alpha1.Finding) bool {
	nodes := map[string]bool{"": true}
	for _, finding := range findings {
		nodes[finding.Node] = true
	}
	return len(nodes) > 2
}

// PermittedChanges says what a spec allows a scan to change.
func PermittedChanges(spec v1alpha1.CacheGuardSpec) string {
	var live, sentences []string
	prefixesOf := map[v1alpha1.Action][]string{}
	for _, r := range match.NewRules(spec.Prefixes).All {
		quoted := strconv.Quote(r.Prefix)
		if r.ChangesBigKeys() {
			prefixesOf[r.Limits.Action] = append(prefixesOf[r.Limits.Action], quoted)
		}
		if r.ChangesTTLs() {
			prefixesOf[r.TTL.Action] = append(prefixesOf[r.TTL.Action], quoted)
		}
		if r.ChangesKeys() && r.AllowLiveState {
			live = append(live, quoted)
		}
	}
	for _, terms := range v1alpha1.ChangingActions {
		if prefixes := prefixesOf[terms.Action]; len(prefixes) > 0 {
			sentences = append(sentences, fmt.Sprintf("It %ss %ss under %s.", terms.Verb, terms.Target, english.WordSeries(prefixes, "and")))
		}
	}
	if len(live) > 0 {
		sentences = append(sentences, "That includes job queues and locks under "+english.WordSeries(live, "and")+".")
	}
	if len(sentences) == 0 || spec.Scan.DryRun {
		return "It only reports: no scan changes a key."
	}
	return strings.Join(sentences, " ")
}
