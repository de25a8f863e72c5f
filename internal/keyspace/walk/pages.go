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
	// pageBytes bounds the names in one page, once their length is known.
	pageBytes = 1 << 20
	// burst is how long a paced round trip should hold the server, and so delay its other clients.
	burst = 300 * time.Microsecond
)

// pageSizer chooses SCAN's COUNT: small enough that other clients hardly wait, and large enough that a
// distant server is not left idle for longer than the pace asks.
type pageSizer struct {
	mu sync.Mutex
	// Recent averages for each unit of COUNT, in nanoseconds and in bytes.
	listing, measuring, bytes float64
}

func (s *pageSizer) next(node *server.Node) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing == 0 {
		return smallestPage
	}
	smallest, largest := float64(smallestPage), float64(largestPage)
	if node.Share() >= 1 {
		smallest, largest = smallestUnpacedPage, largestUnpacedPage
	}
	target := max(float64(burst), float64(node.Latency())*node.Share())
	count := min(max(target/max(s.listing, s.measuring), smallest), largest)
	return int64(max(min(count, pageBytes/(s.bytes+1)), 1))
}

func (s *pageSizer) listed(count int64, cost time.Duration, names []string) {
	bytes := 0
	for _, name := range names {
		bytes += len(name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	average(&s.listing, float64(cost+1)/float64(count))
	average(&s.bytes, float64(bytes)/float64(count))
}

func (s *pageSizer) measured(count int64, cost time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	average(&s.measuring, float64(cost)/float64(count))
}

func average(mean *float64, sample float64) {
	if *mean == 0 {
		*mean = sample
	}
	*mean += (sample - *mean) / 8
}
