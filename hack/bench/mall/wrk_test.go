package mall_test

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
)

const connections = 64

// load is what wrk sends. The zero method is GET and the zero status 200.
type load struct {
	method, path, body, header string
	status                     int
	// One of these may replace {n}: with a Zipf mix of the numbers up to zipf, or with those from count on,
	// which start again after upTo if that is set.
	zipf, count, upTo int
}

// send keeps 64 connections busy for some seconds, and returns the "requests" answered and their "rate".
func (l load) send(b *testing.B, url string, seconds int) measure.Sample {
	args := []string{"-t1", fmt.Sprint("-c", connections), fmt.Sprintf("-d%ds", seconds), "--timeout=20s", "-s", "load.lua"}
	if l.header != "" {
		args = append(args, "-H", l.header)
	}
	args = append(args, url, "--", strconv.Itoa(cmp.Or(l.status, http.StatusOK)), cmp.Or(l.method, http.MethodGet), l.path, l.body)
	if l.zipf > 0 {
		args = append(args, "zipf", strconv.Itoa(l.zipf))
	} else if l.count > 0 {
		args = append(args, "count", strconv.Itoa(l.count), strconv.Itoa(cmp.Or(l.upTo, math.MaxInt32)))
	}
	output, err := exec.Command("wrk", args...).CombinedOutput()
	_, result, _ := strings.Cut(string(output), "\nresult ")
	var requests, microseconds, failed float64
	if _, unread := fmt.Sscan(result, &requests, &microseconds, &failed); err != nil || unread != nil || failed > 0 || requests == 0 {
		b.Fatalf("%s %s got wrong answers or none (%v):\n%s", l.method, l.path, err, output)
	}
	return measure.Sample{"requests": requests, "rate": requests / microseconds * 1e6}
}

// against returns a contender. If the load counts, each round goes on where the last one ended.
func (l load) against(b *testing.B, url string, seconds int) func() measure.Sample {
	return func() measure.Sample {
		sample := l.send(b, url, seconds)
		if l.count > 0 {
			l.count += int(sample["requests"]) + connections + 1 // Some were under way at the end.
		}
		return sample
	}
}

func must[T any](value T, err error) func(*testing.B) T {
	return func(b *testing.B) T {
		b.Helper()
		fixture.Check(b, err)
		return value
	}
}
