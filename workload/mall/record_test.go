package mall_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// This file writes testdata/released, and only when it is given the released program: see the README there.
var _ = func() bool {
	program := os.Getenv("CACHEGUARD_RECORD_MALL")
	return program != "" && onEachDatabase("Recording the released mall", func(database func() string) {
		It("stores what it wrote", func() {
			s := newSite(database())
			s.setPolicy(releasedPolicy)
			recorded := s.trade(program)
			s.leaveWork(program, &recorded)
			s.saveRedis(recorded)
			s.saveDatabase()
		})
	})
}()

// trade creates three products and a shopper, who leaves orders in every state.
func (s *site) trade(program string) (recorded recording) {
	shop := s.launch(program).ready()
	shop.awaitRedis()
	Expect([]int64{shop.create(10), shop.create(20), shop.create(0)}).To(Equal([]int64{lamp, torch, soldOut}))
	shop.setPrice(torch, 250)
	shopper := shop.withSession()
	recorded.Cookie = shopper.header.Get("Cookie")
	for _, step := range [][3]string{
		{"PUT", `{"name": "Zoë"}`, "profile"}, {"PUT", `{"qty": 4}`, "cart/1002"}, {"PUT", "", "favourites/1003"}, {"POST", "", "check-in"}, {"POST", "", "check-in"},
	} {
		Expect(shopper.call(step[0], step[1], "/api/session/%s", step[2])).To(hasStatus(200))
	}
	recorded.Guest = shop.with("Idempotency-Key", guestKey).buy(lamp, 1).ID
	recorded.Paid, recorded.Cancelled, recorded.Unpaid = shopper.buy(torch, 5).ID, shopper.buy(lamp, 2).ID, shopper.buy(lamp, 3).ID
	Expect(shopper.call("POST", "", "/api/orders/%d/pay", recorded.Paid)).To(hasStatus(200))
	Expect(shopper.call("POST", "", "/api/orders/%d/cancel", recorded.Cancelled)).To(hasStatus(200))
	shop.price(lamp)
	Eventually(shop.body("/api/products/%d/views", lamp)).Should(MatchJSON(`{"views": 1}`))
	Eventually(shop.latestOrders).Should(HaveLen(2))
	Expect(shop.get("/api/sales/top")).To(hasStatus(200))
	shop.Signal(syscall.SIGTERM)
	Expect(shop.Wait()).To(BeZero())
	return recorded
}

// leaveWork runs the mall without the commands that its consumers need, so that each queue keeps one job.
func (s *site) leaveWork(program string, recorded *recording) {
	Expect(s.redis.Client.Do(ctx, "ACL", "SETUSER", "default", "-xreadgroup", "-zrangebyscore", "-lrange").Err()).To(Succeed())
	shop := s.launch(program, "--pay-within", "1s").ready()
	shop.awaitRedis()
	recorded.Queued = shop.buy(lamp, 1).ID
	recorded.Overdue = shop.with("Cookie", recorded.Cookie).buy(torch, 7).ID
	shop.price(torch)
	Expect(s.value("product:%d", torch)).NotTo(BeEmpty())
	Eventually(func() int64 {
		return s.redis.Client.Exists(ctx, "queue:delay:{unpaid}", "views:pending").Val()
	}).Should(BeEquivalentTo(2))
	Expect(s.redis.Client.XLen(ctx, "queue:stream:{sales}").Result()).To(BeEquivalentTo(1))
	shop.Signal(syscall.SIGTERM)
	Expect(shop.Wait()).To(BeZero())
}

func (s *site) saveRedis(recorded recording) {
	recorded.At = time.Now().UTC()
	Expect(store.Day(recorded.At.Add(-time.Minute))).To(Equal(store.Day(recorded.At)), "a recording must not span midnight by UTC")
	for _, name := range slices.Sorted(slices.Values(must(s.redis.Client.Keys(ctx, "*").Result()))) {
		dump, ttl := s.redis.Client.Dump(ctx, name).Val(), s.redis.Client.PTTL(ctx, name).Val()
		if ttl > 0 { // Otherwise it has just expired.
			recorded.Keys = append(recorded.Keys, recordedKey{Name: name, TTL: ttl, Dump: []byte(dump)})
		}
	}
	Expect(os.MkdirAll(s.releasedFile(""), 0o755)).To(Succeed())
	Expect(os.WriteFile(s.releasedFile("redis.json"), append(must(json.MarshalIndent(recorded, "", " ")), '\n'), 0o644)).To(Succeed())
}

func (s *site) saveDatabase() {
	if filepath.IsAbs(s.options.Database) {
		var packed bytes.Buffer
		packer := gzip.NewWriter(&packed)
		must(packer.Write(must(os.ReadFile(s.options.Database))))
		Expect(packer.Close()).To(Succeed())
		Expect(os.WriteFile(s.releasedFile("mall.db.gz"), packed.Bytes(), 0o644)).To(Succeed())
		return
	}
	dump := must(exec.Command(fixture.Tool(GinkgoTB(), "postgres", "pg_dump"), "--inserts", "--no-owner", s.options.Database).Output())
	// Comments, empty lines and psql's own commands.
	dump = regexp.MustCompile(`(?m)^(--.*|\\.*)?\n`).ReplaceAll(dump, nil)
	Expect(os.WriteFile(s.releasedFile("mall.sql"), dump, 0o644)).To(Succeed())
}
