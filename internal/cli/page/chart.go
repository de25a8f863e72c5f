package page

import (
	"fmt"
	"math"
	"slices"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/internal/words"
)

const maxTicks = 8

var tickSteps = []time.Duration{
	time.Second, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute,
	30 * time.Minute, time.Hour, 3 * time.Hour, 12 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour,
}

// chart is the expiry forecast: for each step, the keys due in its busiest second. A cliff is a matter
// of one second, which the sum of a step would hide.
type chart struct {
	Bars    []bar
	Ticks   []tick
	Highest int64
}

type bar struct {
	// Height is in percent, on a square-root scale so that ordinary expiry shows beside a cliff.
	Height float64
	Title  string
	Cliff  bool
}

type tick struct {
	// At is in percent of the horizon.
	At    float64
	Label string
}

func forecastChart(scan phrase.Scan) *chart {
	if len(scan.Forecast) == 0 {
		return nil
	}
	c := &chart{Highest: 1}
	for _, point := range scan.Forecast {
		c.Highest = max(c.Highest, point.Peak)
	}
	for _, point := range scan.Forecast {
		step := time.Duration(point.Seconds) * time.Second
		c.Bars = append(c.Bars, bar{
			Height: 100 * math.Sqrt(float64(point.Peak)/float64(c.Highest)),
			Title: fmt.Sprintf("%s due in the %s from %s; at most %s in one second",
				words.Plural(point.Keys, "key"), v1alpha1.Duration(step), phrase.Moment(point.Time), words.Count(point.Peak)),
			Cliff: slices.ContainsFunc(scan.Findings, func(f v1alpha1.Finding) bool {
				// A finding's time is cut to the second, and its keys can fall on either side of a step's edge.
				return f.Kind == v1alpha1.KindExpiryCliff && f.Time != nil &&
					f.Time.After(point.Time.Add(-2*time.Second)) && f.Time.Time.Before(point.Time.Add(step+time.Second))
			}),
		})
	}
	horizon := scan.Horizon()
	step := horizon / maxTicks
	if i := slices.IndexFunc(tickSteps, func(s time.Duration) bool { return s >= step }); i >= 0 {
		step = tickSteps[i]
	}
	c.Ticks = []tick{{0, "scan"}}
	for at := step; at < horizon-horizon/20; at += step {
		c.Ticks = append(c.Ticks, tick{100 * float64(at) / float64(horizon), "+" + phrase.Span(at)})
	}
	return c
}
