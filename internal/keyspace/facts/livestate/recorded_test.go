package livestate_test

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/clients"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/queue"
)

// written states what each key of a database is. Its names are globs, in which * stands for a random id.
type written struct {
	client string
	// live keys are spared and labelled keys are not. usualLocks are spared, but name no client.
	live, labelled, usualLocks, unknown []string
}

// recordings has an entry for each recording of test/fixture/clients.
var recordings = map[string]written{
	"celery": {
		client: "Celery",
		live: []string{"celery", "emails", "emails\x06\x166", "reports:daily", "feeds", "unacked", "unacked_index",
			"_kombu.binding.*", "celery-taskset-meta-*.j", "celery-taskset-meta-*.s"},
		labelled: []string{"celery-task-meta-*"},
	},
	"celery-prefixed": {
		client: "Celery",
		live: []string{"shop:celery", "shop:emails", "shop:emails\x06\x166", "shop:reports:daily", "shop:unacked",
			"shop:unacked_index", "shop:_kombu.binding.*", "celery-taskset-meta-*.j", "celery-taskset-meta-*.s"},
		labelled: []string{"celery-task-meta-*"},
	},
	"rq": {
		client: "RQ",
		live: []string{"rq:queue:default", "rq:queues", "rq:scheduled:default", "rq:deferred:default", "rq:wip:served",
			"rq:failed:served", "rq:job:*", "rq:worker:first", "rq:workers", "rq:workers:served", "rq:clean_registries:served"},
		labelled: []string{"rq:finished:served", "rq:results:*"},
	},
	"sidekiq": {
		client:   "Sidekiq",
		live:     []string{"queue:default", "queue:mailers", "queues", "schedule", "retry", "dead", "processes"},
		labelled: []string{"stat:*"},
		unknown:  []string{"worker:*"}, // Heartbeats, under the host's name, which Sidekiq rewrites every 5 seconds.
	},
	"sidekiq-namespaced": {
		client:   "Sidekiq",
		live:     []string{"shop:queue:default", "shop:queue:mailers", "shop:queues", "shop:schedule", "shop:retry", "shop:dead", "shop:processes"},
		labelled: []string{"shop:stat:*"},
		unknown:  []string{"shop:worker:*"},
	},
	"bullmq": {
		client: "BullMQ",
		live: under("bull:mail:", "wait", "active", "delayed", "prioritized", "failed", "waiting-children", "[1-6]", "welcome", "part",
			"whole", "whole:dependencies", "3:lock", "id", "meta", "marker", "pc", "stalled-check", "de:ann", "repeat", "repeat:digest*"),
		labelled: under("bull:mail:", "completed", "events", "[1-3]:logs"),
	},
	"bullmq-prefixed": {
		client:     "BullMQ",
		live:       under("{shop}:mail:", "wait", "active", "delayed", "prioritized", "failed", "[1-6]", "id", "meta", "marker", "pc", "stalled-check"),
		labelled:   under("{shop}:mail:", "completed", "events"),
		usualLocks: []string{"{shop}:mail:3:lock"},
		unknown:    []string{"{shop}:mail:[1-3]:logs"},
	},
	"bull": {
		client:   "BullMQ",
		live:     under("bull:mail:", "wait", "active", "delayed", "failed", "[1-5]", "3:lock", "id", "stalled-check"),
		labelled: under("bull:mail:", "completed", "[1-3]:logs"),
	},
	"asynq": {
		client: "asynq",
		live: append(under("asynq:{billing}:", "pending", "active", "lease", "scheduled", "retry", "archived", "groups", "g:invoices", "t:*", "unique:*"),
			"asynq:queues", "asynq:servers*", "asynq:workers*"),
		labelled: under("asynq:{billing}:", "completed", "processed*", "failed*"),
	},
	"django": {
		client:     "Django",
		labelled:   []string{":1:product:1001", ":1:django.contrib.sessions.cache*", "shop:1:views.decorators.cache.*"},
		usualLocks: []string{":1:lock:nightly", "shop:1:import-lock"},
	},
	"flask":   {client: "Flask", labelled: []string{"session:*"}},
	"express": {client: "Express", labelled: []string{"sess:*"}},
}

