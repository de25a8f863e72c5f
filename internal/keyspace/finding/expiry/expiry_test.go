package expiry_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/finding/expiry"
)

func TestExpiry(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Expiry")
}

var _ = Describe("A calendar", func() {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	var calendar *expiry.Calendar
	BeforeEach(func() { calendar = expiry.NewCalendar(start, 24*time.Hour) })
	spread := func(keys int, from, over time.Duration) {
		for i := range keys {
			calendar.Add(start.Add(from + over*time.Duration(i)/time.Duration(keys)))
		}
	}

	DescribeTable("sees a cliff", func(burst, perSecond int, from time.Duration, cliffs int) {
		spread(burst, from, 100*time.Millisecond)
		spread(perSecond*120, 9*time.Minute, 2*time.Minute)
		Expect(calendar.Cliffs()).To(HaveLen(cliffs))
	},
		Entry("from 1000 keys", 1000, 0, 10*time.Minute, 1),
		Entry("not from 999", 999, 0, 10*time.Minute, 0),
		Entry("across the tick of a second", 1000, 0, 10*time.Minute-50*time.Millisecond, 1),
		Entry("at ten times the steady rate", 4600, 500, 10*time.Minute, 1),
		Entry("not at five times", 2000, 500, 10*time.Minute, 0),
		Entry("not in a steady flood", 0, 5000, 10*time.Minute, 0),
		Entry("not beyond its horizon", 5000, 0, 25*time.Hour, 0))

	It("never places keys so that they make one, however narrow the range", func() {
		for _, span := range []time.Duration{0, time.Second, 3 * time.Second, 7 * time.Second, 20 * time.Second, time.Minute} {
			calendar = expiry.NewCalendar(start, 24*time.Hour)
			placed := 0
			for range 30_000 {
				if _, ok := calendar.Place(start.Add(time.Hour), start.Add(time.Hour+span)); ok {
					placed++
				}
			}
			Expect(calendar.Cliffs()).To(BeEmpty(), span.String())
			if span >= 20*time.Second {
				Expect(placed).To(Equal(30_000), span.String())
			}
		}
	})

	DescribeTable("has no cliff once its keys are taken back, though they are read again across a tick", func(first, second time.Duration) {
		spread(3000, time.Hour+first, 0)
		cliff := calendar.Cliffs()[0]
		for left := 3000; left > 0; left-- {
			Expect(calendar.Stands(cliff)).To(Equal(left >= 1000))
			calendar.Remove(start.Add(time.Hour + second))
		}
	}, Entry("later", -time.Millisecond, time.Millisecond), Entry("earlier", time.Millisecond, -time.Millisecond))

	It("forecasts every key, and the peak of each step", func() {
		spread(3600, 0, time.Hour)
		spread(500, 30*time.Minute, 0)
		var keys, peak int64
		points := expiry.Forecast([]*expiry.Calendar{calendar, calendar})
		for _, point := range points {
			keys, peak = keys+point.Keys, max(peak, point.Peak)
		}
		Expect([]int64{int64(len(points)), keys, peak}).To(Equal([]int64{240, 8200, 1002}))
	})
})
