package policy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/collectors"
	"cacheguard.dev/cacheguard/workload/internal/option"
)

// Options configure a Watcher. The zero value is ready to use.
type Options struct {
	// Interval is how often the file is read. A change takes effect within two. The default is 250ms.
	Interval time.Duration
	// Registerer receives the metrics. Nil means none.
	Registerer prometheus.Registerer
	// Logger is told of each change and each refusal. The default is slog's.
	Logger *slog.Logger
}

// Status says which policy is in force.
type Status struct {
	// Hash is the Hash of the policy in force.
	Hash string `json:"hash"`
	// Error says why the newest file was refused, if it was.
	Error string `json:"error,omitempty"`
}

// Watcher follows a manifest file. It is safe for concurrent use.
type Watcher struct {
	path    string
	log     *slog.Logger
	metrics *metrics
	state   atomic.Pointer[state]

	applying  sync.Mutex
	callbacks []func(*Policy) error
}

type state struct {
	policy *Policy
	status Status
}

// Watch reads the manifest at path and follows it until ctx ends. It fails if the file is missing or invalid,
// since there is no good policy to keep yet. The empty path gives Default.
func Watch(ctx context.Context, path string, options Options) (*Watcher, error) {
	if err := option.AtLeast("Interval", options.Interval, 0); err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	w := &Watcher{path: path, log: cmp.Or(options.Logger, slog.Default())}
	var first snapshot
	load := Default
	if path != "" {
		first = read(path)
		load = first.parse
	}
	policy, err := load()
	if err != nil {
		return nil, fmt.Errorf("reading the policy %s: %w", path, err)
	}
	w.metrics, err = newMetrics(options.Registerer)
	if err != nil {
		return nil, fmt.Errorf("policy: %w", err)
	}
	w.set(policy, "")
	if path != "" {
		go w.follow(ctx, cmp.Or(options.Interval, 250*time.Millisecond), first)
	}
	return w, nil
}

// Current returns the policy in force.
func (w *Watcher) Current() *Policy { return w.state.Load().policy }

// Status returns the hash in force and the last refusal. The hash changes only after every function given to
// OnChange has accepted the new policy.
func (w *Watcher) Status() Status { return w.state.Load().status }

// ServeHTTP answers with Status as JSON.
func (w *Watcher) ServeHTTP(response http.ResponseWriter, _ *http.Request) {
	response.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(response).Encode(w.Status()) // Only a client that has gone makes this fail.
}

// OnChange calls apply with the policy in force and returns its error. If there is none, it calls apply again
// at each change. A change that any such function refuses is refused as a whole: each that was given the new
// policy is given the old one again.
func (w *Watcher) OnChange(apply func(*Policy) error) error {
	w.applying.Lock()
	defer w.applying.Unlock()
	if err := apply(w.Current()); err != nil {
		return err
	}
	w.callbacks = append(w.callbacks, apply)
	return nil
}

// follow polls by path and compares contents. Unlike change notifications, that sees a swapped symlink, a
// rename and a write in place alike, on any file system.
func (w *Watcher) follow(ctx context.Context, interval time.Duration, handled snapshot) {
	for previous := handled; bounded.Sleep(ctx, interval); {
		// A file in mid-save may be missing, or cut short yet valid. It must read the same twice.
		current := read(w.path)
		if current == previous && current != handled {
			handled = current
			w.reload(current)
		}
		previous = current
	}
}

func (w *Watcher) reload(r snapshot) {
	w.applying.Lock()
	defer w.applying.Unlock()
	old := w.Current()
	policy, err := r.parse()
	if err == nil && policy.Hash != old.Hash {
		err = w.apply(policy, old)
	}
	if err != nil {
		w.metrics.reloads.WithLabelValues("refused").Inc()
		w.log.Error("The policy file was refused; the last good policy stays", "path", w.path, "hash", old.Hash, "error", err)
		w.set(old, err.Error())
		return
	}
	w.metrics.reloads.WithLabelValues("accepted").Inc()
	w.log.Info("The policy file was read again", "path", w.path, "hash", policy.Hash)
	w.set(policy, "")
}

func (w *Watcher) apply(policy, old *Policy) error {
	for i, apply := range w.callbacks {
		if err := apply(policy); err != nil {
			for _, undo := range w.callbacks[:i+1] {
				err = errors.Join(err, undo(old))
			}
			return err
		}
	}
	return nil
}

func (w *Watcher) set(policy *Policy, refusal string) {
	w.metrics.info.Reset()
	w.metrics.info.WithLabelValues(policy.Hash).Set(1)
	w.metrics.refused.Set(collectors.Number(refusal != ""))
	w.state.Store(&state{policy, Status{Hash: policy.Hash, Error: refusal}})
}

// snapshot is the file's text at one moment, or why it could not be read.
type snapshot struct{ text, failure string }

func read(path string) snapshot {
	file, err := os.Open(path)
	if err != nil {
		return snapshot{failure: err.Error()}
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, manifest.MaxBytes+1))
	if err != nil {
		return snapshot{failure: err.Error()}
	}
	return snapshot{text: string(text)}
}

func (r snapshot) parse() (*Policy, error) {
	if r.failure != "" {
		return nil, errors.New(r.failure)
	}
	return Read(strings.NewReader(r.text))
}
