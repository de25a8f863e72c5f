package docs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/manual"
)

// codeLines returns the lines of Go code without their comments and layout.
func codeLines(code string) (lines []string) {
	for line := range strings.Lines(code) {
		line, _, _ = strings.Cut(line, "// ")
		if words := strings.Fields(line); len(words) > 0 {
			lines = append(lines, strings.Join(words, " "))
		}
	}
	return lines
}

var _ = Describe("A package's page", func() {
	It("shows only Go that its examples run, line for line and in order", func() {
		var checked int
		for _, page := range manual.Pages(GinkgoTB()) {
			if filepath.Base(filepath.Dir(page.Path)) != "packages" {
				continue
			}
			examples := filepath.Join(fixture.Root(GinkgoTB()), "workload", strings.TrimSuffix(filepath.Base(page.Path), ".md"), "example_test.go")
			code, err := os.ReadFile(examples)
			Expect(err).NotTo(HaveOccurred())
			for _, block := range page.Blocks("go") {
				rest := codeLines(string(code))
				for _, line := range codeLines(block) {
					at := slices.Index(rest, line)
					Expect(at).NotTo(Equal(-1), "%s shows a line that %s lacks: %s", page.Path, examples, line)
					rest = rest[at+1:]
				}
				checked++
			}
		}
		Expect(checked).To(BeNumerically(">=", 6))
	})
})
