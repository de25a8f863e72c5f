package cli_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/budget"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("scan with a manifest that unlinks", func() {
	const unlinking = `prefixes: [{prefix: "big:", bigKey: {maxStringSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}]`
	var server *fixture.Redis
	keys := func() int64 { return server.Client.DBSize(context.Background()).Val() }
	enforce := func(lines ...string) run {
		return cacheguard("scan", "--enforce", "-f", write(guardFor(server.Addr, append(lines, unlinking)...)))
	}
	BeforeEach(func() {
		server = startRedis()
		fill(server, "big:", 5, 2000)
		fill(server, "other:", 1, 2000)
	})

	It("changes nothing without --enforce, and says what would go", func() {
		dry := cacheguard("scan", "-f", write(guardFor(server.Addr, unlinking)))
		Expect(dry.Status).To(Equal(1))
		Expect(dry.report().Findings).To(ContainElement(HaveField("Outcome", v1alpha1.OutcomeWouldUnlink)))
		Expect(dry.report().NextSteps).To(ContainElement(containAll("--enforce", "would unlink 5 keys.")))
		Expect(keys()).To(BeEquivalentTo(6))
	})

	It("unlinks with --enforce, logs each key on stderr, and exits with 0", func(ctx SpecContext) {
		done := enforce()
		Expect(done).To(And(HaveField("Status", 0), HaveField("Stderr", containAll("key=big:1", "key=big:5"))))
		Expect(done.report().Unlinked).To(BeEquivalentTo(5))
		Expect(server.Client.Keys(ctx, "*").Val()).To(ConsistOf("other:1"))
	})

	It("changes nothing if the manifest is a dry run or suspended", func() {
		Expect(enforce("scan: {dryRun: true}").report().DryRun).To(BeTrue())
		Expect(enforce("suspend: true")).To(failWith(2, "suspend: true"))
		Expect(keys()).To(BeEquivalentTo(6))
	})

	It("stays in the manifest's database when --redis gives only another route", func() {
		elsewhere := strings.Replace(guardFor(fixture.Loopback(fixture.FreePort(GinkgoTB())), unlinking), "timeout:", "database: 4, timeout:", 1)
		Expect(cacheguard("scan", "--enforce", "-f", write(elsewhere), "--redis", server.URL()).report().Redis).To(ContainSubstring("/4"))
		Expect(keys()).To(BeEquivalentTo(6))
	})

	Context("keeps to the hourly budget", func() {
		const two = "scan: {maxUnlinksPerHour: 2}"
		BeforeEach(func() { Expect(enforce(two).report().Unlinked).To(BeEquivalentTo(2)) })

		It("when run again, even by another address or after a restart of Redis", func() {
			Expect(enforce(two).report().Verdict.Reason).To(Equal("BudgetExhausted"))
			alias := write(guardFor(strings.Replace(server.Addr, "127.0.0.1", "localhost", 1), two, unlinking))
			Expect(cacheguard("scan", "--enforce", "-f", alias).report().Verdict.Reason).To(Equal("BudgetExhausted"))
			Expect(keys()).To(BeEquivalentTo(4))

			server.Restart()
			fill(server, "big:", 5, 2000)
			Expect(enforce("scan: {maxUnlinksPerHour: 3}").report().Unlinked).To(BeEquivalentTo(1))
		})

		It("of each server apart", func() {
			server = startRedis()
			fill(server, "big:", 5, 2000)
			Expect(enforce(two).report().Unlinked).To(BeEquivalentTo(2))
		})

		It("by refusing to run beside another enforcing scan", func() {
			account, err := budget.Open([]string{server.Addr})
			Expect(err).NotTo(HaveOccurred())
			defer account.Close()
			Expect(enforce()).To(failWith(2, "another scan with --enforce is running"))
			Expect(keys()).To(BeEquivalentTo(4))
		})

		It("by changing nothing when its record is damaged or cannot be kept", func() {
			files, err := filepath.Glob(filepath.Join(os.Getenv("XDG_STATE_HOME"), "cacheguard", "*.json"))
			Expect(err).NotTo(HaveOccurred())
			Expect(os.WriteFile(files[0], []byte("{"), 0o600)).To(Succeed())
			Expect(enforce()).To(failWith(2, files[0]))
			GinkgoT().Setenv("XDG_STATE_HOME", files[0])
			Expect(enforce()).To(failWith(2, "set XDG_STATE_HOME"))
			Expect(keys()).To(BeEquivalentTo(4))
		})
	})
})
