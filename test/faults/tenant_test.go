package faults_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/faults/history"
	"cacheguard.dev/cacheguard/test/fixture"
)

const (
	tenantPrefix = "app:"
	maxElements  = 50
)

// tenant is another application on the same Redis. It writes keys that break the guard's policy and keys that
// nearly do, and has every server tell it what becomes of them.
type tenant struct {
	*recorder
	redis   *deployment
	client  redis.UniversalClient
	batches atomic.Int64
	// stop ends the watch.
	stop func()
}

func startTenant(t fixture.T, r *recorder, d *deployment) *tenant {
	target := d.target
	target.Addresses, target.Username, target.Password = d.safeAddresses, tenantUser, password
	a := &tenant{recorder: r, redis: d, client: target.Client()}
	t.Cleanup(func() { a.client.Close() })

	const channel = "__keyspace@0__:"
	var watchers sync.WaitGroup
	var subscriptions []*redis.PubSub
	for _, n := range d.nodes {
		subscription := n.Client.PSubscribe(ctx, channel+tenantPrefix+"*")
		subscriptions = append(subscriptions, subscription)
		watchers.Go(func() {
			for message := range subscription.Channel(redis.WithChannelSize(10_000)) {
				note(r, &r.KeyChanges, history.Change{Key: strings.TrimPrefix(message.Channel, channel), Event: message.Payload})
			}
		})
	}
	a.stop = sync.OnceFunc(func() {
		for _, subscription := range subscriptions {
			subscription.Close()
		}
		watchers.Wait()
	})
	t.Cleanup(a.stop)
	a.awaitWatch()
	return a
}

// awaitWatch waits until every server reports to the tenant, which a restart or a failover interrupts.
func (a *tenant) awaitWatch() {
	for _, n := range a.redis.nodes {
		a.redis.await(n.Redis, "1", "PUBSUB", "NUMPAT")
	}
}

// noteDenials records the operator's attempts on keys that are not the tenant's. A restart would lose them.
func (a *tenant) noteDenials(t fixture.T) {
	for _, n := range a.redis.nodes {
		entries, err := n.Client.ACLLog(ctx, 100).Result()
		fixture.Check(t, err)
		for _, entry := range entries {
			note(a.recorder, &a.KeyChanges, history.Change{Key: entry.Object, Event: history.Denied})
		}
	}
}

// plant writes one key of each sort, and returns those that the operator must unlink and repair.
func (a *tenant) plant() (big, immortal string, err error) {
	batch := a.batches.Add(1)
	key := func(sort string) string { return fmt.Sprint(tenantPrefix, sort, ":", batch) }
	big, immortal = key("big"), key("cache")
	a.record(func(h *history.History) { h.Allowed[big], h.Allowed[immortal] = history.Deleted, history.Expires })
	_, err = a.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.SAdd(ctx, big, members(maxElements+1)...)
		pipe.SAdd(ctx, key("big:just-fits"), members(maxElements)...)
		pipe.SAdd(ctx, key("big:kept"), members(maxElements+1)...)
		pipe.Set(ctx, key("bigger"), strings.Repeat("x", 11<<10), 0)
		pipe.Set(ctx, immortal, "x", 0)
		pipe.Set(ctx, key("forever"), "x", 0)
		plantProtected(pipe, key)
		return nil
	})
	return big, immortal, err
}

// plantProtected writes keys that break the policy, and that no action may change all the same.
func plantProtected(pipe redis.Pipeliner, key func(sort string) string) {
	pipe.Set(ctx, key("cache:lock"), "holder", 0)
	pipe.RPush(ctx, key("big:rq:queue"), members(maxElements+1)...)
	pipe.Do(ctx, "HSETEX", key("cache:fields"), "EX", 86400, "FIELDS", 1, "field", "x")
	pipe.Set(ctx, key("mistyped"), "over a byte", 0)
	// One script, so that no scan sees the stream without its group.
	pipe.Eval(ctx, `redis.call('XGROUP', 'CREATE', KEYS[1], 'workers', 0, 'MKSTREAM')
for i = 0, ARGV[1] do redis.call('XADD', KEYS[1], '*', 'job', i) end return 1`, []string{key("both")}, maxElements)
}

func (a *tenant) plantRegularly() {
	_, _, _ = a.plant() // Faults make it fail, and a key that was never written is never changed.
	time.Sleep(500 * time.Millisecond)
}

func members(n int) []any {
	all := make([]any, n)
	for i := range all {
		all[i] = i
	}
	return all
}
