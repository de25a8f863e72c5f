package keyspace_test

import (
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

// unreadable holds replies that no command gives. The empty one closes the connection.
var unreadable = []string{
	"$-1\r\n", "*3\r\n$-1\r\n-ERR nested\r\n:1\r\n", "*2\r\n*2\r\n-ERR nested\r\n*1\r\n:1\r\n:2\r\n", "%1\r\n+a\r\n+b\r\n", "#t\r\n",
	"*99999999999\r\n", "not the protocol\r\n", "",
}

var _ = Describe("A reply that cannot be read", func() {
	var r *fixture.Redis
	BeforeEach(func() { r = start(fixture.Redis8) })
	// each scans once for each reply to a command.
	each := func(command string, replies []string, spec v1alpha1.CacheGuardSpec, judge func(*report.Result, string)) {
		GinkgoHelper()
		var reply atomic.Value
		addr := behind(r, func(args []string, forward forwarder) string {
			return answering(command, reply.Load().(string))(args, forward)
		})
		for _, text := range replies {
			reply.Store(text)
			result, err := tryScan(ctx, at(addr), spec, keyspace.Options{})
			Expect(err).NotTo(HaveOccurred(), "%q", text)
			judge(result, text)
		}
	}

	It("is not what Redis Enterprise's slow log is", func() {
		result := scanWith(at(behind(r, answering("SLOWLOG", enterpriseSlowLog))), policy(), keyspace.Options{})
		Expect(findings(result, v1alpha1.KindSlowCommand)).To(ConsistOf(And(HaveField("Key", "friends"), saying("SMEMBERS took 9s"))))
	})

	It("hides no other entry of the slow log", func() {
		mixed := "*2\r\n:5\r\n" + enterpriseSlowLog[len("*1\r\n"):]
		result := scanWith(at(behind(r, answering("SLOWLOG", mixed))), policy(), keyspace.Options{})
		Expect(checkNamed(result, v1alpha1.CheckSlowCommands)).To(And(saying("1 slow command"), saying("SLOWLOG GET")))
	})

	DescribeTable("leaves that piece in doubt, and the scan whole", func(command, affected, fields string) {
		do(r, "SET", "small", "v")
		hash(r.Client, "long", 6000)
		each(command, unreadable, policy(fields), func(result *report.Result, reply string) {
			Expect(checkNamed(result, affected)).To(And(saying(command), Not(saying("allow it"))), "%q", reply)
			Expect(findings(result, v1alpha1.KindBigKey)).To(ConsistOf(And(HaveField("Key", "long"), HaveField("Elements", int64(6000)))), "%q", reply)
			Expect(result.Keys).To(BeEquivalentTo(2))
		})
	},
		Entry(nil, "SLOWLOG GET", v1alpha1.CheckSlowCommands, "prefixes: []"), Entry(nil, "CONFIG GET", v1alpha1.CheckServerConfig, "prefixes: []"),
		Entry(nil, "COMMAND INFO", v1alpha1.CheckServerConfig, "prefixes: []"), Entry(nil, "ACL DRYRUN", v1alpha1.CheckServerConfig, "prefixes: []"),
		Entry(nil, "CLIENT NO-TOUCH", v1alpha1.CheckCoverage, "prefixes: []"), Entry(nil, "HOTKEYS", v1alpha1.CheckHotKeys, "hotKeys: {window: 1s}"),
		Entry(nil, "COMMAND", v1alpha1.CheckHotKeys, "hotKeys: {window: 1s, source: Monitor}"),
		Entry(nil, "MONITOR", v1alpha1.CheckHotKeys, "hotKeys: {window: 1s, source: Monitor}"))

	It("is also one that never comes, from a server that answers the rest", func() {
		ended := make(chan struct{})
		defer close(ended)
		settings := at(behind(r, func(args []string, forward forwarder) string {
			if is(args, "SLOWLOG") {
				<-ended
			}
			return forward(args...)
		}))
		settings.Timeout = 4 * time.Second
		Expect(checkNamed(scanWith(settings, policy(), keyspace.Options{}), v1alpha1.CheckSlowCommands)).To(beUnknown("SLOWLOG GET"))
	})

	DescribeTable("never makes a key clean, or fit to change", func(command string, replies ...string) {
		repeat(r, 101, "'XADD', 'big:stream', '*', 'f', i")
		do(r, "HSETEX", "c:fields", "EX", 600, "FIELDS", 1, "f", "v")
		spec := policy(`prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}, {prefix: "c:", ttl: {base: 1h, action: Repair}}]`,
			`scan: {dryRun: true}`)
		each(command, slices.Concat(unreadable[1:5], replies), spec, func(result *report.Result, reply string) {
			Expect(toJSON(result.Report)).To(ContainSubstring("the reply to "+command), "%q", reply)
			Expect([]int64{result.Keys, result.WouldRepair}).To(Equal([]int64{2, 0}), "%q", reply)
		})
	},
		Entry(nil, "MEMORY USAGE", "+OK\r\n"), Entry(nil, "PTTL", "+OK\r\n", "$-1\r\n"), Entry(nil, "XLEN", "$-1\r\n"),
		Entry(nil, "HSCAN", "*2\r\n$1\r\n0\r\n*2\r\n$-1\r\n+f\r\n"), Entry(nil, "HTTL", "*0\r\n"))

	It("spares a stream whose groups it hides", func() {
		repeat(r, 101, "'XADD', 'big:stream', '*', 'f', i")
		each("XINFO", []string{"$-1\r\n", ":0\r\n", "+OK\r\n"}, policy(unlinkBig), func(result *report.Result, reply string) {
			Expect(outcomes(result, v1alpha1.KindBigKey)).To(Equal(byKey{"big:stream": v1alpha1.OutcomeSpared}), "%q", reply)
		})
	})
})
