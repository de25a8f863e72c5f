package cli_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/budget"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("The hourly budget", func() {
	const twoUnlinks = `prefixes: [{prefix: "big:", bigKey: {maxStringSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}]` + "\n  scan: {maxUnlinksPerHour: 2}"
	withBigKeys := func() *fixture.Redis {
		server := startRedis()
		fill(server, "big:", 5, 2000)
		return server
	}
	unlinked := func(addr string) int64 { return enforceAt(addr, twoUnlinks).report().Unlinked }

	It("is not shared by two servers whose run_id is 0, and is kept for each", func() {
		first, second := withInfoLine(withBigKeys(), "run_id:0"), withInfoLine(withBigKeys(), "run_id:0")
		Expect([]int64{unlinked(first), unlinked(second), unlinked(first)}).To(Equal([]int64{2, 2, 0}))
	})

	It("is shared by two addresses of one server", func() {
		server := withBigKeys()
		Expect([]int64{unlinked(server.Addr), unlinked(fixture.StartProxy(GinkgoTB(), server.Addr).Addr)}).To(Equal([]int64{2, 0}))
	})

	It("counts what was stored under both the run_id 0 and an address, for that address alone", func() {
		first, second := withInfoLine(withBigKeys(), "run_id:0"), withInfoLine(withBigKeys(), "run_id:0")
		account, err := budget.Open([]string{"0", first})
		Expect(err).NotTo(HaveOccurred())
		Expect(account.Save(GinkgoT().Context(), v1alpha1.Ledger{}.With(time.Now(), 1, 0))).To(Succeed())
		Expect(account.Close()).To(Succeed())
		Expect([]int64{unlinked(first), unlinked(second)}).To(Equal([]int64{1, 2}))
	})
})

var _ = It("A report gives the number of commands in each of its forms", func() {
	server := startRedis()
	fill(server, "key:", 1000, 1)
	scan := []string{"scan", "--max-cpu-percent", "100", "--redis", url(server)}
	const said = `2,0\d\d commands`
	Expect(cacheguard(scan...).Stdout).To(MatchRegexp(`"commands": 20\d\d,`))
	Expect(cacheguard(append(scan, "-o", "html")...).Stdout).To(MatchRegexp(said))
	_, _, screen := onTerminal(scan...)
	Eventually(screen).Should(gbytes.Say(said))
})

var _ = It("A report counts the commands that find the budget too", func() {
	server := startRedis()
	send(server, "CONFIG", "RESETSTAT")
	commands := dryRunAt(server.Addr).report().Commands
	Expect(server.Client.InfoMap(GinkgoT().Context(), "stats").Item("Stats", "total_commands_processed")).To(Equal(fmt.Sprint(commands + 1)))
})