func under(prefix string, names ...string) (full []string) {
	for _, name := range names {
		full = append(full, prefix+name)
	}
	return full
}

// expectRecognised checks every key in the database, and that each name in w stands for some key.
func expectRecognised(ctx context.Context, client *redis.Client, w written) {
	GinkgoHelper()
	keys, err := client.Keys(ctx, "*").Result()
	Expect(err).NotTo(HaveOccurred())
	got, want := map[string]verdict{}, map[string]verdict{}
	for _, key := range keys {
		got[key] = verdictOn(key, client.Type(ctx, key).Val(), keys)
	}
	for expected, globs := range map[verdict][]string{spared(w.client): w.live, labelled(w.client): w.labelled, spared(""): w.usualLocks, {}: w.unknown} {
		for _, glob := range globs {
			matching := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
				matches, _ := path.Match(glob, key)
				return !matches
			})
			Expect(matching).NotTo(BeEmpty(), "no key is named %q", glob)
			for _, key := range matching {
				want[key] = expected
			}
		}
	}
	Expect(got).To(BeComparableTo(want))
}

var _ = Describe("Every key that a real library wrote", func() {
	for _, flavor := range fixture.Flavors {
		It("is recognised on "+string(flavor), func(ctx SpecContext) {
			Expect(clients.Names(GinkgoTB())).To(ConsistOf(slices.Collect(maps.Keys(recordings))))
			server := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: flavor})
			for name, expected := range recordings {
				By(name)
				Expect(server.Client.FlushAll(ctx).Err()).To(Succeed())
				clients.Load(GinkgoTB(), server.Client, name)
				expectRecognised(ctx, server.Client, expected)
			}
		})
	}
})

var _ = Describe("Every key of this project's own", func() {
	var client *redis.Client
	options := queue.Options{MaxAttempts: 1, Lease: time.Hour, Logger: slog.New(slog.DiscardHandler)}
	BeforeEach(func() { client = fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}).Client })

	// failOneJob runs a queue until its first job is a dead letter.
	failOneJob := func(ctx context.Context, run func(context.Context, queue.Handler), deadLetters string) {
		running, stop := context.WithCancel(ctx)
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			run(running, func(context.Context, queue.Job) error { return errors.New("no such address") })
		}()
		Eventually(func() int64 { return client.Exists(ctx, deadLetters).Val() }, fixture.Patience).Should(BeEquivalentTo(1))
		stop()
		<-stopped
	}

	It("stream queue is spared", func(ctx SpecContext) {
		sales, err := queue.NewStream(client, "shop:sales", options)
		Expect(err).NotTo(HaveOccurred())
		Expect(sales.Publish(ctx, queue.Job{ID: "failing"})).To(Succeed())
		failOneJob(ctx, sales.Run, "queue:stream:{shop:sales}:dead")
		Expect(sales.Publish(ctx, queue.Job{ID: "waiting"})).To(Succeed())
		expectRecognised(ctx, client, written{client: "CacheGuard", live: under("queue:stream:{shop:sales}", "", ":recent", ":dead", "*")})
	})

	It("delay queue is spared", func(ctx SpecContext) {
		unpaid, err := queue.NewDelay(client, "unpaid", options)
		Expect(err).NotTo(HaveOccurred())
		Expect(unpaid.Schedule(ctx, "failing", 0)).To(Succeed())
		Expect(unpaid.Schedule(ctx, "delayed", time.Hour)).To(Succeed())
		failOneJob(ctx, unpaid.Run, "queue:delay:{unpaid}:dead")
		expectRecognised(ctx, client, written{client: "CacheGuard", live: under("queue:delay:{unpaid}", "", ":dead", "*")})
	})

	It("lock is spared", func(ctx SpecContext) {
		held, err := lock.New(client, lock.Options{Lease: time.Hour, Timeout: fixture.Patience}).Acquire(ctx, "product:1001")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(held.Release)
		expectRecognised(ctx, client, written{client: "CacheGuard", live: []string{"lock:{product:1001}", "lock:{product:1001}:fence"}})
	})
})
