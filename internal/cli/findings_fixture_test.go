package cli_test

import (
	"context"
	"fmt"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

// readmePolicy is the guard that the README shows.
const readmePolicy = `prefixes: [{prefix: "page:", bigKey: {maxSize: 1Mi, action: Unlink}, ttl: {base: 5m, max: 24h, action: Repair}}]`

// enforceAt runs an unpaced scan that may change keys, under a spec with these lines.
func enforceAt(addr string, lines ...string) run {
	return cacheguard("scan", "--enforce", "--max-cpu-percent", "100", "-f", write(guardFor(addr, lines...)))
}

func dryRunAt(addr string, lines ...string) run {
	return cacheguard("scan", "--max-cpu-percent", "100", "-f", write(guardFor(addr, lines...)))
}

func startFlavor(flavor fixture.Flavor, args ...string) *fixture.Redis {
	return fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: flavor, Args: args})
}

func send(server *fixture.Redis, args ...any) any {
	GinkgoHelper()
	reply, err := server.Client.Do(context.Background(), args...).Result()
	Expect(err).NotTo(HaveOccurred())
	return reply
}

// sendEach runs the arguments of a Lua redis.call for each i from 1 to n.
func sendEach(server *fixture.Redis, n int, call string) {
	GinkgoHelper()
	send(server, "EVAL", fmt.Sprintf("for i = 1, %d do redis.call(%s) end return 1", n, call), 0)
}

// keepReading sends a command without rest until the spec ends, and returns once the server has seen it.
func keepReading(server *fixture.Redis, command ...any) {
	GinkgoHelper()
	running, stop := context.WithCancel(context.Background())
	var sender sync.WaitGroup
	send(server, command...)
	sender.Go(func() {
		for running.Err() == nil {
			server.Client.Do(running, command...)
		}
	})
	DeferCleanup(func() { stop(); sender.Wait() })
}

func (r run) findings(kind v1alpha1.FindingKind) (found []v1alpha1.Finding) {
	GinkgoHelper()
	for _, finding := range r.report().Findings {
		if finding.Kind == kind {
			found = append(found, finding)
		}
	}
	return found
}

func (r run) check(name string) v1alpha1.Check {
	GinkgoHelper()
	for _, check := range r.report().Checks {
		if check.Name == name {
			return check
		}
	}
	return v1alpha1.Check{}
}

// logLines returns the lines of the log that hold a message.
func (r run) logLines(message string) (lines []string) {
	for line := range strings.Lines(r.Stderr) {
		if strings.Contains(line, message) {
			lines = append(lines, line)
		}
	}
	return lines
}

func beFinding(key string, outcome v1alpha1.Outcome, words ...string) OmegaMatcher {
	return And(HaveField("Key", key), HaveField("Outcome", outcome), HaveField("Message", containAll(words...)))
}

func beUnknown(words ...string) OmegaMatcher {
	return And(HaveField("Result", v1alpha1.CheckUnknown), HaveField("Message", containAll(words...)))
}
