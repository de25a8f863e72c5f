// Package scripts_test checks that every Lua script passes a proxy that reads scripts before it runs them.
package scripts_test

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/manual"
	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/limit"
	"cacheguard.dev/cacheguard/workload/lock"
	"cacheguard.dev/cacheguard/workload/queue"
)

func TestScripts(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "Scripts")
}

// sources returns the text of each of the product's files whose name has this ending, by path.
func sources(ending string) map[string]string {
	GinkgoHelper()
	root, found := os.DirFS(fixture.Root(GinkgoTB())), map[string]string{}
	for _, dir := range []string{"cmd", "controllers", "internal", "workload"} {
		Expect(fs.WalkDir(root, dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, ending) || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(root, path)
			found[path] = string(text)
			return err
		})).To(Succeed())
	}
	return found
}

var _ = DescribeTable("The check refuses", func(script, cause string) {
	Expect(fixture.CheckScript(script)).To(MatchError(ContainSubstring(cause)))
},
	Entry("a key in a variable", `local key = KEYS[1] return redis.call('GET', key)`, "the key key"),
	Entry("a key in an expression", `return redis.pcall("GET", KEYS[1] .. ':a')`, "not spelled"),
	Entry("a second key", `redis.call('UNLINK', KEYS[1], KEYS[i])`, "KEYS[i]"),
	Entry("a key after a subcommand", `redis.call('XINFO', 'GROUPS', key)`, "the key key"),
	Entry("a stream's key", `redis.call('XREAD', 'COUNT', f(1, 2), 'STREAMS', key, 0)`, "the key key"),
	Entry("a command in a variable", `redis.call(ARGV[1], KEYS[1])`, "not a literal"),
	Entry("another name for the call", `local call = redis.call call('GET', KEYS[1])`, "not a literal"),
	Entry("a nested call", `redis.call('SET', KEYS[1], redis.call('GET', KEYS[2]))`, "nested"))

var _ = Describe("The check passes", func() {
	It("every Lua file, and no Go file holds a call", func() {
		scripts := sources(".lua")
		Expect(len(scripts)).To(BeNumerically(">", 20))
		refused := map[string]string{}
		for path, script := range scripts {
			if err := fixture.CheckScript(script); err != nil {
				refused[path] = err.Error()
			}
		}
		Expect(refused).To(BeEmpty())
		for path, code := range sources(".go") {
			Expect(regexp.MustCompile(`redis\.p?call`).FindString(code)).To(BeEmpty(), path)
		}
	})

	It("the scripts in the manual and the demo", func() {
		demo, err := os.ReadFile(filepath.Join(fixture.Root(GinkgoTB()), "hack", "demo.sh"))
		Expect(err).NotTo(HaveOccurred())
		text := string(demo)
		for _, page := range manual.Pages(GinkgoTB()) {
			text += page.Text
		}
		calls := regexp.MustCompile(`(?i)\bEVAL "([^"]+)"`).FindAllStringSubmatch(text, -1)
		Expect(calls).NotTo(BeEmpty())
		for _, call := range calls {
			Expect(fixture.CheckScript(call[1])).To(Succeed())
		}
	})
})

var _ = Describe("Behind a proxy that checks scripts", func() {
	var proxy *fixture.ScriptChecker
	var client *redis.Client
	var ctx context.Context
	BeforeEach(func() {
		proxy = fixture.StartScriptChecker(GinkgoTB(), fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}).Addr)
		client = redis.NewClient(&redis.Options{Addr: proxy.Addr, ReadTimeout: fixture.Patience})
		DeferCleanup(client.Close)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.Background(), fixture.Patience)
		DeferCleanup(cancel)
	})

	It("a lock is taken, renewed and released", func() {
		locker := lock.New(client, lock.Options{Lease: 6 * time.Second, Timeout: 2 * time.Second})
		Expect(locker.Do(ctx, "report", func(context.Context, int64) error {
			Eventually(proxy.Scripts).Should(Equal(2))
			return nil
		})).To(Succeed())
		Expect(proxy.Scripts()).To(Equal(3))
	})

	It("a Bloom filter is built, added to and asked", func() {
		ids, err := bloom.New(client, bloom.Config[int64]{
			Key:   "bf:ids",
			Scan:  func(_ context.Context, add func(int64)) error { add(1); return nil },
			Count: func(context.Context) (int64, error) { return 1, nil },
		})
		Expect(err).NotTo(HaveOccurred())
		defer ids.Close()
		Expect(ids.Wait(ctx)).To(Succeed())
		Expect(ids.Add(ctx, 2)).To(Succeed())
		Expect(ids.MayContain(ctx, []int64{1, 2})).To(Equal([]bool{true, true}))
	})

	It("a cache is filled and invalidated", func() {
		prices, err := cache.New(client, cache.Config[int64, int]{Prefix: "price:", Load: func(context.Context, int64) (int, error) { return 7, nil }})
		Expect(err).NotTo(HaveOccurred())
		defer prices.Close()
		Eventually(func() []string {
			Expect(prices.Get(ctx, 1)).To(Equal(7))
			return client.Keys(ctx, "price:1").Val()
		}).Should(HaveLen(1))
		Expect(prices.Invalidate(ctx, 1)).To(Succeed())
		Eventually(func() []string { return client.Keys(ctx, "price:1").Val() }).Should(BeEmpty())
	})

	It("a rate limit is counted in Redis", func() {
		limiter, err := limit.New(client, limit.Options{Rules: []limit.Rule{{Name: "mail", Requests: 1, Per: time.Hour}}})
		Expect(err).NotTo(HaveOccurred())
		Expect(limiter.Allow("mail", "ann")).To(HaveField("Allowed", true))
		Eventually(func() int64 { return client.DBSize(ctx).Val() }).Should(BeEquivalentTo(1))
	})

	It("both queues deliver", func() {
		delay, err := queue.NewDelay(client, "unpaid", queue.Options{})
		Expect(err).NotTo(HaveOccurred())
		stream, err := queue.NewStream(client, "sales", queue.Options{})
		Expect(err).NotTo(HaveOccurred())
		Expect(delay.Schedule(ctx, "41", 0)).To(Succeed())
		Expect(stream.Publish(ctx, queue.Job{ID: "42"})).To(Succeed())
		delivered := make(chan string, 2)
		running, stop := context.WithCancel(ctx)
		defer stop()
		handle := func(_ context.Context, job queue.Job) error { delivered <- job.ID; return nil }
		go delay.Run(running, handle)
		go stream.Run(running, handle)
		Eventually(delivered).Should(HaveLen(2))
	})
})
