package collectors

import (
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// Hot counts in front of a counter that every core raises at once. One shared word would cost more than a
// cache hit does, so each core has its own, and a scrape adds them up.
type Hot struct {
	counter prometheus.Counter
	cells   []cell
	// own tends to give a core the cell that it had last.
	own sync.Pool
}

type cell struct {
	count atomic.Uint64
	_     [120]byte // Processors fetch cache lines in pairs.
}

// Hot returns a quicker way to raise one of the set's counters.
func (s *Set) Hot(counter prometheus.Counter) *Hot {
	h := &Hot{counter: counter, cells: make([]cell, 4*runtime.GOMAXPROCS(0))}
	var next atomic.Uint64
	h.own.New = func() any { return &h.cells[next.Add(1)%uint64(len(h.cells))] }
	s.hot = append(s.hot, h)
	return h
}

// Inc adds one.
func (h *Hot) Inc() {
	c := h.own.Get().(*cell)
	c.count.Add(1)
	h.own.Put(c)
}

func (h *Hot) flush() {
	for i := range h.cells {
		h.counter.Add(float64(h.cells[i].count.Swap(0)))
	}
}
