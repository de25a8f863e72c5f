package keyspace_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("A report", func() {
	var r *fixture.Redis
	var log bytes.Buffer
	var status v1alpha1.CacheGuardStatus
	var options keyspace.Options
	BeforeEach(func() {
		r, status = startDebug(), v1alpha1.CacheGuardStatus{}
		log.Reset()
		options = keyspace.Options{
			Logger:     slog.New(slog.NewJSONHandler(&log, nil)),
			OnUnlink:   func(u v1alpha1.Unlink) { status.RecentUnlinks = append(status.RecentUnlinks, u) },
			SaveLedger: func(_ context.Context, ledger v1alpha1.Ledger) error { status.Ledger = ledger; return nil },
		}
	})
	scanIntoStatus := func(fields ...string) *report.Result {
		GinkgoHelper()
		result := scanWith(at(r.Addr), policy(fields...), options)
		status.LastScan = new(report.ForStatus(result.Report))
		Expect(report.Judge(*status.LastScan)).To(Equal(report.Judge(result.Report)))
		return result
	}

	It("keeps hostile names distinct, printable and bounded", func() {
		long := "p:" + strings.Repeat("a.", 1<<20)
		for _, name := range []string{"p:\xff", "p:\xfe", "p:\x1b[2J\n", "p:<script>", long + "1", long + "2"} {
			do(r, "SET", name, "12345")
		}
		result := scanIntoStatus(`prefixes: [{prefix: "p:", bigKey: {maxStringSize: 4, action: Unlink, maxUnlinkPercent: 100}}]`)
		Expect(do(r, "DBSIZE")).To(BeZero())
		for _, shown := range []*report.Result{result, {Report: *status.LastScan}} {
			Expect(outcomes(shown, v1alpha1.KindBigKey)).To(And(HaveLen(6), HaveKey(`p:\xff`), HaveKey(`p:\x1b[2J\n`)))
			Expect(shown.Findings).To(HaveEach(HaveField("Key", MatchRegexp(`^[ -~]{0,1000}[ -~]{0,24}$`))))
		}
		Expect(log.Len()).To(BeNumerically("<", 10_000))
	})

	It("holds no token from a key's name, unless names are asked for in full", func() {
		token := "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b"
		for _, name := range []string{"session:" + token, "big:" + token, "abcdefghijklmnopqrstuvwxyz:1"} {
			hash(r.Client, name, 2000)
		}
		Expect(toJSON(scan(r, `scan: {keyNames: Full}`))).To(ContainSubstring("session:" + token))
		result := scanIntoStatus(unlinkBig)
		Expect(outcomes(result, v1alpha1.KindBigKey)).To(HaveKey(MatchRegexp(`^session:9f86d0\*#[0-9a-f]{12}$`)))
		Expect(toJSON(result) + toJSON(status) + log.String()).NotTo(Or(ContainSubstring(token[:7]), ContainSubstring("abcdefg")))
	})

	It("takes no part of a token for a prefix", func() {
		for _, name := range []string{"QmFzZSBzaXh0e-BmbLVyIQ", "tok_dXJsIHNhZmU_gYWxwaGFiZXQ", "tok_1", "user_1", "user_2"} {
			hash(r.Client, name, 2000)
		}
		result := scanIntoStatus()
		Expect(toJSON(result)).NotTo(Or(ContainSubstring("QmFzZSB"), ContainSubstring("dXJ")))
		Expect(result.Prefixes).To(ConsistOf(HaveField("Prefix", ""), HaveField("Prefix", "tok_"), HaveField("Prefix", "user_")))
		Expect(result.Keys).To(BeEquivalentTo(5))
	})

	It("counts 50,000 offenders, and shows the worst of every kind in status", func() {
		populate(r, 50_000, "p")
		do(r, "SET", "p:worst", strings.Repeat("x", 1000))
		result := scanIntoStatus(`prefixes: [{prefix: "p:", bigKey: {maxStringSize: 1}, ttl: {}}]`)
		Expect(status.LastScan.Findings).To(And(HaveLen(50), ContainElement(HaveField("Kind", v1alpha1.KindMissingTTL)), ContainElement(HaveField("Kind", v1alpha1.KindServerConfig))))
		Expect(status.LastScan.Findings[0].Key).To(Equal("p:worst"))
		Expect([]int64{status.LastScan.KeyFindings, status.LastScan.Prefixes[0].BigKeys}).To(Equal([]int64{100_002, 50_001}))
		Expect(len(result.Findings)).To(BeNumerically("<=", 1000))
	})

	It("leaves 8 KiB of a 64 KiB status for conditions, whatever the names", func() {
		var prefixes []string
		for i := range 100 {
			prefix := fmt.Sprint(strings.Repeat("<", 120), i, ":")
			prefixes = append(prefixes, `{prefix: "`+prefix+`", ttl: {}, bigKey: {maxStringSize: 1, action: Unlink, maxUnlinkPercent: 99}}`)
			do(r, "SET", prefix, 1)
			repeat(r, 3, "'SET', '"+prefix+"' .. i .. string.rep('\\255', 2000), 'long'")
		}
		repeat(r, 2000, "'SET', string.rep('&', 30) .. string.char(65 + i % 50, 65 + i / 50) .. ':', 'v'")
		do(r, "CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
		scanIntoStatus(`prefixes: [`+strings.Join(prefixes, ",")+`]`, `hotKeys: {source: LFU, maxFrequency: 254}`)
		Expect(status.RecentUnlinks).To(HaveLen(100))
		Expect(status.Ledger.Offenders).To(HaveLen(50))
		Expect(len(status.LastScan.Findings)).To(BeNumerically(">", 20))
		Expect(len(toJSON(status))).To(BeNumerically("<", 56<<10))
	})

	It("takes no more memory for more keys and findings", func() {
		do(r, "DEBUG", "POPULATE", 200_000, strings.Repeat("p:", 40))
		heap := func() int64 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			return int64(stats.HeapAlloc)
		}
		var early, late int64
		options.OnProgress = func(p progress.Progress) {
			if early == 0 && p.Done > 20_000 {
				early = heap()
			} else if late == 0 && p.Done > 190_000 {
				late = heap()
			}
		}
		scanIntoStatus(`prefixes: [{prefix: "p:", bigKey: {maxStringSize: 1, action: Unlink, maxUnlinkPercent: 100}, ttl: {}}]`)
		Expect(late - early).To(BeNumerically("<", 8<<20)) // The names alone take 16 MiB.
	})
})

