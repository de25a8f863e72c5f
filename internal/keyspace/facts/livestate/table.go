package livestate

// role is what a key is to its client.
type role struct {
	name string
	live bool
	// jobsAre is set if each element of the key is a job, and gives the state of those jobs.
	jobsAre string
	cure    string
}

var (
	queue       = &role{"queue", true, "waiting", "look for stopped workers"}
	likelyQueue = &role{"queue, probably", true, "", "look for stopped workers, or set allowLiveState if it is no queue"}
	schedule    = &role{"schedule", true, "delayed", "look for stopped workers, or for code that schedules too much"}
	retries     = &role{"retries", true, "to be tried again", "find out why they fail"}
	running     = &role{"work in progress", true, "running", "look for stuck workers"}
	failures    = &role{"failures", true, "kept", "retry or discard them with the queue's own tools"}
	jobData     = &role{"job data", true, "", "remove jobs with the queue's own tools"}
	bookkeeping = &role{"queue state", true, "", "the queue needs it, so clean up with the queue's own tools"}
	lock        = &role{"lock", true, "", "its holder should release it, and set its TTL"}
	fence       = &role{"fencing counter", true, "", "it keeps a lock's tokens rising, and expires by itself"}
	history     = &role{name: "job history"}
	session     = &role{name: "session"}
	cache       = &role{name: "cache entry"}
)

// entry recognises some of a client's keys.
type entry struct {
	client string
	role   *role
	// types are separated by spaces.
	types string
	// name is a pattern, or anyWordOf and some words.
	name string
	// companions are templates for companionNames, separated by spaces. Each distinct one costs a command, so a
	// string or a hash has them only if its name is unusual, or if many keys share them.
	companions string
}

const (
	anyWordOf = "any word of: "
	anyType   = "string list set zset hash stream"
)

