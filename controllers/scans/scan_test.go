package scans

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = It("gives every guard of a server the same set of pacers, under any address, and no guard of another server", func() {
	op := newOperator()
	shared, other := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}), fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})
	sampling := func(name, addr string) *worker {
		guard := newGuard(name, addr)
		guard.Spec.HotKeys = &v1alpha1.HotKeys{Source: v1alpha1.HotKeySourceHotkeys, Window: v1alpha1.Duration(time.Second)}
		return op.startWorker(guard)
	}
	direct, proxied := sampling("direct", shared.Addr), sampling("proxied", fixture.StartProxy(GinkgoTB(), shared.Addr).Addr)

	By("occupying one server, as a scan that samples its traffic does")
	masters, err := direct.probe(op.ctx)
	Expect(err).NotTo(HaveOccurred())
	occupied := make(chan struct{})
	inBackground(func() error {
		return op.pacers.NewPacer(masters[0].ID, 1).Alone(op.ctx, func() error {
			close(occupied)
			<-op.ctx.Done()
			return nil
		})
	})
	Eventually(occupied).Should(BeClosed())

	first := inBackground(func() *outcome { return direct.scan(op.ctx, &job{}) })
	second := inBackground(func() *outcome { return proxied.scan(op.ctx, &job{}) })
	Expect(op.runJob(sampling("other", other.Addr), &job{}).err).To(Succeed())
	Consistently(func() int { return len(first) + len(second) }, 500*time.Millisecond).Should(BeZero())
	Expect(shared.Client.Info(op.ctx, "commandstats").Result()).NotTo(ContainSubstring("cmdstat_scan:"))
})
