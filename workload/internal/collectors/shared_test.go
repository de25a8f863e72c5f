package collectors_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/queue"
)

func TestCollectors(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "collectors")
}

var _ = It("lets two lockers, limiters or handles of a queue count in one registry", func(ctx context.Context) {
	client, registry := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}).Client, prometheus.NewRegistry()
	for _, name := range []string{"a", "b"} {
		locker := lock.New(client, lock.Options{Lease: fixture.Patience, Timeout: fixture.Patience, Registerer: registry})
		Expect(locker.Do(ctx, name, func(context.Context, int64) error { return nil })).To(Succeed())

		limiter, err := limit.New(client, limit.Options{Rules: []limit.Rule{{Name: "ip", Requests: 5, Per: fixture.Patience}}, Registerer: registry})
		Expect(err).NotTo(HaveOccurred())
		Expect(limiter.Allow("ip", name)).To(HaveField("Allowed", true))

		jobs, err := queue.NewStream(client, "jobs", queue.Options{Registerer: registry})
		Expect(err).NotTo(HaveOccurred())
		Expect(jobs.Publish(ctx, queue.Job{ID: name})).To(Succeed())
	}
	for _, name := range []string{"lock_acquisitions_total", "limit_requests_total", "queue_jobs_total"} {
		Expect(fixture.Metric(GinkgoTB(), registry, "cacheguard_"+name)).To(Equal(2.0), name)
	}
})
