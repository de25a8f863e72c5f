// Package faults_test runs malls and operators as real processes, breaks what they stand on, and has package
// history judge what their users saw.
package faults_test

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cacheguard.dev/cacheguard/test/faults/history"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/apiserver"
)

var (
	seed     = flag.Uint64("seed", 1, "decides the faults and each client's choices")
	duration = flag.Duration("duration", 0, "keep injecting faults for this long (default: each kind once)")

	ctx = context.Background()
)

const warmUp = 3 * time.Second

func TestChecks(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Faults")
}

// TestFaults is no Ginkgo spec, because `go test` runs those one at a time, and these mostly wait.
func TestFaults(t *testing.T) {
	log.SetLogger(logr.Discard())
	mall, manager, kubernetes := fixture.Build(t, "mall"), fixture.Build(t, "manager"), apiserver.Start(t)
	for name, start := range map[string]func(*testing.T) *deployment{"sentinel": startSentinel, "cluster": startCluster} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			t.Logf("To replay: make soak SEED=%d DURATION=%s", *seed, *duration)
			w := &world{t: t, recorder: newRecorder(), redis: start(t), postgres: fixture.StartPostgres(t)}
			w.run(name, mall, manager, kubernetes)
		})
	}
}

// world is all that one run starts.
type world struct {
	*recorder
	t         *testing.T
	redis     *deployment
	postgres  *fixture.Postgres
	shop      *shop
	operators *operators
	tenant    *tenant
}

func (w *world) run(name, mall, manager string, kubernetes *envtest.Environment) {
	w.shop = startShop(w.t, w.recorder, mall, w.redis, w.postgres)
	w.operators = startOperators(w.t, manager, kubernetes, name, w.redis)
	w.tenant = startTenant(w.t, w.recorder, w.redis)
	defer w.keepEvidence()
	stopPulse := background(w.t, w.shop.pulses()...)

	stopLoad := w.startLoad()
	w.wait(warmUp)
	fixture.Await(w.t, "the operator to enforce", w.enforcement())
	stopLoad()
	before := w.restingLevels("before")

	stopLoad = w.startLoad()
	w.injectFaults()
	w.awaitRecovery(stopLoad)
	stopPulse()
	w.awaitLevels(before)

	// In this order, so that the log is no older than the changes, and the clients have all stopped.
	w.tenant.stop()
	w.Logged, w.Ledger = w.operators.changes(), w.shop.ledger()
	w.judge()
}

func (w *world) startLoad() (stop func()) {
	return background(w.t, append(w.shop.clients(), w.tenant.plantRegularly)...)
}

// wait lets time pass, and meanwhile restarts the operators that gave up, as a kubelet would.
func (w *world) wait(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(min(time.Until(end), 500*time.Millisecond)) {
		w.operators.revive()
	}
}

func (w *world) judge() {
	unlinked := map[string]bool{}
	for _, change := range w.KeyChanges {
		if change.Event == history.Deleted && w.Allowed[change.Key] == history.Deleted {
			unlinked[change.Key] = true
		}
	}
	var summary []string
	for what, n := range map[string]int{
		"reads": successes(w.Reads), "price changes": successes(w.Changes), "orders": successes(w.Purchases),
		"payments and cancellations": successes(w.Conclusions), "limited requests": successes(w.Limit.Calls), "unlinks": len(unlinked),
	} {
		if summary = append(summary, fmt.Sprint(n, " ", what)); n == 0 {
			w.t.Errorf("the run proves nothing: there were no %s", what)
		}
	}
	whole := history.Span{End: w.now()}
	w.t.Logf("%d faults, %s. Deadlines ran for %s of %s.", len(w.Faults), strings.Join(summary, ", "),
		w.Running(whole).Round(time.Second), whole.End.Round(time.Second))
	if broken := w.Check(); len(broken) > 0 {
		w.t.Errorf("%d promises were broken, among them:\n%s", len(broken), strings.Join(broken[:min(len(broken), 20)], "\n"))
	}
}

func successes[T interface{ Succeeded() bool }](calls []T) (n int) {
	for _, call := range calls {
		if call.Succeeded() {
			n++
		}
	}
	return n
}

// keepEvidence saves a failed run's history and logs where they outlast the test.
func (w *world) keepEvidence() {
	if !w.t.Failed() {
		return
	}
	dir, err := os.MkdirTemp("", "cacheguard-faults-")
	fixture.Check(w.t, err)
	files := map[string]string{}
	w.record(func(h *history.History) {
		encoded, _ := json.Marshal(h) // Numbers and strings cannot fail to encode.
		files["history.json"] = string(encoded)
	})
	for _, p := range append(w.shop.malls, w.operators.managers...) {
		files[p.name+".log"] = p.log()
		for when, profile := range p.heaps {
			files[p.name+"-"+when+".pprof"] = string(profile)
		}
	}
	for name, text := range files {
		fixture.Check(w.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	w.t.Logf("The history, which starts at %s, the logs and the heap profiles are in %s", w.began.Format(time.StampMilli), dir)
}

// recorder writes a history from many goroutines.
type recorder struct {
	history.History
	began time.Time
	mu    sync.Mutex
}

func newRecorder() *recorder {
	return &recorder{began: time.Now(), Allowed: map[string]string{}}
}

func (r *recorder) now() time.Duration { return time.Since(r.began) }

func (r *recorder) since(start time.Duration) history.Span {
	return history.Span{Start: start, End: r.now()}
}

func (r *recorder) record(write func(*history.History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	write(&r.History)
}

// note appends to one of the history's lists.
func note[T any](r *recorder, list *[]T, entry T) {
	r.record(func(*history.History) { *list = append(*list, entry) })
}

// background repeats each step until stop is called or the test ends. stop waits for the steps under way.
func background(t fixture.T, steps ...func()) (stop func()) {
	running, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	for _, step := range steps {
		loops.Go(func() {
			for running.Err() == nil {
				step()
			}
		})
	}
	stop = func() {
		cancel()
		loops.Wait()
	}
	t.Cleanup(stop)
	return stop
}
