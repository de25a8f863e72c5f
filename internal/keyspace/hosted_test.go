package keyspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/test/fixture"
)

type forwarder = func(args ...string) string

// quirk is one way in which a service differs from Redis.
type quirk = fixture.Handler

// behind starts a proxy with these quirks, of which the first is nearest to the client, and returns its address.
func behind(r *fixture.Redis, quirks ...quirk) string {
	return fixture.StartFront(GinkgoTB(), r.Addr, func(args []string, forward forwarder) string {
		for _, q := range slices.Backward(quirks) {
			next := forward
			forward = func(args ...string) string { return q(args, next) }
		}
		return forward(args...)
	})
}

// is reports whether a command starts with these words.
func is(args []string, command string) bool {
	words := strings.Fields(command)
	return len(args) >= len(words) && slices.EqualFunc(args[:len(words)], words, strings.EqualFold)
}

func answering(command, reply string) quirk {
	return func(args []string, forward forwarder) string {
		if is(args, command) {
			return reply
		}
		return forward(args...)
	}
}

func refusing(command string) quirk { return answering(command, "-ERR unknown command\r\n") }

// editingInfo replaces the lines of INFO that start with a match of the pattern.
func editingInfo(pattern, lines string) quirk {
	matching := regexp.MustCompile(`(?m)^(?:` + pattern + `).*\n`)
	if lines != "" {
		lines += "\r\n"
	}
	return func(args []string, forward forwarder) string {
		reply := forward(args...)
		if is(args, "INFO") && strings.HasPrefix(reply, "$") {
			return fixture.Bulk(matching.ReplaceAllString(fixture.Unbulk(reply), lines))
		}
		return reply
	}
}

// onlyInfo answers every INFO with these fields.
func onlyInfo(fields ...string) quirk {
	return answering("INFO", fixture.Bulk(strings.Join(fields, "\r\n")+"\r\n"))
}

// withCursors hands out SCAN's cursors, but for 0, with a prefix.
func withCursors(prefix string) quirk {
	return func(args []string, forward forwarder) string {
		if !is(args, "SCAN") {
			return forward(args...)
		}
		const width = 6
		if args[1] != "0" {
			own, given := strings.CutPrefix(args[1], prefix)
			if !given || len(own) != width {
				return "-ERR invalid cursor\r\n"
			}
			args[1] = strings.TrimLeft(own, "0")
		}
		parts := strings.SplitN(forward(args...), "\r\n", 4)
		if len(parts) < 4 || parts[2] == "0" {
			return strings.Join(parts, "\r\n")
		}
		return "*2\r\n" + fixture.Bulk(fmt.Sprintf("%s%0*s", prefix, width, parts[2])) + parts[3]
	}
}

// oneShard presents a server as a Cluster of one master, at the address that the client dialled.
func oneShard(nodes string) []quirk {
	bulk, array := fixture.Bulk, fixture.Array
	return []quirk{
		answering("HELLO", array(bulk("mode"), bulk("cluster"))), refusing("CLUSTER SHARDS"), answering("CLUSTER NODES", nodes),
		answering("CLUSTER SLOTS", array(array(":0\r\n", ":16383\r\n", array(bulk(""), ":0\r\n")))),
	}
}

// enterpriseSlowLog has one entry in the form of Redis Enterprise.
var enterpriseSlowLog = fixture.Array(fixture.Array(
	":7\r\n", ":1800000000\r\n", ":9000000\r\n", fixture.Bulk("Complexity info: N:5000"), fixture.Array(fixture.Bulk("SMEMBERS"), fixture.Bulk("friends"))))

