package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
)

const (
	discoverEvery   = 500 * time.Millisecond
	discoverTimeout = 3 * time.Second

	// sentinelAddr is what a Sentinel client has in place of an address.
	sentinelAddr = "FailoverClient"
	askEvery     = time.Second
)

// subscription says what links listen for, and whom they tell.
type subscription struct {
	prefix, channel string
	logger          *slog.Logger
	grace           time.Duration

	// changed is called for a key that was written, or invalidated by a replica.
	changed func(key string, invalidated bool)
	// flushed is called when any key may have changed.
	flushed func()
	// reconnected is called on reaching a master that may have lost writes.
	reconnected func()
}

// watcher keeps a link to each master.
type watcher struct {
	subscription
	// One of these is set. A Sentinel client is a single one, whose dialer finds the master.
	single  *redis.Client
	cluster *redis.ClusterClient

	links atomic.Pointer[map[*redis.Client]*link]
	// started is closed when the first attempt to reach each master has ended.
	started chan struct{}
}

func newWatcher(client redis.UniversalClient, s subscription) (*watcher, error) {
	w := &watcher{subscription: s, started: make(chan struct{})}
	w.links.Store(&map[*redis.Client]*link{})
	switch client := client.(type) {
	case *redis.Client:
		w.single = client
	case *redis.ClusterClient:
		if client.Options().ReadOnly {
			return nil, errors.New("cache: the client reads from replicas, which lag without bound: turn off ReadOnly, RouteByLatency and RouteRandomly")
		}
		w.cluster = client
	default:
		return nil, fmt.Errorf("cache: the client is a %T: it must be a *redis.Client or a *redis.ClusterClient", client)
	}
	return w, nil
}

// run follows the set of masters until the context ends, and returns when every link has stopped.
func (w *watcher) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	if w.single != nil && w.single.Options().Addr == sentinelAddr {
		running.Go(func() { w.askSentinels(ctx) })
	}
	for first := true; first || w.cluster != nil && bounded.Sleep(ctx, discoverEvery); first = false {
		if masters, err := bounded.Call(ctx, discoverTimeout, w.masters); err == nil {
			w.follow(ctx, masters, first, &running)
		}
		if first {
			links := *w.links.Load()
			running.Go(func() {
				for _, l := range links {
					<-l.tried
				}
				close(w.started)
			})
		}
	}
}

// askSentinels keeps a Sentinel client up to date, which asks for the master only when it dials. One that has
// failed to reach its Sentinels also stops listening to them until then, and would stay with a deposed master.
func (w *watcher) askSentinels(ctx context.Context) {
	for bounded.Sleep(ctx, askEvery) {
		_, _ = bounded.Call(ctx, discoverTimeout, w.knock) // A failure is the links' to notice.
	}
}

// knock opens a connection and lets Redis close it. Redis would log one that ended in the TLS handshake.
func (w *watcher) knock(ctx context.Context) ([]byte, error) {
	options := w.single.Options()
	conn, err := options.Dialer(ctx, options.Network, options.Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	if _, err := io.WriteString(conn, "QUIT\r\n"); err != nil {
		return nil, err
	}
	return io.ReadAll(conn)
}

func (w *watcher) masters(ctx context.Context) ([]*redis.Client, error) {
	if w.single != nil {
		return []*redis.Client{w.single}, nil
	}
	var mu sync.Mutex
	var masters []*redis.Client
	err := w.cluster.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		masters = append(masters, master)
		return nil
	})
	return masters, err
}

// follow starts links to new masters, and stops those to former ones.
func (w *watcher) follow(ctx context.Context, masters []*redis.Client, first bool, running *sync.WaitGroup) {
	former, links := *w.links.Load(), map[*redis.Client]*link{}
	for _, master := range masters {
		l := former[master]
		if l == nil {
			l = &link{subscription: w.subscription, master: master, tried: make(chan struct{})}
			var linkCtx context.Context
			linkCtx, l.stop = context.WithCancel(ctx)
			running.Go(func() { l.run(linkCtx, first) })
		}
		links[master] = l
	}
	w.links.Store(&links)
	for master, l := range former {
		if links[master] == nil {
			l.stop()
		}
	}
}

// linkFor returns the link to a key's master, or nil if there is none yet.
func (w *watcher) linkFor(ctx context.Context, key string) *link {
	links, master := *w.links.Load(), w.single
	// Once there are links, the client has a map of the slots, and answers without asking Redis.
	if w.cluster != nil && len(links) > 0 {
		master, _ = w.cluster.MasterForKey(ctx, key)
	}
	return links[master]
}

// alive reports whether every master is in reach.
func (w *watcher) alive() bool {
	return w.all(func(l *link) bool { return l.alive(clock()) })
}

// tracking returns 1 if every master is reporting changes, or else 0.
func (w *watcher) tracking() float64 {
	if w.alive() && w.all(func(l *link) bool { return l.tracking.Load() }) {
		return 1
	}
	return 0
}

func (w *watcher) all(holds func(*link) bool) bool {
	links := *w.links.Load()
	for _, l := range links {
		if !holds(l) {
			return false
		}
	}
	return len(links) > 0
}
