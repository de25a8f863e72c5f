package keyspace_test

import (
	"fmt"
	"net"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/test/fixture"
)

// cpu returns the processor time of a server's main thread, which a busy machine does not stretch.
func cpu(r *fixture.Redis) time.Duration {
	return facts.ParseInfo(r.Client.Info(ctx, "cpu").Val()).MainThreadCPU()
}

var _ = Describe("Pacing", func() {
	It("keeps three guards together within one share of a server, whichever address they use", func() {
		r := startDebug()
		populate(r, 40_000, "key")
		spec := policy()
		spec.Scan.MaxCPUPercent = 10
		addresses := []string{r.Addr, r.Addr, fixture.StartProxy(GinkgoTB(), r.Addr).Addr}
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
		// With a share each they would take 30%. A busy machine only lowers the figure.
		Expect(float64(cpu(r)-before) / float64(time.Since(began))).To(BeNumerically("<", 0.2))
	})

	DescribeTable("charges a request for the server's work on it", func(flavor fixture.Flavor) {
		const work = "for i = 1, 2e7 do end"
		r := start(flavor)
		group, err := server.Connect(ctx, at(r.Addr))
		Expect(err).NotTo(HaveOccurred())
		defer group.Close()
		node := group.Nodes[0]
		Expect(node.Prepare(ctx, &keyspace.Pacers{}, 0.9)).To(Succeed())
		charge := func(command ...any) time.Duration {
			cost, err := node.Read(ctx, []redis.Cmder{redis.NewCmd(ctx, command...)})
			Expect(err).NotTo(HaveOccurred())
			return cost
		}

		before := cpu(r)
		own := charge("EVAL", work, 0)
		script := cpu(r) - before
		Expect(own).To(BeNumerically(">", script*8/10))

		By("leaving out another client's script that it waits for")
		other, err := net.Dial("tcp", r.Addr)
		Expect(err).NotTo(HaveOccurred())
		defer other.Close()
		Expect(fmt.Fprintf(other, "EVAL %q 0\r\n", work)).Error().NotTo(HaveOccurred())
		time.Sleep(5 * time.Millisecond) // Lets the server start on it.
		Expect(charge("PTTL", "key")).To(BeNumerically("<", script/5))
	}, everyFlavor())
})