// serviceQuirks holds what each service does besides lacking commands.
var serviceQuirks = map[string][]quirk{
	"ElastiCache Serverless": append(oneShard(fixture.Bulk("id :6379 myself,master - 0 0 0 connected 0-16383\n")),
		onlyInfo("redis_version:7.1", "redis_mode:cluster", "run_id:0", "role:master", "cluster_enabled:1"), withCursors("9286422431637")),
	"Redis Cloud and Enterprise": append(
		oneShard(fixture.Bulk("a 10.0.0.1:12000 myself,master - 0 0 1 connected 0-8191\nb 10.0.0.1:12000 master - 0 0 2 connected 8192-16383\n")),
		answering("SLOWLOG GET", enterpriseSlowLog), refusing("CONFIG GET lazyfree-lazy-expire"), refusing("CONFIG GET save"),
		editingInfo("maxmemory|used_cpu", "")),
	"Upstash": {
		answering("COMMAND", fixture.Array()), answering("CONFIG GET", fixture.Array()), answering("INFO keysizes", fixture.Bulk("# Keysizes\r\n")),
		editingInfo("run_id|used_cpu|master_replid|mem_allocator", ""), editingInfo("# Server", "upstash_version:1.13.3"),
	},
	"Dragonfly": {
		editingInfo("run_id|mem_allocator", ""), editingInfo("maxmemory_policy", "cache_mode:store"), editingInfo("# Server", "dragonfly_version:df-v1.30.0"),
	},
}

// documentedServices returns the cells of each row in the table of hosted services.
func documentedServices() (rows [][]string) {
	page, err := os.ReadFile(filepath.Join("..", "..", "docs", "safety.md"))
	if err != nil {
		panic(err) // Specs are still being declared.
	}
	_, table, _ := strings.Cut(string(page), "| Service | Lacks | `maxSize` | Full memory | Hot keys by `Monitor` | Slow commands | Advice on settings |\n")
	table, _, _ = strings.Cut(table, "\n\n")
	for _, line := range strings.Split(table, "\n")[1:] {
		rows = append(rows, strings.Split(strings.Trim(line, "| "), " | "))
	}
	return rows
}

