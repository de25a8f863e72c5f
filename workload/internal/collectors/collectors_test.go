package collectors_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/internal/collectors"
)

func TestCollectors(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "collectors")
}

var _ = It("adds up the gauges of the open objects, and shows a flag only if all of them raise it", func() {
	registry := prometheus.NewRegistry()
	open := func(size float64, ready bool) *collectors.Set {
		set := collectors.NewSet("test", nil)
		set.GaugeFunc("size", "A size.", func() float64 { return size })
		set.Flag("ready", "A flag.", func() bool { return ready })
		Expect(collectors.Register(registry, set, new(int))).Error().NotTo(HaveOccurred())
		return set
	}
	gauges := func() []float64 {
		return []float64{fixture.Metric(GinkgoTB(), registry, "cacheguard_test_size"), fixture.Metric(GinkgoTB(), registry, "cacheguard_test_ready")}
	}
	first := open(2, false)
	open(3, true)
	Expect(gauges()).To(Equal([]float64{5, 0}))
	first.Unregister()
	Expect(gauges()).To(Equal([]float64{3, 1}))
})
