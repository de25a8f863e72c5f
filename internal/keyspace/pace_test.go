package keyspace_test

import (
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/stall"
)

// cpu returns the processor time of a server's main thread, which a busy machine does not stretch.
func cpu(r *fixture.Redis) time.Duration {
	return server.ParseInfo(r.Client.Info(ctx, "cpu").Val()).MainThreadCPU()
}

var _ = Describe("Pacing", func() {
	It("keeps three guards together within one share of a server, whichever address they use", func() {
		r := startDebug()
		populate(r, 40_000, "key")
		spec := policy()
		spec.Scan.MaxCPUPercent = 10
		addresses := []string{r.Addr, r.Addr, fixture.StartProxy(GinkgoTB(), r.Addr).Addr}
		stall.Retry(func(g Gomega) {
			options := keyspace.Options{Pacers: &keyspace.Pacers{}}
			began, before := time.Now(), cpu(r)
			var scans sync.WaitGroup
			for _, address := range addresses {
				scans.Go(func() {
					defer GinkgoRecover()
					scanWith(at(address), spec, options)
				})
			}
			scans.Wait()
			g.Expect(float64(cpu(r)-before) / float64(time.Since(began))).To(BeNumerically("<", 0.15))
		})
	})
})
