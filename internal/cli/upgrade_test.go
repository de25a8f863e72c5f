package cli_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = It("keeps to the budget in a file that the released CLI wrote", func() {
	// The name shows that this is how the release names an address's file: see testdata/record-budget.sh.
	fileOf := func(addr string) string {
		sum := sha256.Sum256([]byte(addr))
		return fmt.Sprintf("%x.json", sum[:12])
	}
	recorded, err := os.ReadFile(filepath.Join("testdata", "released-budget", fileOf("127.0.0.1:19379")))
	Expect(err).NotTo(HaveOccurred())
	recently := time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)
	recorded = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:]{8}Z`).ReplaceAll(recorded, []byte(recently))

	server := startRedis()
	state := filepath.Join(os.Getenv("XDG_STATE_HOME"), "cacheguard")
	Expect(os.Mkdir(state, 0o700)).To(Succeed())
	Expect(os.WriteFile(filepath.Join(state, fileOf(server.Addr)), recorded, 0o600)).To(Succeed())
	fill(server, "big:", 5, 2000)
	fill(server, "small:", 5, 1)

	report := cacheguard("scan", "--enforce", "-f", write(guardFor(server.Addr, "scan: {maxUnlinksPerHour: 4, maxRepairsPerHour: 6}", "prefixes:",
		`- {prefix: "big:", bigKey: {maxStringSize: 1Ki, action: Unlink, maxUnlinkPercent: 100}}`,
		`- {prefix: "small:", ttl: {base: 10m, action: Repair}}`))).report()
	Expect([]int64{report.Unlinked, report.Repaired}).To(Equal([]int64{1, 2}))
	Expect(report.Verdict.Reason).To(Equal("BudgetExhausted"))
	Expect(server.Client.DBSize(context.Background()).Result()).To(BeEquivalentTo(9))
})
