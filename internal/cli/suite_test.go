package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/test/fixture"
)

func TestCLI(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "cli")
}

var program string

var _ = BeforeSuite(func() { program = fixture.Build(GinkgoTB(), "cacheguard") })

// Each spec has its own budget, and no credentials or preferences from the user's environment.
var _ = BeforeEach(func() {
	GinkgoT().Setenv("XDG_STATE_HOME", GinkgoT().TempDir())
	GinkgoT().Setenv("TERM", "xterm")
	for _, name := range []string{"REDISCLI_AUTH", "REDIS_USERNAME", "NO_COLOR"} {
		GinkgoT().Setenv(name, "")
	}
})

// A run is what a command did.
type run struct {
	Status         int
	Stdout, Stderr string
}

func cacheguard(args ...string) run { return finish(exec.Command(program, args...)) }

func finish(cmd *exec.Cmd) run {
	GinkgoHelper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	Expect(cmd.Run()).To(Or(Succeed(), BeAssignableToTypeOf(&exec.ExitError{})))
	return run{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
}

func (r run) report() phrase.Scan {
	GinkgoHelper()
	var scan phrase.Scan
	Expect(json.Unmarshal([]byte(r.Stdout), &scan)).To(Succeed(), r.Stderr)
	return scan
}

func failWith(status int, message string) OmegaMatcher {
	return And(HaveField("Status", status), HaveField("Stderr", ContainSubstring(message)))
}

func containAll(parts ...string) OmegaMatcher {
	var all []OmegaMatcher
	for _, part := range parts {
		all = append(all, ContainSubstring(part))
	}
	return And(all...)
}

// onTerminal starts the program on a terminal of 80 columns. The screen is closed when the program ends.
func onTerminal(args ...string) (cmd *exec.Cmd, keyboard io.Writer, screen *gbytes.Buffer) {
	GinkgoHelper()
	cmd = exec.Command(program, args...)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 80})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() {
		_ = cmd.Process.Kill() // It has usually ended.
		terminal.Close()
	})
	return cmd, terminal, gbytes.BufferReader(terminal)
}

func write(text string) string {
	path := filepath.Join(GinkgoT().TempDir(), "guard.yaml")
	Expect(os.WriteFile(path, []byte(text), 0o600)).To(Succeed())
	return path
}

// guardFor returns a manifest with these lines in its spec.
func guardFor(addr string, lines ...string) string {
	return fmt.Sprintf("apiVersion: cacheguard.dev/v1alpha1\nkind: CacheGuard\nmetadata: {name: shop}\nspec:\n  redis: {addresses: [%q], timeout: 1m}\n  %s\n",
		addr, strings.Join(lines, "\n  "))
}

func startRedis() *fixture.Redis { return fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}) }

// url gives a busy machine time to answer.
func url(server *fixture.Redis) string { return server.URL() + "?timeout=1m" }

// fill writes n strings of a size under a prefix, with these options of SET. As one script, it takes no
// time by Redis's clock, so keys with one TTL fall due together.
func fill(server *fixture.Redis, prefix string, n, size int, options ...any) {
	GinkgoHelper()
	const script = `for i = 1, ARGV[2] do redis.call('SET', ARGV[1] .. i, string.rep('x', ARGV[3]), unpack(ARGV, 4)) end return 1`
	Expect(server.Client.Eval(context.Background(), script, nil, append([]any{prefix, n, size}, options...)...).Err()).To(Succeed())
}

// hostileNames are big keys whose names a terminal or a browser could take for more than text.
var hostileNames = []string{
	"p:\xff", "p:\xfe", "p:\x1b[2J\x1b]0;owned\a\r\n", `p:<script>document.title="owned"</script>`,
	`"><img src=x onerror=alert()>:1`, "p:" + strings.Repeat("long ", 400_000),
}

func fillHostile(server *fixture.Redis) {
	GinkgoHelper()
	for _, name := range hostileNames {
		Expect(server.Client.Set(context.Background(), name, strings.Repeat("x", 20_000), 0).Err()).To(Succeed())
	}
}
