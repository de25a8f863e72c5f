package traffic

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
)

// trackedKeys is the most that HOTKEYS lists.
const trackedKeys = 64

// run is a reply to HOTKEYS GET.
type run struct {
	active          bool
	started, millis int64
	cpu, net        ranking
}

// ranking is one measure of the top keys, and of all commands together.
type ranking struct {
	total int64
	keys  map[string]int64
}

// share returns the most of the total that a key can have taken.
func (r ranking) share(name string) float64 {
	value, listed := r.keys[name]
	if !listed {
		value = r.total
		for _, other := range r.keys {
			value = min(value, other)
		}
	}
	return min(float64(value)/float64(max(r.total, 1)), 1)
}

// track uses HOTKEYS. A server has one run at a time, and START fails if it is somebody else's.
func track(ctx context.Context, node *server.Node, policy v1alpha1.HotKeys) (facts.Traffic, error) {
	seconds := int64(math.Ceil(policy.Window.Std().Seconds()))
	before, err := commandCount(ctx, node)
	if err != nil {
		return facts.Traffic{}, err
	}
	_, err = server.As[string](node.TryOn(ctx, node.Writer, "HOTKEYS", "START", "METRICS", 2, "CPU", "NET", "COUNT", trackedKeys, "DURATION", seconds))
	if err != nil {
		return facts.Traffic{}, failed("HOTKEYS START", err)
	}
	lasting := context.WithoutCancel(ctx)
	first, err := fetch(lasting, node)
	if err != nil {
		return facts.Traffic{}, err
	}
	interrupted := pace.Sleep(ctx, time.Duration(seconds)*time.Second)
	last, err := fetch(lasting, node)
	if err == nil && last.started != first.started {
		err = unusable{errors.New("another client replaced the HOTKEYS run")}
	}
	if err != nil {
		return facts.Traffic{}, err
	}
	if last.active && last.millis < (seconds+1)*1000 {
		node.Writer.Do(lasting, "HOTKEYS", "STOP") // If this fails, DURATION ends the run.
	}
	if interrupted != nil {
		return facts.Traffic{}, interrupted
	}
	after, err := commandCount(ctx, node)
	sample := facts.Traffic{Source: v1alpha1.HotKeySourceHotkeys, Hot: last.judge(after-before, policy)}
	if len(sample.Hot) >= trackedKeys {
		sample.Err = fmt.Errorf("HOTKEYS lists %d keys and all are hot, so others may be too: raise the limits, or use hotKeys.source Monitor", trackedKeys)
	}
	if node.InfoErr != nil {
		sample.Err = fmt.Errorf("%w, so requests cannot be estimated from HOTKEYS: allow it for this user", node.InfoErr)
	} else if after <= before {
		sample.Err = errors.New("INFO gives no running count of commands, so requests cannot be estimated from HOTKEYS: use hotKeys.source Monitor")
	}
	return sample, err
}

func commandCount(ctx context.Context, node *server.Node) (int64, error) {
	reply, err := server.As[string](node.Try(ctx, "INFO", "stats"))
	if server.Fatal(err) {
		return 0, err
	}
	return facts.ParseInfo(reply).Int("total_commands_processed"), nil
}

func fetch(ctx context.Context, node *server.Node) (run, error) {
	reply, err := node.TryOn(ctx, node.Writer, "HOTKEYS", "GET")
	if err != nil && !errors.Is(err, redis.Nil) {
		return run{}, failed("HOTKEYS GET", err)
	}
	return parseRun(reply)
}

// parseRun reads a list that holds one list of names and values.
func parseRun(reply any) (run, error) {
	var fields map[string]any
	if runs, _ := reply.([]any); len(runs) == 1 {
		fields = server.Pairs[any](runs[0])
	}
	number := func(name string) int64 { n, _ := fields[name].(int64); return n }
	r := run{
		active: number("tracking-active") == 1, started: number("collection-start-time-unix-ms"), millis: number("collection-duration-ms"),
		cpu: ranking{number("all-commands-all-slots-us"), server.Pairs[int64](fields["by-cpu-time-us"])},
		net: ranking{number("net-bytes-all-commands-all-slots"), server.Pairs[int64](fields["by-net-bytes"])},
	}
	if r.started <= 0 || r.millis < 0 || fields["by-net-bytes"] == nil {
		return run{}, unusable{errors.New("HOTKEYS GET gave no run in the form that Redis 8.6 does")}
	}
	return r, nil
}

// judge returns the hot keys of a run during which the server ran that many commands. HOTKEYS counts no
// requests, so a key is given its share of them: the lesser of its shares of CPU time and of bytes, since
// one costly or large request inflates either.
func (r run) judge(commands int64, policy v1alpha1.HotKeys) []facts.HotKey {
	seconds := float64(max(r.millis, 1)) / 1000
	names := map[string]bool{}
	for _, listed := range []ranking{r.cpu, r.net} {
		for name := range listed.keys {
			names[name] = true
		}
	}
	var keys []facts.HotKey
	for name := range names {
		requests := int64(float64(commands) * min(r.cpu.share(name), r.net.share(name)) / seconds)
		bytes := int64(float64(r.net.keys[name]) / seconds)
		if limit := int64(policy.MaxRequestsPerSecond); limit > 0 && requests > limit {
			keys = append(keys, facts.HotKey{Name: name, Excess: requests * 100 / limit, Message: fmt.Sprintf("about %d requests a second (estimated from HOTKEYS), limit %d", requests, limit)})
		} else if limit := policy.MaxBytesPerSecond; limit > 0 && bytes > int64(limit) {
			keys = append(keys, facts.HotKey{Name: name, Excess: bytes * 100 / int64(limit), Message: fmt.Sprintf("%d bytes a second (measured by HOTKEYS), limit %s", bytes, limit)})
		}
	}
	return keys
}
