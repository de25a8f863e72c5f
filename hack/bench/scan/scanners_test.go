package scan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/procfs"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/apiserver"
)

// Fields of a guard's spec.
const (
	unpaced   = `scan: {maxCPUPercent: 100}`
	onePrefix = `prefixes: [{prefix: "app:"}]`
	withTTLs  = `prefixes: [{prefix: "app:", ttl: {base: 1h, max: 24h}}]`
)

// The longest that a benchmark waits for the operator.
const longestScan = 10 * time.Minute

func manifest(k keyspace, fields []string) string {
	return fmt.Sprintf("apiVersion: cacheguard.dev/v1alpha1\nkind: CacheGuard\nmetadata: {name: bench}\nspec:\n  redis: {addresses: [%q]}\n  %s\n",
		k.addr, strings.Join(fields, "\n  "))
}

// scanner is a way in which users run a scan.
type scanner interface {
	fmt.Stringer
	// scan runs one under a manifest, and returns its report and the most memory, in MiB, that it used.
	scan(b *testing.B, manifest string) (v1alpha1.Report, float64)
}

// eachScanner runs a benchmark through the CLI and through the operator, which -bench can choose between.
func eachScanner(b *testing.B, run func(*testing.B, scanner)) {
	b.Run("CLI", func(b *testing.B) { run(b, newCLI(b)) })
	b.Run("Operator", func(b *testing.B) { run(b, startOperator(b)) })
}

// scanning is a contender that scans the keyspace under a spec with the given fields.
func scanning(b *testing.B, s scanner, k keyspace, fields ...string) func() measure.Sample {
	return func() measure.Sample {
		var report v1alpha1.Report
		var peak float64
		sample := k.observe(b, func() int64 {
			report, peak = s.scan(b, manifest(k, fields))
			return report.Keys
		})
		if !report.Complete || report.Bytes == 0 {
			b.Fatalf("the scan did not measure every key: %+v", report.Checks)
		}
		sample[peakMiB] = peak
		return sample
	}
}

// built returns the path of a program from `make build`, which `make bench` runs first.
func built(b *testing.B, name string) string { return filepath.Join(fixture.Root(b), "bin", name) }

type cli struct {
	program string
	flags   []string
}

func newCLI(b *testing.B) cli { return cli{program: built(b, "cacheguard")} }

func (cli) String() string { return "CLI" }

func (c cli) scan(b *testing.B, manifest string) (report v1alpha1.Report, peak float64) {
	var stdout, stderr bytes.Buffer
	cmd := exec.Command(c.program, append([]string{"scan", "-f", "-", "-o", "json"}, c.flags...)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(manifest), &stdout, &stderr
	cmd.Env = append(os.Environ(), "XDG_STATE_HOME="+b.TempDir()) // Each run has an hourly budget of its own.
	fixture.Check(b, cmd.Start())
	peak = peakMemory(cmd.Process.Pid, func() {
		const findingsRemain = 1
		if err := cmd.Wait(); err != nil && cmd.ProcessState.ExitCode() != findingsRemain {
			b.Fatalf("cacheguard: %v\n%s", err, &stderr)
		}
	})
	fixture.Check(b, json.Unmarshal(stdout.Bytes(), &report))
	return report, peak
}

// operator is the real manager, on a real API server.
type operator struct {
	*fixture.Process
	guards dynamic.ResourceInterface
}

func startOperator(b *testing.B) operator {
	log.SetLogger(logr.Discard())
	env := apiserver.Start(b)
	kubeconfig, probes := filepath.Join(b.TempDir(), "kubeconfig"), fixture.Loopback(fixture.FreePort(b))
	fixture.Check(b, os.WriteFile(kubeconfig, env.KubeConfig, 0o600))
	process := fixture.Start(b, exec.Command(built(b, "manager"),
		"--kubeconfig", kubeconfig, "--health-probe-bind-address", probes, "--mall-image", "unused"))
	awaitPage(process, "http://"+probes+"/readyz")
	client, err := dynamic.NewForConfig(env.Config)
	fixture.Check(b, err)
	return operator{process, client.Resource(v1alpha1.GroupVersion.WithResource("cacheguards")).Namespace("default")}
}

func (operator) String() string { return "operator" }

// scan lasts from the creation of a guard until its status holds a report.
func (o operator) scan(b *testing.B, manifest string) (report v1alpha1.Report, peak float64) {
	peak = peakMemory(o.PID(), func() {
		o.create(b, manifest)
		report = o.await(b, func(v1alpha1.Report) bool { return true })
	})
	o.remove(b)
	return report, peak
}

func (o operator) create(b *testing.B, manifest string) {
	var guard unstructured.Unstructured
	fixture.Check(b, yaml.Unmarshal([]byte(manifest), &guard))
	_, err := o.guards.Create(ctx, &guard, metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict})
	fixture.Check(b, err)
}

func (o operator) remove(b *testing.B) {
	fixture.Check(b, o.guards.Delete(ctx, "bench", metav1.DeleteOptions{}))
}

// await returns the first report in the guard's status that is wanted.
func (o operator) await(b *testing.B, wanted func(v1alpha1.Report) bool) v1alpha1.Report {
	// A watch from no version waits for the cache to reach etcd's, which it may not while no guard changes.
	current, err := o.guards.Get(ctx, "bench", metav1.GetOptions{})
	fixture.Check(b, err)
	changes, err := o.guards.Watch(ctx, metav1.ListOptions{ResourceVersion: current.GetResourceVersion(), TimeoutSeconds: new(int64(longestScan.Seconds()))})
	fixture.Check(b, err)
	defer changes.Stop()
	for isGuard := true; isGuard; current, isGuard = (<-changes.ResultChan()).Object.(*unstructured.Unstructured) {
		var guard v1alpha1.CacheGuard
		fixture.Check(b, runtime.DefaultUnstructuredConverter.FromUnstructured(current.Object, &guard))
		if report := guard.Status.LastScan; report != nil && wanted(*report) {
			return *report
		}
	}
	b.Fatalf("the awaited report did not come:\n%s", o.Output())
	return v1alpha1.Report{}
}

// peakMemory samples a process's resident memory while work runs. The kernel's own peak would not do: a
// child inherits its parent's, and the operator's covers its whole life.
func peakMemory(pid int, work func()) (mebibytes float64) {
	done, peak := make(chan struct{}), make(chan int, 1)
	go func() {
		for most, ticks := 0, time.Tick(50*time.Millisecond); ; {
			select {
			case <-done:
				peak <- most
				return
			case <-ticks:
				if process, err := procfs.NewProc(pid); err == nil {
					stat, _ := process.Stat() // It may just have ended.
					most = max(most, stat.ResidentMemory())
				}
			}
		}
	}()
	work()
	close(done)
	return float64(<-peak) / (1 << 20)
}