var _ = Describe("The ledger", func() {
	It("counts a change for at least an hour, in few entries, and survives being stored", func() {
		start := time.Date(2027, 1, 1, 0, 0, 0, 5e8, time.UTC)
		var ledger v1alpha1.Ledger
		for minute := range 200 {
			now := start.Add(time.Duration(minute) * time.Minute)
			Expect(json.Unmarshal([]byte(toJSON(ledger.With(now, 1, 2))), &ledger)).To(Succeed())
			unlinks, repairs := ledger.Spent(now)
			Expect(unlinks).To(And(BeNumerically(">=", min(minute+1, 61)), BeNumerically("<=", 65)))
			Expect(repairs).To(Equal(2 * unlinks))
			Expect(len(ledger.Entries)).To(BeNumerically("<=", 13))
		}
	})

	It("keeps every rule's offenders for an hour, in bounded space", func() {
		start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		var ledger v1alpha1.Ledger
		for minute := range 200 {
			now := start.Add(time.Duration(minute) * time.Minute)
			for rule := range 20 {
				ledger = ledger.WithOffenders(now, v1alpha1.OffenderEntry{Rule: fmt.Sprintf("%08x", rule), Keys: 1, Names: []int32{1<<30 + int32(minute)}})
			}
			for rule := range 20 {
				Expect(ledger.OffendersOf(fmt.Sprintf("%08x", rule), now).Keys).To(BeNumerically(">=", min(minute+1, 60)))
				Expect(ledger.OffendersOf(fmt.Sprintf("%08x", rule), now).Keys).To(BeNumerically("<=", 120))
			}
			Expect(len(toJSON(ledger))).To(BeNumerically("<", 6<<10))
		}
		Expect(ledger.At(start.Add(261 * time.Minute))).To(BeZero())
	})
})
