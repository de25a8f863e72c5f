package scans

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

// noGuards is an API server where a scan finds no peer, and no guard to report its progress to.
type noGuards struct{ client.Client }

func (noGuards) List(context.Context, client.ObjectList, ...client.ListOption) error { return nil }

func (noGuards) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return status.ErrGone
}

var _ = It("gives every guard of a server the same set of pacers, under any address, and no guard of another server", func(ctx context.Context) {
	runner := NewRunner(status.Writer{Client: noGuards{}, Live: noGuards{}}, nil, redisconn.NewMemory(512<<20), client.ObjectKey{}, logr.Discard())
	workerOf := func(address string) *worker {
		w := newWorker(runner, client.ObjectKey{Name: address}, assignment{})
		w.guard = &v1alpha1.CacheGuard{Spec: v1alpha1.CacheGuardSpec{
			Redis:   v1alpha1.Redis{Addresses: []string{address}, Timeout: v1alpha1.Duration(fixture.Patience)},
			Scan:    v1alpha1.Scan{MaxCPUPercent: 10},
			HotKeys: &v1alpha1.HotKeys{Source: v1alpha1.HotKeySourceHotkeys, Window: v1alpha1.Duration(time.Second)},
		}}
		w.settings, w.saved = redisconn.FromSpec(w.guard.Spec.Redis, ""), &v1alpha1.CacheGuardStatus{}
		return w
	}
	shared, other := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}), fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{})

	By("occupying one server, as a scan that samples its traffic does")
	masters, err := keyspace.Probe(ctx, workerOf(shared.Addr).settings)
	Expect(err).NotTo(HaveOccurred())
	occupied := make(chan struct{})
	go func() {
		_ = runner.pacers.NewPacer(masters[0].ID, 1).Alone(ctx, func() error {
			close(occupied)
			<-ctx.Done()
			return nil
		})
	}()
	<-occupied

	ended := make(chan struct{}, 2)
	for _, address := range []string{shared.Addr, fixture.StartProxy(GinkgoTB(), shared.Addr).Addr} {
		go func() {
			_, _ = workerOf(address).scan(ctx, nil) // It may end only with the spec.
			ended <- struct{}{}
		}()
	}
	Expect(workerOf(other.Addr).scan(ctx, nil)).To(HaveField("Complete", true))
	Consistently(ended, 500*time.Millisecond).ShouldNot(Receive())
	Expect(shared.Client.Info(ctx, "commandstats").Result()).NotTo(ContainSubstring("cmdstat_scan:"))
})

var _ = DescribeTable("Storing a scan's deletions", func(before, unlinks, writes, mostUnstored int) {
	o := &outcome{unlinkedBefore: int64(before)}
	var written, most int64
	for range unlinks {
		if o.mustStore() {
			written, o.unstored = written+1, 0
		}
		o.unlinked, o.unstored = o.unlinked+1, o.unstored+1
		most = max(most, o.unstored)
	}
	Expect(written).To(BeEquivalentTo(writes))
	Expect(most).To(BeEquivalentTo(mostUnstored))
},
	Entry("costs no write of its own for a single one", 0, 1, 0, 1),
	Entry("is done one by one for the whole default budget", 0, 100, 99, 1),
	Entry("is done 20 at a time once the hour has had 100", 100, 100, 4, 20),
)