// table is all that is known of clients. The first entry that holds for a key wins, so names that state
// their client come first, then names that a companion confirms, and last the labels that spare nothing.
var table = []entry{
	{"CacheGuard", queue, "stream", "<ns>queue:stream:{*}", ""},
	{"CacheGuard", schedule, "zset", "<ns>queue:delay:{*}", ""},
	{"CacheGuard", failures, "stream", "<ns>queue:(stream|delay):{*}:dead", ""},
	{"CacheGuard", bookkeeping, anyType, "<ns>queue:(stream|delay):{*}:*", ""},
	{"CacheGuard", fence, "string", "lock:{*}:fence", ""},
	{"CacheGuard", lock, "string", "(lock|*lease):{*}", ""},

	{"RQ", queue, "list", "<ns>rq:queue:*", ""},
	{"RQ", schedule, "zset", "<ns>rq:(scheduled|deferred|scheduler):*", ""},
	{"RQ", running, "zset", "<ns>rq:wip:*", ""},
	{"RQ", failures, "zset", "<ns>rq:failed:*", ""},
	{"RQ", history, "zset stream", "<ns>rq:(finished|canceled|results):*", ""},
	{"RQ", jobData, "hash set", "<ns>rq:job:*", ""},
	{"RQ", bookkeeping, "set zset hash", "<ns>rq:(queue|worker|execution|group|scheduler)*", ""},
	{"RQ", bookkeeping, "string", "<ns>rq:(suspended|queue:*|scheduler*|clean_registries:*)", ""},

	{"asynq", queue, "list", "<ns>asynq:{*}:pending", ""},
	{"asynq", running, "list", "<ns>asynq:{*}:active", ""},
	{"asynq", schedule, "zset", "<ns>asynq:{*}:scheduled", ""},
	{"asynq", retries, "zset", "<ns>asynq:{*}:retry", ""},
	{"asynq", failures, "zset", "<ns>asynq:{*}:archived", ""},
	{"asynq", jobData, "hash", "<ns>asynq:{*}:t:*", ""},
	{"asynq", lock, "string", "<ns>asynq:{*}:unique:*", ""},
	{"asynq", history, "zset", "<ns>asynq:({*}:completed|scheduler_history:*)", ""},
	{"asynq", history, "string", "<ns>asynq:{*}:(processed|failed)(|:*)", ""},
	{"asynq", bookkeeping, anyType, "<ns>asynq:*", ""},

	// Bull, which BullMQ succeeded, uses the same names.
	{"BullMQ", queue, "list", "<ns>bull(|mq):*:(wait|paused)", ""},
	{"BullMQ", queue, "zset", "<ns>bull(|mq):*:(prioritized|priority|waiting-children)", ""},
	{"BullMQ", running, "list", "<ns>bull(|mq):*:active", ""},
	{"BullMQ", schedule, "zset", "<ns>bull(|mq):*:delayed", ""},
	{"BullMQ", failures, "zset", "<ns>bull(|mq):*:failed", ""},
	{"BullMQ", history, "zset stream list", "<ns>bull(|mq):*:(completed|events|logs|metrics:*)", ""},
	{"BullMQ", lock, "string", "<ns>bull(|mq):*:lock", ""},
	{"BullMQ", jobData, "hash", "<ns>bull(|mq):*:<number>", ""},
	{"BullMQ", bookkeeping, anyType, "<ns>(bull|bullmq|{bull}|{bullmq}):*:*", ""},

	{"Dramatiq", schedule, "list", "<ns>dramatiq:*.DQ", ""},
	{"Dramatiq", queue, "list", "<ns>dramatiq:*", ""},
	{"Dramatiq", failures, "zset", "<ns>dramatiq:*.XQ", ""},
	{"Dramatiq", jobData, "hash", "<ns>dramatiq:*.msgs", ""},
	{"Dramatiq", running, "set", "*:__acks__.*", ""},
	{"Dramatiq", bookkeeping, "zset", "*:__heartbeats__", ""},

	// An application may add a namespace of its own after Resque's.
	{"Resque", queue, "list", "<ns>resque:(|*:)queue:*", ""},
	{"Resque", schedule, "list", "<ns>resque:(|*:)delayed:*", ""},
	{"Resque", failures, "list", "<ns>resque:(|*)failed", ""},
	{"Resque", history, "string", "<ns>resque:(|*:)stat:*", ""},
	{"Resque", bookkeeping, anyType, "<ns>resque:*", ""},

	{"Laravel", bookkeeping, "list", "<ns>queues:*:notify", ""},
	{"Laravel", queue, "list", "<ns>queues:*", ""},
	{"Laravel", schedule, "zset", "<ns>queues:*:delayed", ""},
	{"Laravel", running, "zset", "<ns>queues:*:reserved", ""},
	{"Laravel", lock, "string", "(|*)(laravel_unique_job:|laravel-queue-overlap:|framework/schedule-)*", ""},

	// kombu, Celery's transport, puts two control characters between a queue's name and a priority.
	{"Celery", queue, "list", "(<ns>celery|*\x06\x16*)", ""},
	{"Celery", bookkeeping, "set", "(|*)_kombu.binding.*", ""},
	{"Celery", running, "hash", "unacked", ""},
	{"Celery", running, "zset", "<ns>unacked_index", ""},
	{"Celery", lock, "string", "<ns>unacked_mutex", ""},
	// A chord's callback runs only once these have counted all of its tasks.
	{"Celery", bookkeeping, "string list zset", "<ns>(celery-taskset-meta-*.(j|t|s)|chord-unlock-*)", ""},
	{"Celery", history, "string", "<ns>celery-task(|set)-meta-*", ""},
	{"Celery", bookkeeping, "zset hash set", "<ns>redbeat:*", ""},

	{"Sidekiq", queue, "list", "queue:default", ""},
	{"Sidekiq", schedule, "zset", "schedule", ""},
	{"Sidekiq", retries, "zset", "retry", ""},
	{"Sidekiq", failures, "zset", "dead", ""},
	{"Sidekiq", lock, anyType, "<ns>uniquejobs:*", ""},

	{"Sidekiq", queue, "list", "<ns>queue:*", "<ns>queues"},
	{"Sidekiq", schedule, "zset", "<ns>schedule", "<ns>queues <ns>stat:processed"},
	{"Sidekiq", retries, "zset", "<ns>retry", "<ns>queues <ns>stat:processed"},
	{"Sidekiq", failures, "zset", "<ns>dead", "<ns>queues <ns>stat:processed"},
	{"Sidekiq", bookkeeping, "set", "<ns>queues", "<ns>queue:default <ns>stat:processed <ns>schedule"},
	{"Sidekiq", bookkeeping, "set", "<ns>processes", "<ns>queues"},

	// Under another prefix, a queue is known by its counter of job ids. Applications keep such counters
	// beside their own numbered hashes too, so a plain name such as shop:mail:17 needs the queue's settings.
	{"BullMQ", queue, "list", "*:*:(wait|paused)", "<parent>:id"},
	{"BullMQ", queue, "zset", "*:*:(prioritized|priority|waiting-children)", "<parent>:id"},
	{"BullMQ", running, "list", "*:*:active", "<parent>:id"},
	{"BullMQ", schedule, "zset", "*:*:(delayed|repeat)", "<parent>:id"},
	{"BullMQ", failures, "zset", "*:*:failed", "<parent>:id"},
	{"BullMQ", history, "zset stream", "*:*:(completed|events)", "<parent>:id"},
	{"BullMQ", bookkeeping, "zset set", "*:*:(marker|stalled)", "<parent>:id"},
	{"BullMQ", bookkeeping, "string", "*:*:stalled-check", ""},
	{"BullMQ", bookkeeping, "string", "*:*:(id|pc)", "<parent>:meta <parent>:wait"},
	{"BullMQ", bookkeeping, "hash", "*:*:meta", "<parent>:id"},
	{"BullMQ", jobData, "hash", "({*}:*:<number>|*:{*}:<number>|<ns>(queue|queues|jobs):*:<id>)", "<parent>:id"},
	{"BullMQ", jobData, "hash", "*:*:<number>", "<parent>:meta"},

	{"Dramatiq", jobData, "hash", "<ns><id>.msgs", "<ns>__heartbeats__"},
	{"Dramatiq", failures, "zset", "<ns><id>.XQ", "<key>.msgs"},
	{"Dramatiq", queue, "list", "*:*", "<key>.msgs"},

	// A Celery queue can have any name. It is listed in its exchange's binding, and by default the exchange
	// has the queue's name. A queue that was declared without one is bound to the exchange "celery".
	{"Celery", running, "hash", "<ns>unacked", "<ns>unacked_index"},
	{"Celery", queue, "list", "*", "<prefix>_kombu.binding.<rest>"},
	{"Celery", queue, "list", "<ns><id>:(1|2|3|4|5|6|7|8|9)", "<ns>_kombu.binding.<id>"},
	{"Celery", likelyQueue, "list", "<id>", "_kombu.binding.celery"},

	{"Redisson", lock, "list zset string", "<ns>redisson_lock_*", ""},
	{"", lock, "list", "<ns>lock-signal:*", ""},
	{"", lock, "string hash", anyWordOf + "lock locks redlock rwlock mutex semaphore", ""},
	{"", lock, "list set zset", anyWordOf + "mutex semaphore", ""},

	{"Sidekiq", history, "string", "<ns>stat:(processed|failed)(|:*)", ""},
	{"Django", session, "string", "*:django.contrib.sessions.cache*", ""},
	{"Spring", session, anyType, "<ns>spring:session:*", ""},
	{"Express", session, "string", "<ns>sess:*", ""},
	{"Flask", session, "string", "session:<token>", ""},
	{"Django", cache, "string", "(:1:|:2:|:3:|*:views.decorators.cache.|*:template.cache.)*", ""},
	{"Laravel", cache, "string", "*(_database_*_cache|-database-*-cache)*", ""},
}
