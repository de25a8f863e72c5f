//go:build e2e

package e2e_test

import (
	"fmt"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/manual"
)

// runManual runs the kubectl commands of every page against the demo, with free ports for the usual ones.
func runManual() (outputs string) {
	t := GinkgoTB()
	GinkgoT().Setenv("PASSWORD", "for-the-manual")
	DeferCleanup(func() { run("kubectl", "delete", "secret", "redis-auth", "--ignore-not-found") })
	for _, page := range manual.Pages(t) {
		script, local := page.Script(true), fixture.FreePort(t)
		script = regexp.MustCompile(`(port-forward \S+) (?:\d+:)?(\d+) &.*`).ReplaceAllString(script, fmt.Sprintf("$1 %[1]d:$2 &\nawait %[1]d", local))
		By(page.Path)
		outputs += manual.Run(t, ".", strings.NewReplacer("localhost:8080", fixture.Loopback(local), "localhost:6379", fixture.Loopback(local)).Replace(script))
	}
	return outputs
}
