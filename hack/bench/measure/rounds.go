// Package measure is what the benchmarks share: it runs contenders in turn, takes medians, and prints
// them beside their targets as Markdown.
//
// A benchmark is a Go Benchmark function that runs once (-benchtime 1x), so -bench selects it by name
// and test/fixture starts its servers. A missed target is printed and is no failure. A wrong answer is.
package measure

import (
	"flag"
	"slices"
)

var rounds = flag.Int("rounds", 5, "how many times each contender runs; published figures need at least 5")

// Sample holds the figures of one run, by name.
type Sample map[string]float64

// Medians runs the contenders one after another, round after round, so that a change in the machine's
// speed reaches them all. It returns the median of each figure of each contender, in the order given.
func Medians(contenders ...func() Sample) []Sample {
	runs := make([]map[string][]float64, len(contenders))
	for i := range runs {
		runs[i] = map[string][]float64{}
	}
	for range *rounds {
		for i, contender := range contenders {
			for name, figure := range contender() {
				runs[i][name] = append(runs[i][name], figure)
			}
		}
	}
	medians := make([]Sample, len(contenders))
	for i, run := range runs {
		medians[i] = Sample{}
		for name, figures := range run {
			medians[i][name] = Quantile(figures, 0.5)
		}
	}
	return medians
}

// Quantile returns the figure that the share q, from 0 to 1, of the figures lie below.
func Quantile(figures []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(figures))
	return sorted[min(int(q*float64(len(sorted))), len(sorted)-1)]
}
