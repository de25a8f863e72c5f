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
	"cacheguard.dev/cacheguard/workload/internal/replication"
)

const (
	discoverEvery   = 500 * time.Millisecond
	discoverTimeout = 3 * time.Second

	// sentinelAddr is what a Sentinel client has in place of an address.
	sentinelAddr       = "FailoverClient"
	refreshMasterEvery = time.Second
)

// subscription holds what every link of a cache listens for, and the functions that it calls.
type subscription struct {
	prefix, channel string
	logger          *slog.Logger
	now             clock

	// onChange is called for a key that was written, or invalidated by a replica.
	onChange func(key string, invalidated bool)
	// onFlush is called when any key may have changed.
	onFlush func()
	// onReconnect is called on reaching a master that may have lost writes.
	onReconnect func()
}

// watcher keeps a link to each master.
type watcher struct {
	subscription
	client redis.UniversalClient
	// One of these is the client. A Sentinel client is a single one, whose dialer finds the master.
	single  *redis.Client
	cluster *redis.ClusterClient

	links atomic.Pointer[map[*redis.Client]*link]
	// started is closed when the first attempt to reach each master has ended.
	started chan struct{}
}

func newWatcher(client redis.UniversalClient, s subscription) (*watcher, error) {
	w := &watcher{subscription: s, client: client, started: make(chan struct{})}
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
		running.Go(func() { w.followSentinels(ctx) })
	}
	w.discover(ctx, true, &running)
	links := *w.links.Load()
	running.Go(func() {
		for _, l := range links {
			<-l.attempted
		}
		close(w.started)
	})
	for w.cluster != nil && bounded.Sleep(ctx, discoverEvery) {
		w.discover(ctx, false, &running)
	}
}

// followSentinels makes a Sentinel client ask for the master regularly. By itself it asks only when it dials. After
// failing to reach its Sentinels it also stops listening to them until that dial, and would miss a failover.
func (w *watcher) followSentinels(ctx context.Context) {
	for bounded.Sleep(ctx, refreshMasterEvery) {
		_, _ = bounded.Call(ctx, discoverTimeout, w.refreshMaster) // The link notices a master that is out of reach.
	}
}

// refreshMaster dials, which makes the client ask its Sentinels. It lets Redis close the connection, because
// Redis would log one that ended during the TLS handshake.
func (w *watcher) refreshMaster(ctx context.Context) ([]byte, error) {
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

// discover starts links to new masters, and stops those to former ones. If it cannot list them, it changes nothing.
func (w *watcher) discover(ctx context.Context, starting bool, running *sync.WaitGroup) {
	masters, err := bounded.Call(ctx, discoverTimeout, func(ctx context.Context) ([]*redis.Client, error) {
		return replication.Masters(ctx, w.client)
	})
	if err != nil {
		return
	}
	former, links := *w.links.Load(), map[*redis.Client]*link{}
	for _, master := range masters {
		l := former[master]
		if l == nil {
			l = &link{subscription: w.subscription, master: master, attempted: make(chan struct{})}
			var linkCtx context.Context
			linkCtx, l.stop = context.WithCancel(ctx)
			running.Go(func() { l.run(linkCtx, starting) })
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
	return w.all(func(l *link) bool { return l.alive(w.now()) })
}

// tracking reports whether every master is reporting changes.
func (w *watcher) tracking() bool {
	return w.alive() && w.all(func(l *link) bool { return l.tracking.Load() })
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
