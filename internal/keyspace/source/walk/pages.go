package walk

import (
	"sync"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

const (
	smallestPage, largestPage = 100, 4000
	// Unpaced, smaller pages spend the server's time on system calls, and larger ones on cache misses. Only
	// a slow network calls for the largest.
	smallestUnpacedPage, largestUnpacedPage = 1000, 8000
	// pageBytes is how much the names in one page should take at most. It overrides the smallest sizes.
	pageBytes = 1 << 20
	// Nothing tells how long names are before they arrive. So the first page is small, and no later one is
	// over pageGrowth times all those before it: long names that are common enough to fill it have shown by then.
	firstPage, pageGrowth = 8, 2
	// burst is how long a paced round trip should hold the server, and so delay its other clients.
	burst = 300 * time.Microsecond
)

// pageSizer chooses SCAN's COUNT: small enough that other clients hardly wait and that the names take little
// memory, and large enough that a distant server is not left idle for longer than the pace asks.
type pageSizer struct {
	mu sync.Mutex
	// Recent averages for each unit of COUNT, in nanoseconds and in bytes.
	listing, measuring, bytes float64
	// The sums of COUNT and of the names' lengths, which remember long names that are rare.
	totalCount, totalBytes float64
}

func (s *pageSizer) next(node *server.Node) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.totalCount == 0 {
		return firstPage
	}
	share := node.Pacer.Share()
	smallest, largest := float64(smallestPage), float64(largestPage)
	if share >= 1 {
		smallest, largest = smallestUnpacedPage, largestUnpacedPage
	}
	target := max(float64(burst), float64(node.Latency())*share)
	byTime := min(max(target/max(s.listing, s.measuring, 1), smallest), largest)
	byBytes := pageBytes / max(s.bytes, s.totalBytes/s.totalCount, 1)
	return int64(max(min(byTime, byBytes, pageGrowth*s.totalCount), 1))
}

func (s *pageSizer) listed(count int64, cost time.Duration, names []string) {
	bytes := 0.0
	for _, name := range names {
		bytes += float64(len(name))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totalCount += float64(count)
	s.totalBytes += bytes
	averageCost(&s.listing, count, cost)
	// Longer names count at once, since a Cluster node lists those with one hash tag together.
	average(&s.bytes, bytes/float64(count))
	s.bytes = max(s.bytes, bytes/float64(count))
}

func (s *pageSizer) measured(count int64, cost time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	averageCost(&s.measuring, count, cost)
}

// overflowed starts again from pages of one key, after a page whose names did not fit in a reply.
func (s *pageSizer) overflowed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.totalCount, s.totalBytes, s.bytes = 1, pageBytes, pageBytes
}

// averageCost leaves out small pages, whose cost is mostly that of any round trip.
func averageCost(mean *float64, count int64, cost time.Duration) {
	if count >= smallestPage {
		average(mean, float64(cost)/float64(count))
	}
}

func average(mean *float64, sample float64) {
	if *mean == 0 {
		*mean = sample
	}
	*mean += (sample - *mean) / 8
}
