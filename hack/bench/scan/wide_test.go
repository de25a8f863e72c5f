package scan

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
)

func BenchmarkScanShapes(b *testing.B) {
	const keys = fullSize / 4
	table, c := measure.NewTable(b, "Other keyspaces, through the CLI, unpaced"), newCLI(b)
	for _, other := range []struct {
		name, what, prefixes string
		shape
	}{
		{"LongNames", "Names of 1 KB", onePrefix, shape{fixture.Redis8, keys, 70, 1000}},
		{"Collections", "95% collections", onePrefix, shape{fixture.Redis8, keys, 5, 0}},
		{"Valkey", "Valkey", onePrefix, shape{fixture.Valkey, keys, 70, 0}},
		{"ValkeyMaxSize", "Valkey, with `maxSize`", `prefixes: [{prefix: "app:", bigKey: {maxSize: 1Mi}}]`, shape{fixture.Valkey, keys, 70, 0}},
	} {
		b.Run(other.name, func(b *testing.B) {
			b.ReportMetric(0, "ns/op")
			k := startKeyspace(b, other.shape)
			m := measure.Medians(scanning(b, c, k, unpaced, other.prefixes), redisCLI(b, k, "--memkeys", "--count", "1000"))
			table.Speedup(fmt.Sprintf("%s, %s", other.what, k), "s", m[0][seconds], memkeys, m[1][seconds], measure.Target{})
		})
	}
}

func BenchmarkScanHugeNames(b *testing.B) {
	const names, write = 300, `local long = string.rep('n', 1e6) for i = 1, ARGV[1] do redis.call('SET', 'app:' .. i .. long, 1) end return 1`
	table, c := measure.NewTable(b, "Names of 1 MB, through the CLI, unpaced"), newCLI(b)
	for _, others := range []int{0, fullSize / 10} {
		k := startKeyspace(b, mixed(others))
		plain := k.keys
		fixture.Check(b, k.masters[0].Client.Eval(ctx, write, nil, names).Err())
		k.keys += names
		m := measure.Medians(scanning(b, c, k, unpaced, onePrefix))[0]
		table.Figure(fmt.Sprintf("Peak memory, %d such keys and %s others", names, humanize.Comma(plain)), "MiB", m[peakMiB], measure.Target{})
	}
}

func BenchmarkScanRepair(b *testing.B) {
	const (
		repair  = `prefixes: [{prefix: "app:", ttl: {base: 10h, action: Repair}}]`
		budget  = `scan: {maxCPUPercent: 100, maxRepairsPerHour: 1000000}`
		persist = `for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('PERSIST', key) end return 1`
	)
	k, c := startKeyspace(b, mixed(fullSize/2)), newCLI(b)
	c.flags = []string{"--enforce"}
	table, client := measure.NewTable(b, "Repair, through the CLI, unpaced"), k.masters[0].Client
	m := measure.Medians(func() measure.Sample {
		fixture.Check(b, client.Eval(ctx, persist, nil).Err())
		sample := scanning(b, c, k, budget, repair)()
		if info := client.Info(ctx, "keyspace").Val(); !strings.Contains(info, fmt.Sprintf("expires=%d,", k.keys)) {
			b.Fatalf("not every key was given a TTL: %s", info)
		}
		return sample
	})[0]
	table.Figure(fmt.Sprintf("Finding %s without a TTL, and giving each one", k), "s", m[seconds], measure.Target{})
	table.Figure("Redis CPU per key", "µs", m[redisMicros], measure.Target{})
	table.Figure("Peak memory", "MiB", m[peakMiB], measure.Target{})
}

func BenchmarkScanStartUp(b *testing.B) {
	k, c, o := startKeyspace(b, mixed(1000)), newCLI(b), startOperator(b)
	table := measure.NewTable(b, "Start-up")
	command := func(args ...string) func() measure.Sample {
		return func() measure.Sample {
			cmd := exec.Command(c.program, args...)
			cmd.Stdin = strings.NewReader(manifest(k, []string{withTTLs}))
			began := time.Now()
			if output, err := cmd.CombinedOutput(); err != nil {
				b.Fatalf("cacheguard %s: %v\n%s", args[0], err, output)
			}
			return measure.Sample{seconds: time.Since(began).Seconds()}
		}
	}
	m := measure.Medians(command("--help"), command("validate", "-f", "-"), command("scan", "--redis", "redis://"+k.addr), scanning(b, o, k, onePrefix))
	for i, what := range []string{
		"`cacheguard --help`", "`cacheguard validate`", fmt.Sprintf("`cacheguard scan` of %s", k), fmt.Sprintf("From a new guard to its report on %s", k),
	} {
		table.Figure(what, "ms", 1000*m[i][seconds], measure.Target{})
	}
}
