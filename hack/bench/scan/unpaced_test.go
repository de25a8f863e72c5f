package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"cacheguard.dev/cacheguard/hack/bench/measure"
)

const (
	fullSize     = 2_000_000
	networkDelay = 5 * time.Millisecond
	memkeys      = "`--memkeys --count 1000`"
)

func BenchmarkScanUnpaced(b *testing.B) {
	k := startKeyspace(b, mixed(fullSize))
	scanners := []scanner{newCLI(b), startOperator(b)}
	// race returns the medians of each scanner, and then those of the peers.
	race := func(b *testing.B, prefixes string, peers ...func() measure.Sample) (ours, theirs []measure.Sample) {
		var contenders []func() measure.Sample
		for _, s := range scanners {
			contenders = append(contenders, scanning(b, s, k, unpaced, prefixes))
		}
		medians := measure.Medians(append(contenders, peers...)...)
		return medians[:len(scanners)], medians[len(scanners):]
	}

	b.Run("Sizes", func(b *testing.B) {
		table := measure.NewTable(b, fmt.Sprintf("Sizes of %s, unpaced", k))
		ours, theirs := race(b, onePrefix, redisCLI(b, k, "--memkeys", "--count", "1000"),
			exporter(b, k, 100), exporter(b, k, 300), exporter(b, k, 1000), exporter(b, k, 10_000))
		cheapest := slices.MinFunc(theirs[1:], func(x, y measure.Sample) int { return cmp.Compare(x[redisMicros], y[redisMicros]) })
		for i, s := range scanners {
			table.Speedup(fmt.Sprint("Sizes, ", s), "s", ours[i][seconds], memkeys, theirs[0][seconds], measure.AtLeast(2.5))
			table.Ratio(fmt.Sprint("Redis CPU per key, ", s), "µs", ours[i][redisMicros], "redis_exporter", cheapest[redisMicros], measure.AtMost(0.5))
			table.Figure(fmt.Sprint("Redis's main thread busy, ", s), "%", ours[i][busyPercent], measure.Target{})
		}
	})
	b.Run("TTLs", func(b *testing.B) {
		table := measure.NewTable(b, fmt.Sprintf("Sizes and TTLs of %s, unpaced", k))
		ours, theirs := race(b, withTTLs, redisCLI(b, k, "--keystats", "--count", "1000"))
		for i, s := range scanners {
			table.Speedup(fmt.Sprint("Sizes and TTLs, ", s), "s", ours[i][seconds], "`--keystats --count 1000`", theirs[0][seconds], measure.AtLeast(2))
		}
	})
	b.Run("Conditions", func(b *testing.B) {
		table := measure.NewTable(b, fmt.Sprintf("Prefixes and distance, %s, unpaced", k))
		var prefixes []string
		for i := range 64 {
			prefixes = append(prefixes, fmt.Sprintf(`{prefix: "app:%d:"}`, i))
		}
		many, far := "prefixes: ["+strings.Join(prefixes, ", ")+"]", k.behind(b, networkDelay)
		for _, s := range scanners {
			m := measure.Medians(scanning(b, s, k, unpaced, onePrefix), scanning(b, s, k, unpaced, many), scanning(b, s, far, unpaced, onePrefix))
			table.Ratio(fmt.Sprint("64 prefixes, ", s), "s", m[1][seconds], "one", m[0][seconds], measure.AtMost(1.2))
			table.Ratio(fmt.Sprint("5 ms of delay, ", s), "s", m[2][seconds], "loopback", m[0][seconds], measure.AtMost(3))
		}
	})
}

// Both take a time in proportion to the number of keys, so a quarter of them spares minutes of waiting.
func BenchmarkScanAgainstDefaults(b *testing.B) {
	k := startKeyspace(b, mixed(fullSize/4))
	table := measure.NewTable(b, fmt.Sprintf("Sizes of %s, against redis-cli's defaults", k))
	m := measure.Medians(scanning(b, newCLI(b), k, unpaced, onePrefix), redisCLI(b, k, "--memkeys"))
	table.Speedup("Sizes, CLI", "s", m[0][seconds], "`--memkeys`", m[1][seconds], measure.AtLeast(10))
}

func BenchmarkScanTenfold(b *testing.B) {
	small, large := startKeyspace(b, mixed(fullSize)), startKeyspace(b, mixed(10*fullSize))
	eachScanner(b, func(b *testing.B, s scanner) {
		table := measure.NewTable(b, fmt.Sprintf("Sizes of %s, unpaced", large))
		m := measure.Medians(scanning(b, s, small, unpaced, onePrefix), scanning(b, s, large, unpaced, onePrefix))
		table.Ratio(fmt.Sprint("Time, ", s), "s", m[1][seconds], small.String(), m[0][seconds], measure.AtMost(12))
		table.Ratio(fmt.Sprint("Redis CPU per key, ", s), "µs", m[1][redisMicros], small.String(), m[0][redisMicros], measure.Target{})
		table.Figure(fmt.Sprint("Peak memory, ", s), "MiB", m[1][peakMiB], measure.Target{})
		table.Figure(fmt.Sprintf("Peak memory above that for %s, %s", small, s), "MiB", m[1][peakMiB]-m[0][peakMiB], measure.AtMost(20))
	})
}
