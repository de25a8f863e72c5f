package metrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// OtherPrefix labels the sum of all keys under no declared prefix. Discovered prefixes are cut from key names,
// so as labels they would be unbounded and could hold personal data.
const OtherPrefix = "(other)"

var descriptions []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	description := prometheus.NewDesc(name, help, withGuard(labels), nil)
	descriptions = append(descriptions, description)
	return description
}

var (
	condition        = describe("cacheguard_condition", "1 for the present status of each condition.", "type", "status", "reason")
	suspended        = describe("cacheguard_suspended", "1 while scans are suspended.")
	interval         = describe("cacheguard_scan_interval_seconds", "The time from the end of one scan to the start of the next.")
	budgetLeft       = describe("cacheguard_budget_remaining", "The changes that the hourly budget still allows.", "action")
	lastScanTime     = describe("cacheguard_last_scan_timestamp_seconds", "When the last full scan ended.")
	lastScanDuration = describe("cacheguard_last_scan_duration_seconds", "How long the last full scan took.")
	keys             = describe("cacheguard_keys", "The keys that the last scan saw.")
	findings         = describe("cacheguard_key_findings", "The key findings that the last scan left unresolved.")
	check            = describe("cacheguard_check", "1 for the result of each check in the last scan.", "check", "result")
	prefixKeys       = describe("cacheguard_prefix_keys", "The keys under a prefix.", "prefix")
	prefixBytes      = describe("cacheguard_prefix_bytes", "The memory that the keys under a prefix use.", "prefix")
	prefixBigKeys    = describe("cacheguard_prefix_big_keys", "The big keys under a prefix.", "prefix")
	prefixWithoutTTL = describe("cacheguard_prefix_keys_without_ttl", "The keys with no TTL under a prefix whose TTLs are checked.", "prefix")
)

// gauges collects from the guards in the cache.
type gauges struct {
	cache client.Reader
	clock clock.PassiveClock
}

// emit reports one value for the guard at hand.
type emit func(description *prometheus.Desc, value float64, labels ...string)

func (gauges) Describe(out chan<- *prometheus.Desc) {
	for _, description := range descriptions {
		out <- description
	}
}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	var list v1alpha1.CacheGuardList
	if err := g.cache.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(condition, err)
	}
	for i := range list.Items {
		guard := &list.Items[i]
		gauge := func(description *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, append([]string{guard.Namespace, guard.Name}, labels...)...)
		}
		collectGuard(gauge, guard, g.clock.Now())
		if report := guard.Status.LastScan; report != nil {
			collectReport(gauge, report)
			collectPrefixes(gauge, report)
		}
	}
}

func collectGuard(gauge emit, guard *v1alpha1.CacheGuard, now time.Time) {
	for _, c := range guard.Status.Conditions {
		gauge(condition, 1, c.Type, string(c.Status), c.Reason)
	}
	isSuspended := 0.0
	if guard.Spec.Suspend {
		isSuspended = 1
	}
	gauge(suspended, isSuspended)
	scan := guard.Spec.Scan
	gauge(interval, scan.Interval.Std().Seconds())
	unlinks, repairs := guard.Status.Ledger.Left(scan, now)
	gauge(budgetLeft, float64(unlinks), string(v1alpha1.ActionUnlink))
	gauge(budgetLeft, float64(repairs), string(v1alpha1.ActionRepair))
}

func collectReport(gauge emit, report *v1alpha1.Report) {
	gauge(lastScanTime, float64(report.StartTime.Add(report.Duration.Std()).Unix()))
	gauge(lastScanDuration, report.Duration.Std().Seconds())
	gauge(keys, float64(report.Keys))
	gauge(findings, float64(report.Remaining))
	for _, c := range report.Checks {
		gauge(check, 1, c.Name, string(c.Result))
	}
}

func collectPrefixes(gauge emit, report *v1alpha1.Report) {
	type series struct {
		description *prometheus.Desc
		prefix      string
	}
	// Masking can give two prefixes one name, so values are summed. The rest of the totals is OtherPrefix's.
	sums := map[series]int64{{prefixKeys, OtherPrefix}: report.Keys, {prefixBytes, OtherPrefix}: report.Bytes, {prefixBigKeys, OtherPrefix}: 0}
	for _, p := range report.Prefixes {
		if p.Discovered {
			sums[series{prefixBigKeys, OtherPrefix}] += p.BigKeys
			continue
		}
		sums[series{prefixKeys, p.Prefix}] += p.Keys
		sums[series{prefixKeys, OtherPrefix}] -= p.Keys
		sums[series{prefixBytes, p.Prefix}] += p.Bytes
		sums[series{prefixBytes, OtherPrefix}] -= p.Bytes
		sums[series{prefixBigKeys, p.Prefix}] += p.BigKeys
		if p.WithoutTTL != nil {
			sums[series{prefixWithoutTTL, p.Prefix}] += *p.WithoutTTL
		}
	}
	for s, sum := range sums {
		gauge(s.description, float64(sum), s.prefix)
	}
}
