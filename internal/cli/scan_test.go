package cli_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

var colors = regexp.MustCompile("\x1b\\[[0-9;]*m")

var _ = Describe("scan", func() {
	It("gives prefixes, big keys, TTL coverage and cures with no manifest", func(ctx SpecContext) {
		server := startRedis()
		fill(server, "product:", 300, 200, "EX", 600)
		fill(server, "user:", 100, 10)
		fill(server, "blob:", 1, 20_000)
		Expect(server.Client.Do(ctx, "COPY", "user:1", "elsewhere", "DB", 3).Err()).To(Succeed())

		table := cacheguard("scan", "--redis", url(server), "-o", "table")
		Expect(table).To(And(HaveField("Status", 1), HaveField("Stderr", "")))
		Expect(table.Stdout).To(MatchRegexp(`(?s)product: +300 .* 0% +0\n +blob: +1 .* 100% +1\n +user: +100 .* 100% +0\n`))
		Expect(table.Stdout).To(MatchRegexp(`blob:1 +string +2\d KiB +20000 bytes`))
		Expect(table.Stdout).To(containAll("401 keys", "300 keys due within", "No TTL on 101 keys (25%)", "Big strings:", "not scanned: db3", "Not compliant"))
		Expect(table.Stdout).NotTo(ContainSubstring("\x1b"))
	})

	It("writes only JSON to a pipe, and exits with 0 when only advice remains", func() {
		server := startRedis()
		fill(server, "user:", 100, 10)
		piped := cacheguard("scan", "--redis", url(server))
		Expect(piped).To(And(HaveField("Status", 0), HaveField("Stderr", "")))
		report := piped.report()
		Expect(report.Verdict.Result).To(Equal(v1alpha1.CheckPassed))
		Expect(report.Keys).To(BeEquivalentTo(100))
		Expect(report.Findings).To(ContainElement(HaveField("Kind", v1alpha1.KindServerConfig)))
	})

	It("reads TTLs that no rule needs only when asked, if there is a manifest", func() {
		server := startRedis()
		fill(server, "user:", 10, 10, "EX", 600)
		file := write(guardFor(server.Addr))
		Expect(cacheguard("scan", "-f", file).report().Forecast).To(BeEmpty())
		Expect(cacheguard("scan", "-f", file, "--all-ttls").report().Forecast).NotTo(BeEmpty())
		Expect(cacheguard("scan", "--redis", url(server), "--all-ttls=false").report().Forecast).To(BeEmpty())
	})

	It("exits with 2 when a check that was asked for cannot run", func() {
		server := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: fixture.Redis7})
		Expect(cacheguard("scan", "--redis", url(server), "--hot-keys", "auto", "-o", "table")).To(And(
			HaveField("Status", 2), HaveField("Stdout", containAll("?  HotKeys", "Could not check everything", "Monitor"))))
	})

	It("exits with 2 and the cause when Redis is down, with a report that says so", func() {
		down := cacheguard("scan", "--redis", fixture.Loopback(fixture.FreePort(GinkgoTB())))
		Expect(down).To(failWith(2, "connection refused"))
		Expect(strings.Count(down.Stderr, "\n")).To(Equal(1))
		Expect(down.report().Verdict.Result).To(Equal(v1alpha1.CheckUnknown))
	})

	It("takes the password from the environment or the URL, and never prints it", func() {
		const right, wrong = "right-s3cret", "wrong-s3cret"
		server := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Password: right})
		Expect(cacheguard("scan", "--redis", url(server))).To(failWith(2, "REDISCLI_AUTH"))
		GinkgoT().Setenv("REDISCLI_AUTH", right)
		for password, status := range map[string]int{"": 0, right: 0, wrong: 2} {
			address := fmt.Sprintf("redis://:%s@%s?timeout=1m", password, server.Addr)
			for _, args := range [][]string{{"scan", "-o", "table"}, {"scan", "-o", "json"}, {"scan", "-o", "html"}, {"suggest"}} {
				done := cacheguard(append(args, "--redis", address)...)
				Expect(done.Status).To(Equal(status), done.Stderr)
				Expect(done.Stdout + done.Stderr).NotTo(ContainSubstring("s3cret"))
			}
			for _, misplaced := range [][]string{{address}, {"scan", address}, {"scan", "-f", address}} {
				Expect(cacheguard(misplaced...)).To(And(failWith(2, "error:"), Not(failWith(2, "s3cret"))))
			}
		}
	})

	It("covers a Cluster over TLS from one node, and names each finding's node", func(ctx SpecContext) {
		ca := fixture.NewCA(GinkgoTB())
		config, client := ca.Secure(fixture.RedisConfig{}, "localhost"), ca.Issue()
		cluster := fixture.StartCluster(GinkgoTB(), config, config, config)
		for _, key := range []string{"a", "b", "c"} {
			Expect(cluster.Client.Set(ctx, key, strings.Repeat("x", 20_000), 0).Err()).To(Succeed())
		}
		table := cacheguard("scan", "-o", "table", "--redis", fmt.Sprintf("rediss://localhost:%d?timeout=1m", cluster.Masters[0].Port),
			"--cacert", ca.CertFile, "--cert", client.CertFile, "--key", client.KeyFile)
		Expect(table.Stdout).To(containAll("3 masters", "3 big keys"), table.Stderr)
		for _, addr := range cluster.Addrs() {
			Expect(table.Stdout).To(ContainSubstring("limit 10Ki [" + addr + "]"))
		}
	})

	It("shows full key names, and masks them for sharing", func() {
		const token = "0123456789abcdef0123456789abcdef0123456"
		server := startRedis()
		fill(server, "session:"+token, 1, 20_000)
		for _, output := range []string{"table", "json", "html"} {
			Expect(cacheguard("scan", "--redis", url(server), "-o", output).Stdout).To(ContainSubstring(token))
			Expect(cacheguard("scan", "--redis", url(server), "-o", output, "--mask-keys").Stdout).To(And(
				ContainSubstring("session:012345*"), Not(ContainSubstring(token[6:20]))))
		}
	})

	It("lists the first rows of each table, and all of them on request", func() {
		server := startRedis()
		fill(server, "blob:", 14, 20_000)
		Expect(cacheguard("scan", "--redis", url(server), "-o", "table").Stdout).To(ContainSubstring("and 4 more (--all)"))
		Expect(strings.Count(cacheguard("scan", "--redis", url(server), "-o", "table", "--all").Stdout, "limit 10Ki")).To(Equal(14))
	})

	DescribeTable("refuses bad flags with the accepted form",
		func(args, message string) {
			Expect(cacheguard(strings.Fields(args)...)).To(And(failWith(2, message), HaveField("Stdout", "")))
		},
		Entry(nil, "scan", "give --redis"),
		Entry(nil, "scan -o yaml", "must be table, json or html"),
		Entry(nil, "scan --enforce", "--enforce needs -f"),
		Entry(nil, "scan --max-cpu-percent 0", "from 1 to 100"),
		Entry(nil, "scan --redis http://x", "must start with redis://"),
		Entry(nil, "scan -f missing.yaml", "missing.yaml: no such file"),
		Entry(nil, "scna", "scan"),
	)

	Context("on a terminal", func() {
		It("fits its width, and keeps hostile key names distinct, inert and bounded", func() {
			server := startRedis()
			fillHostile(server)
			_, _, screen := onTerminal("scan", "--redis", url(server))
			Eventually(screen.Closed).Should(BeTrue())
			all := string(screen.Contents())
			Expect(all).To(MatchRegexp(colors.String()))
			_, report, _ := strings.Cut(colors.ReplaceAllString(all, ""), server.URL())
			Expect(report).To(containAll(`p:\xff`, `p:\xfe`, `p:\x1b[2J\x1b]0;owned\a\r\n`, "2000002 bytes"))
			for line := range strings.SplitSeq(report, "\r\n") {
				Expect(line).NotTo(MatchRegexp(`[[:cntrl:]]`))
				if !strings.HasPrefix(line, "  p:long") { // A name stays whole, to be copied.
					Expect(utf8.RuneCountInString(line)).To(BeNumerically("<=", 80), line)
				}
			}
			Expect(len(report)).To(BeNumerically("<", 10_000))
		})

		It("shows the time left, and on Ctrl-C prints what it has, marked partial", func() {
			server := startRedis()
			fill(server, "user:", 300_000, 1)
			cmd, keyboard, screen := onTerminal("scan", "--redis", url(server), "--max-cpu-percent", "1")
			Eventually(screen).Should(gbytes.Say(`Scanning keys .*\([1-9]\d*/300000\) \[\w+:\w+\]`))
			Expect(keyboard.Write([]byte{3})).To(Equal(1))
			Eventually(screen).Should(gbytes.Say(`(?s)PARTIAL.*user: .*Partial scan.*interrupt`))
			Expect(cmd.Wait()).To(BeAssignableToTypeOf(&exec.ExitError{}))
			Expect(cmd.ProcessState.ExitCode()).To(Equal(2))
		})
	})
})

var _ = Describe("The program", func() {
	It("prints its version", func() {
		Expect(cacheguard("--version").Stdout).To(MatchRegexp(`^cacheguard version \S+\n$`))
	})

	It("completes commands and the values of flags", func() {
		Expect(cacheguard("completion", "bash").Stdout).To(ContainSubstring("__complete"))
		Expect(cacheguard("__complete", "su").Stdout).To(HavePrefix("suggest\t"))
		Expect(cacheguard("__complete", "scan", "-o", "").Stdout).To(HavePrefix("table\njson\nhtml\n"))
	})
})
