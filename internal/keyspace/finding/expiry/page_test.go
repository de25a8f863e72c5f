package expiry_test

import (
	"math/rand/v2"
	"runtime"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
)

var _ = Describe("A calendar's pages", func() {
	const month = 32 * 24 * time.Hour
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}

	DescribeTable("take little memory for keys that are spread over a month", func(keys, limit int) {
		before, calendar := heap(), expiry.NewCalendar(start, month)
		for i := range keys {
			calendar.Add(start.Add(month / time.Duration(keys) * time.Duration(i)))
		}
		Expect(heap() - before).To(BeNumerically("<", limit))
		runtime.KeepAlive(calendar)
	}, Entry("few", 20_000, 1<<20), Entry("many", 3_000_000, 7<<20))

	It("count exactly, however full they become or empty again", func() {
		random := rand.New(rand.NewPCG(1, 2))
		calendar, counts := expiry.NewCalendar(start, month), map[time.Time]int64{}
		for step := range 60_000 {
			due := start.Add(time.Duration(random.IntN(1<<random.IntN(13))) * time.Second / 2)
			if removing := step/10_000%2 == 1; removing && counts[due] > 0 {
				calendar.Remove(due)
				counts[due]--
			} else {
				counts[due]++
				Expect(calendar.Add(due)).To(Equal(counts[due]))
			}
		}
	})
})
