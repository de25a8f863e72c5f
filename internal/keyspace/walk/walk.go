// Package walk visits the keys of one server, page by page, and measures them with as few commands as
// their rules allow.
package walk

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// Pages are measured side by side, so that the server has work while replies cross the network.
const measurers = 3

// Needs says what to measure of a key.
type Needs struct{ Size, TTL, Frequency bool }

// Walker walks one server once.
type Walker struct {
	Node  *server.Node
	Rules *rule.Book
	Needs func(*rule.Rule) Needs
	// Type, if set, leaves out keys of other types.
	Type string

	pages   pageSizer
	closer  sync.Mutex // held while large collections are measured
	blocked sync.Map   // from a command's name to the server's refusal of it
}

type page struct {
	names []string
	count int64 // what SCAN was asked for
}

// Run calls visit with each page of measured keys, from several goroutines, until the walk ends or fails.
func (w *Walker) Run(ctx context.Context, visit func(context.Context, []rule.Key) error) error {
	group, ctx := errgroup.WithContext(ctx)
	pages := make(chan page, 1)
	group.Go(func() error {
		defer close(pages)
		return w.list(ctx, pages)
	})
	for range measurers {
		group.Go(func() error {
			var keys []rule.Key
			for p := range pages {
				keys = keys[:0]
				for _, name := range p.names {
					keys = append(keys, rule.Key{Name: name, Rule: w.Rules.Match(name), Type: w.Type})
				}
				cost, err := w.measure(ctx, keys)
				if err != nil {
					return err
				}
				w.pages.measured(p.count, cost)
				if err := visit(ctx, keys); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// list sends every page of names. It keeps to one connection, which fails for good if it breaks: a cursor
// means nothing to a server that has restarted.
func (w *Walker) list(ctx context.Context, pages chan<- page) error {
	conn := w.Node.Reader.Conn()
	defer conn.Close()
	var seen recent
	for cursor := uint64(0); ; {
		count := w.pages.next(w.Node)
		var reply *redis.ScanCmd
		cost, err := w.Node.Do(ctx, nil, func() { reply = conn.ScanType(ctx, cursor, "", count, w.Type) })
		if err != nil {
			return err
		}
		var names []string
		if names, cursor, err = reply.Result(); server.Refused(err) {
			return errors.New(server.Refusal("SCAN", err).Error() + ": allow it for this user")
		} else if err != nil {
			return err
		}
		w.pages.listed(count, cost, names)
		if names = seen.fresh(names); len(names) > 0 {
			select {
			case pages <- page{names, count}:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		if cursor == 0 {
			return nil
		}
	}
}

// recent remembers the last page or two of names. SCAN repeats keys when the server's table shrinks, and
// those are the keys just behind the cursor, so this drops repeats without remembering every key.
type recent struct{ newer, older map[string]struct{} }

func (r *recent) fresh(names []string) []string {
	if r.newer == nil {
		r.newer, r.older = map[string]struct{}{}, map[string]struct{}{}
	}
	fresh := names[:0]
	for _, name := range names {
		if _, repeated := r.older[name]; repeated {
			continue
		}
		before := len(r.newer)
		if r.newer[name] = struct{}{}; len(r.newer) > before {
			fresh = append(fresh, name)
		}
	}
	if len(r.newer) >= smallestPage {
		clear(r.older)
		r.newer, r.older = r.older, r.newer
	}
	return fresh
}

const (
	smallestPage        = 100
	smallestUnpacedPage = 1000
	largestPage         = 4000
	// pageBytes bounds the names in one page, once their length is known.
	pageBytes = 1 << 20
	// burst is how long a paced round trip should hold the server, and so delay its other clients.
	burst = 300 * time.Microsecond
)

// pageSizer chooses SCAN's COUNT: small enough that other clients hardly wait, and large enough that a
// distant server is not left idle for longer than the pace asks.
type pageSizer struct {
	mu sync.Mutex
	// Recent averages for each unit of COUNT, in nanoseconds and in bytes.
	listing, measuring, bytes float64
}

func (s *pageSizer) next(node *server.Node) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.listing == 0 {
		return smallestPage
	}
	smallest := float64(smallestPage)
	if node.Share() >= 1 {
		smallest = smallestUnpacedPage
	}
	target := max(float64(burst), float64(node.Latency())*node.Share())
	count := min(max(target/max(s.listing, s.measuring), smallest), largestPage)
	return int64(max(min(count, pageBytes/(s.bytes+1)), 1))
}

func (s *pageSizer) listed(count int64, cost time.Duration, names []string) {
	bytes := 0
	for _, name := range names {
		bytes += len(name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	average(&s.listing, float64(cost+1)/float64(count))
	average(&s.bytes, float64(bytes)/float64(count))
}

func (s *pageSizer) measured(count int64, cost time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	average(&s.measuring, float64(cost)/float64(count))
}

func average(mean *float64, sample float64) {
	if *mean == 0 {
		*mean = sample
	}
	*mean += (sample - *mean) / 8
}
