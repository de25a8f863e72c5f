package livestate_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/facts/livestate"
)

func describeKey(_ verdict, keyType, name string, others ...string) string {
	return fmt.Sprintf("the %s %.60q beside %q", keyType, name, others)
}

// These are the names that no recording has.
var _ = DescribeTable("A name is recognised", func(expected verdict, keyType, name string, others ...string) {
	Expect(verdictOn(name, keyType, others)).To(Equal(expected))
}, describeKey,
	Entry(nil, spared("Celery"), "list", "celery"),
	Entry(nil, spared("Celery"), "list", "my_prefix_celery"),
	Entry(nil, spared("Celery"), "list", "my_prefix_emails", "my_prefix__kombu.binding.emails"),
	Entry(nil, spared("Celery"), "list", "app_high_priority", "app__kombu.binding.high_priority"),
	Entry(nil, spared("Celery"), "list", "{shop}emails", "{shop}_kombu.binding.emails"),
	Entry(nil, spared("Celery"), "list", "my-own-web-shop:emails", "my-own-web-shop:_kombu.binding.emails"),
	Entry(nil, spared("Celery"), "list", "shop:emails:3", "shop:_kombu.binding.emails"),
	Entry(nil, spared("Celery"), "list", "\xff\xfe", "_kombu.binding.\xff\xfe"),
	Entry(nil, spared("Celery"), "string", "unacked_mutex"),
	Entry(nil, spared("Celery"), "zset", "redbeat::schedule"),
	Entry(nil, labelled("Celery"), "string", "celery-taskset-meta-0df192ca"),

	Entry(nil, spared("RQ"), "list", "rq:queue:default:intermediate"),
	Entry(nil, spared("RQ"), "zset", "rq:executions:1"),
	Entry(nil, spared("RQ"), "hash", "rq:execution:1:2"),
	Entry(nil, spared("RQ"), "string", "rq:scheduler-lock:default"),
	Entry(nil, spared("RQ"), "list", "rq:queue:"+strings.Repeat("\xff", 1<<20)),

	Entry(nil, spared("Sidekiq"), "list", "queue:default"),
	Entry(nil, spared("Sidekiq"), "zset", "schedule"),
	Entry(nil, spared("Sidekiq"), "list", "shop:queue:mail:queue:slow", "shop:queues"),
	Entry(nil, spared("Sidekiq"), "hash", "uniquejobs:5f3a:LOCKED"),

	Entry(nil, spared("Resque"), "list", "resque:queue:mail"),
	Entry(nil, spared("Resque"), "list", "resque:shop:queue:mail"),
	Entry(nil, spared("Resque"), "list", "resque:failed"),
	Entry(nil, spared("Resque"), "list", "resque:delayed:1799070482"),
	Entry(nil, spared("Resque"), "zset", "resque:delayed_queue_schedule"),
	Entry(nil, spared("Resque"), "string", "resque:worker:host:12:mail"),
	Entry(nil, labelled("Resque"), "string", "resque:stat:processed"),

	Entry(nil, spared("BullMQ"), "hash", "bull:{mail}:17"),
	Entry(nil, spared("BullMQ"), "hash", "{bull}:mail:welcome"),
	Entry(nil, spared("BullMQ"), "hash", "shop:bull:mail:17"),
	Entry(nil, spared("BullMQ"), "list", "shop:mail:wait", "shop:mail:id"),
	Entry(nil, spared("BullMQ"), "hash", "shop:mail:17", "shop:mail:meta"),
	Entry(nil, spared("BullMQ"), "hash", "shop:mail:meta", "shop:mail:id"),
	Entry(nil, spared("BullMQ"), "string", "shop:mail:id", "shop:mail:meta"),
	Entry(nil, spared("BullMQ"), "hash", "shop:{mail}:17", "shop:{mail}:id"),
	Entry(nil, spared("BullMQ"), "hash", "jobs:mail:welcome", "jobs:mail:id"),

	Entry(nil, spared("Dramatiq"), "list", "dramatiq:default"),
	Entry(nil, spared("Dramatiq"), "list", "dramatiq:default.DQ"),
	Entry(nil, spared("Dramatiq"), "hash", "dramatiq:default.msgs"),
	Entry(nil, spared("Dramatiq"), "zset", "dramatiq:default.XQ"),
	Entry(nil, spared("Dramatiq"), "set", "dramatiq:__acks__.5f3a.default"),
	Entry(nil, spared("Dramatiq"), "zset", "dramatiq:__heartbeats__"),
	Entry(nil, spared("Dramatiq"), "list", "shop:default", "shop:default.msgs"),
	Entry(nil, spared("Dramatiq"), "hash", "shop:default.msgs", "shop:__heartbeats__"),
	Entry(nil, spared("Dramatiq"), "zset", "shop:default.XQ", "shop:default.XQ.msgs"),

	Entry(nil, spared("Laravel"), "list", "queues:default"),
	Entry(nil, spared("Laravel"), "list", "shop_database_queues:default"),
	Entry(nil, spared("Laravel"), "list", "shop-database-queues:{default}:notify"),
	Entry(nil, spared("Laravel"), "zset", "shop_database_queues:default:delayed"),
	Entry(nil, spared("Laravel"), "zset", "shop_database_queues:default:reserved"),
	Entry(nil, spared("Laravel"), "string", `shop_database_shop_cache_:laravel_unique_job:App\Jobs\Mail`),
	Entry(nil, spared("Laravel"), "string", "laravel-queue-overlap:1001"),
	Entry(nil, spared("Laravel"), "string", "shop_database_shop_cache:framework/schedule-5f3a"),
	Entry(nil, labelled("Laravel"), "string", "shop_database_shop_cache_:product:1001"),

	Entry(nil, spared("CacheGuard"), "string", "product:lease:{product:1001}"),
	Entry(nil, spared("Redisson"), "list", "redisson_lock_queue:{orders}"),
	Entry(nil, spared("Redisson"), "zset", "redisson_lock_timeout:{orders}"),
	Entry(nil, labelled("Spring"), "hash", "spring:session:sessions:5f3a"),
	Entry(nil, labelled("Flask"), "string", "session:"+strings.Repeat("a", 43)),
)