var _ = Describe("A hosted service", func() {
	It("has a row in the manual", func() {
		for name := range serviceQuirks {
			Expect(documentedServices()).To(ContainElement(ContainElement(name)))
		}
	})

	for _, row := range documentedServices() {
		It("gives what the manual says: "+row[0], func() {
			r := start(fixture.Redis7, "--maxmemory", "1gb")
			repeat(r, 300, "'SET', 'key:' .. i, i")
			hash(r.Client, "big:1", 101)
			do(r, "MSET", "c:1", "v", "sized:1", "v")
			var quirks []quirk
			for _, command := range regexp.MustCompile("`(.+?)`").FindAllStringSubmatch(row[1], -1) {
				quirks = append(quirks, refusing(command[1]))
			}
			settings := at(behind(r, append(quirks, serviceQuirks[row[0]]...)...))

			changed := scanWith(settings, policy(`prefixes: [{prefix: "c:", ttl: {base: 1h, action: Repair}},
				{prefix: "big:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}]`), keyspace.Options{})
			Expect([]int64{changed.Keys, changed.Unlinked, changed.Repaired}).To(Equal([]int64{303, 1, 1}))
			Expect(reason(changed)).To(Equal(v1alpha1.ReasonCompliant))

			result := scanWith(settings, policy(`prefixes: [{prefix: "sized:", bigKey: {maxSize: 1Mi}}]`, `hotKeys: {source: Monitor, window: 1s}`), keyspace.Options{})
			for i, name := range []string{v1alpha1.CheckBigKeys, v1alpha1.CheckMemory, v1alpha1.CheckHotKeys, v1alpha1.CheckSlowCommands, v1alpha1.CheckServerConfig} {
				// A check that has findings also says what it could not look at.
				c := checkNamed(result, name)
				unknown := c.Result == v1alpha1.CheckUnknown || strings.Contains(c.Message, "Not every setting")
				Expect(row[2+i]).To(BeElementOf("Not stated", map[bool]string{true: "`Unknown`", false: "Works"}[unknown]), "%+v", c)
			}
		})
	}

	DescribeTable("is walked to the end, whatever its cursors", func(prefix string) {
		r := startDebug()
		populate(r, 10_000, "key")
		Expect(scanWith(at(behind(r, withCursors(prefix))), policy(), keyspace.Options{}).Keys).To(BeEquivalentTo(10_000))
	}, Entry("of over 64 bits", "9999999999999999999"), Entry("with leading zeros", "000"), Entry("that are not numbers", "shard1-"))

	It("is scanned without CLUSTER NODES if it has one master, and not if it has several", func() {
		r := start(fixture.Redis7)
		hash(r.Client, "big:1", 101)
		Expect(scanWith(at(behind(r, oneShard("-ERR unknown subcommand\r\n")...)), policy(unlinkBig), keyspace.Options{}).Unlinked).To(BeEquivalentTo(1))
		settings := as("~* +@all -cluster|nodes", fixture.StartCluster(GinkgoTB(), fixture.RedisConfig{}, fixture.RedisConfig{}).Masters...)
		Expect(expectCutShort(ctx, settings, keyspace.Options{})).To(MatchError(ContainSubstring("CLUSTER NODES was refused")))
	})

	DescribeTable("has its memory judged only by what its INFO says", func(expected v1alpha1.CheckResult, fields ...string) {
		r := start(fixture.Redis7)
		do(r, "SET", "key", "v")
		result := scanWith(at(behind(r, onlyInfo(append(fields, "maxmemory:1000")...))), policy(), keyspace.Options{})
		Expect(checkNamed(result, v1alpha1.CheckMemory)).To(HaveField("Result", expected))
	},
		Entry("with no use stated", v1alpha1.CheckUnknown, "maxmemory_policy:noeviction"),
		Entry("with a use of 0", v1alpha1.CheckUnknown, "used_memory:0", "maxmemory_policy:noeviction"),
		Entry("with no policy", v1alpha1.CheckUnknown, "used_memory:990"),
		Entry("with a policy of its own", v1alpha1.CheckUnknown, "used_memory:990", "maxmemory_policy:optimistic-volatile"),
		Entry("as a cache with no keyspace section", v1alpha1.CheckPassed, "used_memory:990", "maxmemory_policy:allkeys-lru"),
		Entry("as a volatile cache with no keyspace section", v1alpha1.CheckUnknown, "used_memory:990", "maxmemory_policy:volatile-lru"),
		Entry("as Dragonfly in cache mode", v1alpha1.CheckPassed, "used_memory:990", "cache_mode:cache", "maxmemory_policy:eviction", "db0:keys=1"),
		Entry("as Dragonfly as a store", v1alpha1.CheckFailed, "used_memory:990", "cache_mode:store", "db0:keys=1"))

	It("has the TTLs of its fields respected though its INFO has no keyspace section", func() {
		r := start(fixture.Redis8)
		do(r, "HSETEX", "c:fields", "EX", 600, "FIELDS", 1, "f", "v")
		Expect(scanWith(at(behind(r, editingInfo("db0|# Keyspace", ""))), policy(repairTTL), keyspace.Options{}).KeyFindings).To(BeZero())
	})

	DescribeTable("is known by its address if its run_id is not its own", func(line string) {
		addr := behind(start(fixture.Redis7), editingInfo("run_id", line))
		Expect(keyspace.Probe(ctx, at(addr))).To(ConsistOf(HaveField("ID", addr)))
	}, Entry("0", "run_id:0"), Entry("absent", ""), Entry("all zeros", "run_id:"+strings.Repeat("0", 40)), Entry("an address", "run_id:redis.example.com:6379"))

	It("has keys of every type changed through a proxy that checks scripts", func() {
		r := start(fixture.Redis8)
		hash(r.Client, "big:hash", 101)
		for _, call := range []string{"'RPUSH', 'big:list', i", "'SADD', 'big:set', i", "'ZADD', 'big:zset', i, i", "'XADD', 'big:stream', '*', 'f', i", "'ARSET', 'big:array', i, i"} {
			repeat(r, 101, call)
		}
		do(r, "MSET", "big:string", strings.Repeat("x", 2000), "c:1", "v")
		result := scanWith(at(fixture.StartScriptChecker(GinkgoTB(), r.Addr).Addr), policy(`prefixes: [{prefix: "c:", ttl: {base: 1h, action: Repair}},
			{prefix: "big:", bigKey: {maxElements: 100, maxSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}]`), keyspace.Options{})
		Expect([]int64{result.Unlinked, result.Repaired}).To(Equal([]int64{7, 1}))
	})
})
