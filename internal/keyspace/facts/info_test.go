package facts_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

func TestFacts(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Facts")
}

const info = "# CPU\r\nused_cpu_sys_main_thread:0.25\r\nused_cpu_user_main_thread:1.000001\r\n\r\n" +
	"db10:keys=7,expires=2,avg_ttl=0\r\ndb2:keys=1,expires=0\r\ndb2_distrib_hashes_items:1=3,512=1,16K=2,4M=1\r\ndb10_distrib_hashes_items:8=7\r\n"

var _ = Describe("INFO", func() {
	It("gives the main thread's time and the databases", func() {
		Expect(facts.ParseInfo(info).MainThreadCPU()).To(Equal(1250001 * time.Microsecond))
		Expect(facts.ParseInfo(info).Databases()).To(Equal([]facts.DatabaseCounts{{Index: 2, Keys: 1}, {Index: 10, Keys: 7, Expires: 2}}))
	})

	It("gives one database's histograms, in the buckets of the lengths that they stand for", func() {
		var hashes facts.Histogram
		hashes[facts.Bucket(1)], hashes[facts.Bucket(1023)], hashes[facts.Bucket(20_000)], hashes[facts.Bucket(5e6)] = 3, 1, 2, 1
		Expect(facts.ParseInfo(info).Keysizes(2)).To(And(HaveKeyWithValue("hash", hashes), HaveKeyWithValue("set", facts.Histogram{})))
	})
})

func FuzzParseInfo(f *testing.F) {
	f.Add(info)
	f.Add("db0_distrib_sets_items:K=1,-1=2,9999999999999E=3,=\ndb-1:keys\n:")
	f.Fuzz(func(t *testing.T, reply string) {
		info := facts.ParseInfo(reply)
		info.MainThreadCPU()
		NewWithT(t).Expect(info.Keysizes(0)).To(HaveLen(5))
		NewWithT(t).Expect(len(info.Databases())).To(BeNumerically("<=", len(info)))
	})
}
