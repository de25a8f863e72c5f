// Package cluster_test times what a person does with kubectl, on the cluster of `make demo`.
package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
)

// namespace is where kubectl acts.
type namespace struct {
	b    *testing.B
	name string
}

func (n namespace) kubectl(args ...string) {
	output, err := exec.Command("kubectl", append(args, "--namespace", n.name)...).CombinedOutput()
	if err != nil {
		n.b.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}

func timed(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

func BenchmarkKubectl(b *testing.B) {
	root := fixture.Root(b)
	kubeconfig := filepath.Join(root, ".demo", "kubeconfig")
	if _, err := os.Stat(kubeconfig); err != nil {
		fmt.Println("Kubectl is left out: it needs `make demo`, whose cluster would disturb the other benchmarks.")
		b.SkipNow()
	}
	b.Chdir(root)
	b.Setenv("KUBECONFIG", kubeconfig)
	b.Setenv("PATH", strings.Join([]string{filepath.Join(root, "bin"), filepath.Dir(fixture.Tool(b, "kubectl", "kubectl")), os.Getenv("PATH")}, ":"))
	table, n := measure.NewTable(b, "Through kubectl, on the demo's cluster"), namespace{b, "bench"}
	n.kubectl("create", "namespace", n.name)
	defer n.kubectl("delete", "namespace", n.name)
	n.kubectl("apply", "-f", "config/demo/redis.yaml")
	n.kubectl("rollout", "status", "deploy/redis", "--timeout=3m")

	toReady := func(guard string, change ...string) float64 {
		return timed(func() {
			n.kubectl(change...)
			n.kubectl("wait", "--for=condition=Ready", "cg/"+guard, "--timeout=3m")
		})
	}
	const (
		audit  = "From applying `audit.yaml` to `Ready`"
		shop   = "From applying `shop.yaml` to `Ready`, with a new mall on SQLite"
		edit   = "From editing its rate limit until the mall runs it"
		rescan = "`kubectl cacheguard rescan --wait`"
		status = "`kubectl cacheguard status`"
	)
	m := measure.Medians(func() measure.Sample {
		defer n.kubectl("delete", "cg,pvc", "--all", "--cascade=foreground")
		return measure.Sample{
			audit: toReady("audit", "apply", "-f", "config/samples/audit.yaml"),
			shop:  toReady("shop", "apply", "-f", "config/samples/shop.yaml"),
			edit: toReady("shop", "patch", "cg/shop", "--type=json", "-p",
				`[{"op": "replace", "path": "/spec/rateLimits/0/requests", "value": 61}]`),
			rescan: timed(func() { n.kubectl("cacheguard", "rescan", "shop", "--wait") }),
			status: timed(func() { n.kubectl("cacheguard", "status", "shop") }),
		}
	})[0]
	for _, what := range []string{audit, shop, edit, rescan, status} {
		table.Figure(what, "s", m[what], measure.Target{})
	}
}
