package batch_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/workload/internal/batch"
)

// Each call takes 10 s of a simulated clock, and callers come a second apart.
func TestBatches(t *testing.T) {
	type call struct {
		at    time.Duration
		items []int
	}
	for name, test := range map[string]struct {
		size    int
		maxWait time.Duration
		want    []call
	}{
		"callers who come during a call share the next": {9, batch.NoLimit, []call{{0, []int{0}}, {10 * time.Second, []int{1, 2, 3, 4, 5}}}},
		"a batch leaves when the next items do not fit, or fill it": {3, batch.NoLimit, []call{
			{0, []int{0}}, {2 * time.Second, []int{1, 2}}, {3 * time.Second, []int{3, 4, 5}},
		}},
		"a batch leaves when it has waited long enough": {9, 1500 * time.Millisecond, []call{
			{0, []int{0}}, {2500 * time.Millisecond, []int{1, 2, 3, 4}}, {4500 * time.Millisecond, []int{5}},
		}},
		"with NoWait, a batch waits for no call": {9, batch.NoWait, []call{
			{0, []int{0}}, {time.Second, []int{1, 2}}, {2 * time.Second, []int{3, 4}}, {3 * time.Second, []int{5}},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g, began, calls := NewWithT(t), time.Now(), make(chan call, 9)
				batcher := batch.New(test.size, test.maxWait, func(_ context.Context, items []int) []int {
					calls <- call{time.Since(began), slices.Clone(items)}
					time.Sleep(10 * time.Second)
					return items
				})
				var callers sync.WaitGroup
				for _, items := range [][]int{{0}, {1, 2}, {3, 4}, {5}} {
					callers.Go(func() {
						all, index := batcher.Do(t.Context(), items...)
						g.Expect(all[index : index+len(items)]).To(Equal(items))
					})
					time.Sleep(time.Second)
				}
				callers.Wait()
				close(calls)
				var got []call
				for c := range calls {
					got = append(got, c)
				}
				g.Expect(got).To(Equal(test.want))
			})
		})
	}
}

func TestAddLeavesTheBatchToItsFirstCaller(t *testing.T) {
	g := NewWithT(t)
	var calls [][]int
	batcher := batch.New(9, batch.NoWait, func(_ context.Context, items []int) any { calls = append(calls, items); return nil })
	g.Expect(batcher.Add()).To(BeNil())
	run := batcher.Add(1)
	g.Expect(batcher.Add(2, 3)).To(BeNil())
	run(t.Context())
	batcher.Add(4)(t.Context())
	g.Expect(calls).To(Equal([][]int{{1, 2, 3}, {4}}))
}
