package keyspace_test

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

// soundReplies are those of a Cluster of one node, with a slow command and one big key that has no TTL.
func soundReplies() map[string]string {
	bulk, array := fixture.Bulk, fixture.Array
	return map[string]string{
		"HELLO":          array(bulk("mode"), bulk("cluster")),
		"CLUSTER SHARDS": "-ERR unknown subcommand\r\n",
		"CLUSTER SLOTS":  array(array(":0\r\n", ":16383\r\n", array(bulk(""), ":0\r\n"))),
		"CLUSTER NODES":  bulk("id :1 myself,master - 0 0 1 connected 0-16383\n"),
		"INFO": bulk("redis_version:8.8.0\r\nrole:master\r\nrun_id:1\r\nmaxmemory:100\r\nused_memory:10\r\nmaxmemory_policy:allkeys-lfu\r\n" +
			"db0:keys=1,expires=0\r\ndb0_distrib_hashes_items:1K=1\r\n"),
		"CLIENT": "+OK\r\n", "PING": "+PONG\r\n", "DBSIZE": ":1\r\n", "CONFIG": array(bulk("lazyfree-lazy-expire"), bulk("yes")), "ACL": "+OK\r\n",
		"SLOWLOG": array(array(":1\r\n", ":1800000000\r\n", ":9000000\r\n", array(bulk("GET"), bulk("big:1")))),
		"COMMAND": array(array(bulk("get"), ":2\r\n", array(), ":1\r\n", ":1\r\n", ":1\r\n")),
		"SCAN":    array(bulk("0"), array(bulk("big:1"))),
		"MEMORY":  ":2000000\r\n", "TYPE": "+hash\r\n", "HLEN": ":2000\r\n", "PTTL": ":-1\r\n", "OBJECT": ":1\r\n", "EVAL": bulk("done"),
		"HOTKEYS START": "+OK\r\n", "HOTKEYS GET": array(array(bulk("collection-start-time-unix-ms"), ":0\r\n", bulk("by-net-bytes"), array())),
	}
}

// corruptions returns a reply with each of its lines, or strings, replaced in turn by something odd.
func corruptions(reply string) (corrupt []string) {
	odd := []string{
		"$-1\r\n", "*0\r\n", "-ERR odd\r\n", ":-9223372036854775808\r\n", ":9223372036854775807\r\n", ":-5\r\n", ":999999999999\r\n",
		"%1\r\n*0\r\n_\r\n", fixture.Bulk(""), fixture.Bulk(strings.Repeat("\xff:", 100_000)),
	}
	corrupt = slices.Clone(odd)
	for at := 0; at < len(reply); {
		end := at + strings.Index(reply[at:], "\r\n") + 2
		var length int
		if _, err := fmt.Sscanf(reply[at:end], "$%d", &length); err == nil {
			end += length + 2
		}
		if at > 0 && reply[at] != '*' {
			for _, value := range odd {
				corrupt = append(corrupt, reply[:at]+value+reply[end:])
			}
		}
		at = end
	}
	return corrupt
}

var _ = Describe("A server whose replies are odd", func() {
	var scanOf func(replies map[string]string) v1alpha1.Report
	BeforeEach(func() {
		var current atomic.Pointer[map[string]string]
		answers := map[string]fixture.Answer{}
		for command := range soundReplies() {
			answers[command] = func(w io.Writer, _ []string) { _, _ = io.WriteString(w, (*current.Load())[command]) }
		}
		answers["SCAN 0"], answers["SCAN"] = answers["SCAN"], nil // The walk ends with its second page.
		settings := at(fixture.StartMock(GinkgoTB(), answers))
		spec := policy(`hotKeys: {maxFrequency: 100, window: 1s}`,
			`prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}, ttl: {base: 1h, action: Repair}}]`)
		scanOf = func(replies map[string]string) v1alpha1.Report {
			current.Store(&replies)
			result, _ := tryScan(ctx, settings, spec, keyspace.Options{}) // Most of these scans fail, as they should.
			return report.ForStatus(result.Report)
		}
	})
	expectStorable := func(command, reply string) {
		GinkgoHelper()
		replies := soundReplies()
		replies[command] = reply
		stored, err := json.Marshal(scanOf(replies))
		Expect(err).NotTo(HaveOccurred())
		Expect(json.Unmarshal(stored, &v1alpha1.Report{})).To(Succeed(), "%s: %.200q", command, reply)
		Expect(len(stored)).To(BeNumerically("<", 8<<10), "%s: %.200q", command, reply)
	}

	It("causes no panic, and leaves a report that a status can hold", func() {
		Expect(scanOf(soundReplies())).To(HaveField("Unlinked", BeEquivalentTo(1)))
		for _, command := range slices.Sorted(maps.Keys(soundReplies())) {
			for _, reply := range corruptions(soundReplies()[command]) {
				expectStorable(command, reply)
			}
		}
	})

	It("does no more harm with the values in INFO", func() {
		fields := []string{"redis_version", "run_id", "maxmemory", "used_memory", "maxmemory_policy", "db0", "db0_distrib_hashes_items", "used_cpu_sys_main_thread"}
		for _, value := range []string{"", "-9223372036854775808", "9223372036854775807", "K=1,9EE=-1,-1K=,=", strings.Repeat("\xff", 100_000)} {
			for _, field := range fields {
				expectStorable("INFO", fixture.Bulk("redis_version:8.8.0\r\nmaxmemory:100\r\nused_memory:99\r\n"+field+":"+value+"\r\n"))
			}
		}
		var databases strings.Builder
		for i := range 100_000 {
			fmt.Fprintf(&databases, "db%d:keys=1,expires=0\r\n", i)
		}
		expectStorable("INFO", fixture.Bulk(databases.String()))
	})
})