var _ = DescribeTable("A lock is known by its usual name", func(keyType string, names ...string) {
	for _, name := range names {
		Expect(verdictOn(name, keyType, nil)).To(Equal(spared("")), name)
	}
},
	Entry("as a part", "string", "lock", "lock:x", "x:lock", "a:lock:b", "locks:x", "redlock:x", "mutex:x", "LOCK:x"),
	Entry("as a word", "string", "x.lock", "x_lock", "x-lock-17", "lock_x", "orderLock", "LockOrder:17", "{x}lock"),
	Entry("around a path", "string", "lock:/srv/a b", "page:/shop/door:lock", "lock/orders"),
	Entry("in a cache", "string", ":1:lock:nightly", "shop_database_shop_cache_:import-lock", "sess:abc:lock"),
	Entry("as Redisson's hash", "hash", "order:17:lock", "orderLock"),
	Entry("with its waiters", "list", "lock-signal:x"),
	Entry("with several holders", "zset", "semaphore:x"),
)

var _ = DescribeTable("An ordinary key", func(keyType string, mostCompanions int, names ...string) {
	queuesNearby := []string{"queues", "_kombu.binding.celery", "stat:processed", "unacked_index", "dramatiq:__heartbeats__"}
	for _, name := range names {
		Expect(verdictOn(name, keyType, queuesNearby)).To(BeZero(), "%.60q", name)
		var companions []string
		for _, match := range livestate.Matches(name, keyType) {
			companions = append(companions, match.Companions...)
		}
		Expect(len(companions)).To(BeNumerically("<=", mostCompanions), "%.60q", name)
	}
},
	Entry("is not a lock for the letters in it", "string", 0, "block:1", "clock:1", "user:1:unlocked", "deadlock_report", "locksmith:1", "BLOCK:1"),
	Entry("is not a lock for a URL or search in it", "string", 0, "page:/shop/door-lock", "page:/shop/lock", "page:/composer.lock", "search:door lock", "search:lock pick", "api?q=lock"),
	Entry("costs no command as a string", "string", 0, "", "product:1001", "celery", "recipe:celery", "session:17", "session:{abc}", "irq:queue:1", "redbull:can:1"),
	Entry("costs no command as a hash", "hash", 0, "mall:big:hash", "report:schedule", "schedule", "user:17", "user:{17}:profile", "queue:default"),
	Entry("costs few as a string that BullMQ might have written", "string", 2, "user:ann:id"),
	Entry("costs one as a hash that BullMQ might have written", "hash", 1, "user:1:meta", "shop:user:17"),
	Entry("costs few as a list", "list", 5, "user:1:notifications", "page:jobs", "user:1:active", "a:b:c:d:e:f:g:h", "product:locks"),
	Entry("is no queue for the word alone", "list", 5, "print:queue:lobby", "print:queued"),
	Entry("costs few as a sorted set", "zset", 2, "leaderboard", "report:schedule", "user:1:failed"),
	Entry("is no queue as a stream", "stream", 1, "page:jobs", "user:1:events"),
	Entry("is nothing with a type that no client uses", "ReJSON-RL", 0, "celery", "lock:x"),
	Entry("costs no command if its name is very long", "list", 0, strings.Repeat("xrq:queue:\xff", 100_000), strings.Repeat(":", 1<<20)),
)

func FuzzMatches(f *testing.F) {
	for _, name := range []string{"", ":", "}", "rq:queue:", "bull::", "a:{}:1", "lock", "<key>:<id>", "\xff\x06\x161"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		g := NewWithT(t)
		for _, keyType := range []string{"string", "list", "set", "zset", "hash", "stream"} {
			for _, match := range livestate.Matches(name, keyType) {
				g.Expect(match.Companions).NotTo(ContainElement(name))
				g.Expect(match.Describe(2)).To(MatchRegexp(`^[ -~]{4,120}$`))
			}
		}
	})
}

func BenchmarkMatches(b *testing.B) {
	for _, key := range []struct{ label, keyType, name string }{
		{"string", "string", "tenant:42:product:100123:details"},
		{"hash", "hash", "tenant:42:user:100123"},
		{"list", "list", "user:100123:notifications"},
		{"cache entry", "string", ":1:product:100123"},
		{"100 kB of near misses", "string", strings.Repeat("xbull:xrq:", 10_000)},
		{"1 MB of near misses", "string", strings.Repeat("xbull:xrq:", 100_000)},
	} {
		b.Run(key.label, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				livestate.Matches(key.name, key.keyType)
			}
		})
	}
}
