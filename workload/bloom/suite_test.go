package bloom_test

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/bloom"
)

func TestBloom(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	SetDefaultEventuallyPollingInterval(5 * time.Millisecond)
	RunSpecs(t, "bloom")
}

const (
	key   = "bf:product_id"
	draft = "bf:product_id:draft:{bf:product_id}"
	// stranger is an id that no test creates.
	stranger int64 = -1
)

var ctx = context.Background()

// table is a set of ids that counts its scans, and can hold one back.
type table struct {
	mu    sync.Mutex
	rows  map[int64]bool
	scans atomic.Int64
	gate  atomic.Pointer[gate]
}

type gate struct{ reached, opened chan struct{} }

func newGate() *gate { return &gate{make(chan struct{}), make(chan struct{})} }

// pass waits at the gate, if there is one, until it is opened.
func (g *gate) pass(ctx context.Context) {
	if g != nil {
		close(g.reached)
		select {
		case <-g.opened:
		case <-ctx.Done():
		}
	}
}

func span(from, n int64) (ids []int64) {
	for id := range n {
		ids = append(ids, from+id)
	}
	return ids
}

// newTable returns a table with the ids 0 to n-1.
func newTable(n int64) *table {
	t := &table{rows: map[int64]bool{}}
	t.insert(span(0, n)...)
	return t
}

func (t *table) insert(ids ...int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, id := range ids {
		t.rows[id] = true
	}
}

func (t *table) remove(id int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.rows, id)
}

func (t *table) ids() []int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Keys(t.rows))
}

// holdNext makes the next scan stop, after it has read the ids, until the gate is opened.
func (t *table) holdNext() *gate {
	g := newGate()
	t.gate.Store(g)
	return g
}

func (t *table) config() bloom.Config[int64] {
	return bloom.Config[int64]{
		Key: key, RedisTimeout: fixture.Patience, Logger: slog.New(slog.NewTextHandler(GinkgoWriter, nil)),
		Count: func(context.Context) (int64, error) { return int64(len(t.ids())), nil },
		Scan: func(ctx context.Context, add func(int64)) error {
			t.scans.Add(1)
			for _, id := range t.ids() {
				add(id)
			}
			t.gate.Swap(nil).pass(ctx)
			return ctx.Err()
		},
	}
}

type filter struct{ *bloom.Filter[int64] }

func start(client redis.UniversalClient, config bloom.Config[int64]) filter {
	GinkgoHelper()
	f, err := bloom.New(client, config)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(f.Close)
	return filter{f}
}

func (f filter) verdict(id int64) bloom.Verdict { return f.Check(ctx, id) }

// expectSound waits until the filter gives verdicts, and checks that it rules out none of the table's ids.
func (f filter) expectSound(t *table) {
	GinkgoHelper()
	Eventually(f.verdict).WithArguments(stranger).Should(Equal(bloom.Absent))
	Expect(slices.Contains(f.MayContain(ctx, t.ids()), false)).To(BeFalse())
}

// passRate returns how many per million of some absent ids pass the filter.
func (f filter) passRate(n int64) int64 {
	may := f.MayContain(ctx, span(1<<40, n))
	return int64(len(slices.DeleteFunc(may, func(may bool) bool { return !may }))) * 1e6 / n
}

func startRedis() *fixture.Redis { return fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}) }
