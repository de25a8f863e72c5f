package cli_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/clients"
)

var _ = Describe("scan --enforce among the keys of real client libraries", func() {
	const (
		backlog   = 17_000
		unlinking = "bigKey: {maxElements: 10000, action: Unlink}"
		repairing = "ttl: {base: 1h, action: Repair}"
		allowed   = ", allowLiveState: true"
		noTTL     = time.Duration(-1)
	)
	var server *fixture.Redis
	BeforeEach(func() { server = startRedis() })

	load := func(recording string) { clients.Load(GinkgoTB(), server.Client, recording) }
	enforce := func(prefix, settings string) []v1alpha1.Finding {
		GinkgoHelper()
		rule := fmt.Sprintf("prefixes: [{prefix: %q, %s}]", prefix, settings)
		return cacheguard("scan", "--enforce", "-f", write(guardFor(server.Addr, rule))).report().Findings
	}
	finding := func(kind v1alpha1.FindingKind, key, client string, outcome v1alpha1.Outcome) OmegaMatcher {
		return And(HaveField("Kind", kind), HaveField("Key", key), HaveField("Client", client), HaveField("Outcome", outcome))
	}
	ttl := func(key string) time.Duration {
		GinkgoHelper()
		left, err := server.Client.TTL(context.Background(), key).Result()
		Expect(err).NotTo(HaveOccurred())
		return left
	}
	length := func(ctx context.Context, key string) int64 {
		if server.Client.Type(ctx, key).Val() == "zset" {
			return server.Client.ZCard(ctx, key).Val()
		}
		return server.Client.LLen(ctx, key).Val()
	}

	DescribeTableSubtree("a backlog", func(recording, key, client, description string) {
		BeforeEach(func() {
			load(recording)
			clients.Grow(GinkgoTB(), server.Client, key, backlog)
		})

		It("is spared by Unlink and by Repair, and its finding gives the cure", func(ctx SpecContext) {
			Expect(enforce(key, unlinking)).To(ContainElement(And(
				finding(v1alpha1.KindBigKey, key, client, v1alpha1.OutcomeSpared), HaveField("Message", ContainSubstring(description)))))
			// Lazy expiry lifts the protection that any big collection has from Repair.
			Expect(server.Client.ConfigSet(ctx, "lazyfree-lazy-expire", "yes").Err()).To(Succeed())
			Expect(enforce(key, repairing)).To(ContainElement(finding(v1alpha1.KindMissingTTL, key, client, v1alpha1.OutcomeSpared)))
			Expect(length(ctx, key)).To(BeEquivalentTo(backlog))
			Expect(ttl(key)).To(Equal(noTTL))
		})

		It("is unlinked under allowLiveState", func(ctx SpecContext) {
			Expect(enforce(key, unlinking+allowed)).To(ContainElement(finding(v1alpha1.KindBigKey, key, client, v1alpha1.OutcomeUnlinked)))
			Expect(server.Client.Exists(ctx, key).Result()).To(BeZero())
		})
	},
		Entry("of Celery", "celery", "celery", "Celery", "Celery queue, 17,000 jobs waiting: look for stopped workers"),
		Entry("of Celery, known by its binding", "celery-prefixed", "shop:emails", "Celery", "17,000 jobs waiting"),
		Entry("of Sidekiq", "sidekiq", "queue:default", "Sidekiq", "17,000 jobs waiting"),
		Entry("of Sidekiq's delayed jobs", "sidekiq", "schedule", "Sidekiq", "17,000 jobs delayed"),
		Entry("of RQ", "rq", "rq:queue:default", "RQ", "17,000 jobs waiting"),
		Entry("of asynq", "asynq", "asynq:{billing}:pending", "asynq", "17,000 jobs waiting"),
		Entry("of BullMQ", "bullmq", "bull:mail:wait", "BullMQ", "17,000 jobs waiting"),
	)

	It("gives no TTL to a job's data, and gives one to the queue's history", func() {
		load("bullmq")
		Expect(enforce("bull:", repairing)).To(ContainElements(
			finding(v1alpha1.KindMissingTTL, "bull:mail:4", "BullMQ", v1alpha1.OutcomeSpared),
			finding(v1alpha1.KindMissingTTL, "bull:mail:events", "BullMQ", v1alpha1.OutcomeRepaired)))
		Expect(ttl("bull:mail:4")).To(Equal(noTTL))
		Expect(ttl("bull:mail:events")).To(BeNumerically(">", 0))
	})

	It("leaves a held lock in a cache that it repairs, unless allowLiveState is set", func() {
		const held = ":1:lock:nightly"
		load("django")
		Expect(enforce(":1:", repairing)).To(ContainElements(
			finding(v1alpha1.KindMissingTTL, held, "", v1alpha1.OutcomeSpared),
			finding(v1alpha1.KindMissingTTL, ":1:product:1001", "Django", v1alpha1.OutcomeRepaired)))
		Expect(ttl(held)).To(Equal(noTTL))
		Expect(ttl(":1:product:1001")).To(BeNumerically(">", 0))

		Expect(enforce(":1:", repairing+allowed)).To(ContainElement(finding(v1alpha1.KindMissingTTL, held, "", v1alpha1.OutcomeRepaired)))
		Expect(ttl(held)).To(BeNumerically(">", 0))
	})

	It("labels completed jobs, and unlinks them", func(ctx SpecContext) {
		const finished = "rq:finished:served"
		load("rq")
		clients.Grow(GinkgoTB(), server.Client, finished, backlog)
		Expect(enforce("rq:", unlinking)).To(ContainElement(finding(v1alpha1.KindBigKey, finished, "RQ", v1alpha1.OutcomeUnlinked)))
		Expect(server.Client.Exists(ctx, finished).Result()).To(BeZero())
	})

	It("labels a session, and repairs it", func(ctx SpecContext) {
		load("express")
		session := server.Client.RandomKey(ctx).Val()
		Expect(server.Client.Persist(ctx, session).Result()).To(BeTrue())
		Expect(enforce("sess:", repairing)).To(ContainElement(And(HaveField("Client", "Express"), HaveField("Outcome", v1alpha1.OutcomeRepaired))))
		Expect(ttl(session)).To(BeNumerically(">", 0))
	})

	It("still unlinks ordinary big keys", func(ctx SpecContext) {
		load("celery")
		load("sidekiq")
		const fillBoth = `for i = 1, ARGV[1] do redis.call('HSET', KEYS[1], i, i) redis.call('RPUSH', KEYS[2], i) end return 1`
		big := []string{"mall:big:hash", "mall:big:list"}
		Expect(server.Client.Eval(ctx, fillBoth, big, backlog).Err()).To(Succeed())
		Expect(enforce("mall:", "bigKey: {maxHashFields: 10000, maxElements: 10000, action: Unlink}")).To(ContainElements(
			finding(v1alpha1.KindBigKey, big[0], "", v1alpha1.OutcomeUnlinked), finding(v1alpha1.KindBigKey, big[1], "", v1alpha1.OutcomeUnlinked)))
		Expect(server.Client.Exists(ctx, big...).Result()).To(BeZero())
	})
})
