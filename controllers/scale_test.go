package controllers_test

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

// BenchmarkManyGuards gives the manager program 500 guards, each of a Redis 8 database with a big key to report,
// and every tenth with a mall. It takes about three minutes:
//
//	go test ./controllers -run '^$' -bench ManyGuards -benchtime 1x
func BenchmarkManyGuards(b *testing.B) {
	const guards, servers, interval = 500, 10, 2 * time.Minute
	RegisterTestingT(b)
	k8s, namespace = startCluster(b), "default"
	var redis []*fixture.Redis
	for range servers {
		redis = append(redis, fixture.StartRedis(b, fixture.RedisConfig{Args: []string{"--databases", strconv.Itoa(guards / servers)}}))
	}
	for i := range guards {
		server, database := redis[i%servers], i/servers
		fixture.Check(b, server.Client.Eval(ctx, `redis.call('SELECT', ARGV[1])
			for i = 1, 200 do redis.call('SET', 'small:' .. i, 'v') end
			return redis.call('SETRANGE', 'large', 20000, 'v')`, nil, database).Err())
		parts := []string{unlinking, fmt.Sprintf("{redis: {database: %d}, scan: {interval: %s}}", database, interval)}
		if i%servers == 0 {
			parts = append(parts, "mall: {}")
		}
		newGuard(fmt.Sprint("guard-", i), server.Addr, parts...)
	}
	p := startProcess(b, fixture.Build(b, "manager"), k8s.operator, nil, "--metrics-secure=false", "--mall-image", mallImage)
	awaitScansSince := func(since time.Time) []v1alpha1.CacheGuard {
		var list v1alpha1.CacheGuardList
		Eventually(func() bool {
			fixture.Check(b, k8s.admin.List(ctx, &list, client.InNamespace(namespace)))
			return slices.ContainsFunc(list.Items, func(guard v1alpha1.CacheGuard) bool {
				scan := guard.Status.LastScan
				return scan == nil || !scan.Complete || scan.StartTime.Time.Before(since)
			})
		}, 4*interval, 10*time.Second).Should(BeFalse())
		time.Sleep(5 * time.Second) // For the last events.
		return list.Items
	}
	writes := func() float64 { return p.sum(b, `rest_client_requests_total\S*method="(POST|PUT|PATCH|DELETE)"\S*`) }
	cpu := func() float64 { return p.sum(b, "process_cpu_seconds_total") }

	first := awaitScansSince(time.Time{})
	soonest := slices.MinFunc(first, func(a, b v1alpha1.CacheGuard) int { return a.Status.NextScanTime.Compare(b.Status.NextScanTime.Time) })
	writesBefore, cpuBefore := writes(), cpu()
	quietEnd := soonest.Status.NextScanTime.Add(-10 * time.Second) // Reading the metrics takes time too.
	quiet := time.Until(quietEnd)
	Expect(writesBefore).To(BeNumerically(">", guards))
	Expect(quiet).To(BeNumerically(">", 0), "the first round took the whole interval")
	time.Sleep(quiet)
	b.ReportMetric(quiet.Seconds(), "idle-s")
	b.ReportMetric(writes()-writesBefore, "idle-writes")
	b.ReportMetric(100*(cpu()-cpuBefore)/quiet.Seconds(), "idle-cpu-%")

	var latest time.Duration
	for i, guard := range awaitScansSince(quietEnd) {
		latest = max(latest, guard.Status.LastScan.StartTime.Sub(first[i].Status.NextScanTime.Time))
	}
	b.ReportMetric(latest.Seconds(), "latest-scan-s")
	b.ReportMetric(peakMemory(b, p.PID()), "peak-RSS-MiB")
	b.ReportMetric(0, "ns/op")
}

// peakMemory returns the most MiB that a process has had resident.
func peakMemory(t fixture.T, pid int) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	fixture.Check(t, err)
	kibibytes, err := strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(string(text))[1], 64)
	fixture.Check(t, err)
	return kibibytes / 1024
}
