package lab_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/browser"
)

var _ = Describe("The page", Ordered, ContinueOnFailure, func() {
	const phoneCase = `[data-product="1001"] `
	var server *fixture.Redis
	var s *shop
	var page *browser.Page

	text := func(selector string) func() string {
		return func() string {
			return browser.Eval[string](page, fmt.Sprintf(`(document.querySelector(%q)?.innerText ?? "").replace(/\s+/g, " ")`, selector))
		}
	}
	count := func(selector string) int {
		return browser.Eval[int](page, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector))
	}
	press := func(keys string) { browser.Run(page, chromedp.KeyEvent(keys)) }
	// inspect checks that the open tab fits a phone, and takes its pictures.
	inspect := func(name string) {
		GinkgoHelper()
		page.Resize(360, 740)
		Expect(browser.Eval[int](page, "document.documentElement.scrollWidth")).To(BeNumerically("<=", 360))
		page.Screenshot("lab-" + name + "-phone")
		page.Resize(1280, 800)
		page.PreferColorScheme("dark")
		page.Screenshot("lab-" + name + "-dark")
		page.PreferColorScheme("light")
		page.Screenshot("lab-" + name)
	}
	// compare presses Run, checks the headlines of the two sides, and returns the selector of the scenario.
	compare := func(scenario, wrong, right string) string {
		GinkgoHelper()
		section := fmt.Sprintf(`[data-scenario=%q] `, scenario)
		page.Click(section + ".run")
		Eventually(count).WithArguments(section + `.run[aria-disabled="false"]`).Should(Equal(1))
		Expect(text(section+".wrong .headline")()).To(MatchRegexp(wrong), text(section+".wrong .result")())
		Expect(text(section+".right .headline")()).To(MatchRegexp(right), text(section+".right .result")())
		Expect(text(section + ".right .commands code")()).To(HavePrefix("redis-cli "))
		return section
	}

	BeforeAll(func() {
		server = startRedis()
		s, page = startShop(at(server.Addr)), browser.Start(GinkgoTB())
		page.Open(s.URL)
	})

	// Requests that the specs make fail are logged too. Nothing else may be.
	AfterEach(func() {
		for _, message := range page.Errors() {
			Expect(message).To(MatchRegexp(`Failed to load resource.*(429|503|ERR_)`))
		}
	})

	It("shows products, their tiers and their TTLs, changes a price and places an order", func() {
		Eventually(text(phoneCase + ".headline")).Should(Equal("$29.00 100 in stock"))
		Expect(count("[data-product]")).To(Equal(3))
		Expect(text(phoneCase + `[aria-current="true"]`)()).To(Equal("1 Database"))
		for _, tier := range []string{"1 Redis", "1 In process"} {
			Eventually(count).WithArguments(phoneCase + `.read[aria-disabled="true"]`).Should(BeZero())
			page.Click(phoneCase + ".read")
			Eventually(text(phoneCase + `[aria-current="true"]`)).Should(Equal(tier))
		}
		ttl := func() (int, error) { return strconv.Atoi(strings.TrimSuffix(text(phoneCase+".ttl")(), " s")) }
		Eventually(ttl).Should(BeNumerically("~", 300, 60))
		Eventually(ttl).Should(BeNumerically("<", must(ttl())))

		browser.Run(page, chromedp.SendKeys(chromedp.CSS(`[data-product="1002"] input`), "39.99"+kb.Enter))
		Eventually(text(`[data-product="1002"] .price`)).Should(Equal("$39.99"))
		page.Click(`[data-product="1003"] .order`)
		Eventually(text(`[data-product="1003"] .stock`)).Should(Equal("199 in stock"))
		Eventually(text(".total strong")).Should(MatchRegexp(`^[1-9]`))
		inspect("products")
	})

	DescribeTable("draws both ways of", func(tab, scenario, wrong, right, marks string, least int) {
		page.Click("#tab-" + tab)
		Expect(count(compare(scenario, wrong, right) + marks)).To(BeNumerically(">=", least))
		inspect(tab)
	},
		Entry("penetration", "penetration", "penetration", "^100 database queries", "^1 database query", ".right .squares .good", 90),
		Entry("the stampede", "stampede", "stampede", "^20 database queries", "^1 database query", ".wrong .lanes .bad", 20),
		Entry("the avalanche", "avalanche", "avalanche", "^20 of 20 keys", "^([2-9]|1[0-2]) of 20 keys", ".right .histogram b", 3),
		Entry("overselling", "overselling", "stock/race", "^20 units sold", "^10 units sold", ".right .squares .idle", 10),
		Entry("the rate limit", "rate-limit", "rate-limit", "^70 of 70 .* 0 got 429", "^60 of 70 .* 10 got 429", ".right .timeline .idle", 10),
	)

	It("names the hot key, and sees a scan unlink the big one", func(ctx SpecContext) {
		page.Click("#tab-keys")
		big := compare("big-key", "^20,000 fields", "^100 fields")
		hot := compare("hot", "^500 of 500 reads", "^1 of 500 reads")
		Expect(text(hot + ".wrong .note")()).To(MatchRegexp(`names mall:lab:\w+:hot:1`))
		Eventually(text(big + ".wrong .watch")).Should(HavePrefix("Still there"))
		scan(ctx, server, keyspace.Options{})
		Eventually(text(big + ".wrong .watch")).Should(HavePrefix("Unlinked"))
		Eventually(text(big + ".right .watch")).Should(ContainSubstring("200 small hashes remain"))
		inspect("keys")
	})

	It("follows dark mode, and has loaded nothing from elsewhere", func() {
		const background = "getComputedStyle(document.body).backgroundColor"
		page.PreferColorScheme("dark")
		Expect(browser.Eval[string](page, background)).To(Equal("rgb(14, 17, 24)"))
		page.PreferColorScheme("light")
		Expect(browser.Eval[string](page, background)).To(Equal("rgb(245, 246, 250)"))
		Expect(browser.Eval[[]string](page, `performance.getEntriesByType("resource").map((r) => r.name)`)).To(HaveEach(HavePrefix(s.URL + "/")))
	})

	It("opens the tab that the address names, and works by keyboard alone", func() {
		page.Open(s.URL + "/?again#keys")
		Expect(text(`[aria-selected="true"]`)()).To(Equal("Big and hot keys"))
		press(strings.Repeat(kb.Tab, 3) + kb.ArrowRight)
		Expect(text(":focus")()).To(Equal("Products and cache"))
		press(kb.ArrowLeft + kb.ArrowLeft + kb.Tab + kb.Enter)
		Eventually(text("#panel-rate-limit .wrong .result")).Should(ContainSubstring("70 of 70"))
		Expect(text(":focus")()).To(Equal("Run both ways"))
		Expect(count(`[role="tabpanel"]:not([hidden])`)).To(Equal(1))
	})

	It("keeps a product's name as text", func() {
		name := `<img src=x onerror="alert(1)"> 手机壳 مرحبا ` + strings.Repeat("w", 100)
		var product struct{ ID int }
		Expect(s.call(http.MethodPost, "/api/products", fmt.Sprintf(`{"name":%s,"priceCents":1000000000000,"stock":0}`, must(json.Marshal(name))), &product)).To(Equal(http.StatusCreated))
		page.Click("#tab-products")
		Eventually(text(fmt.Sprintf(`[data-product="%d"] h3`, product.ID))).Should(Equal(name))
		Expect(count("main img")).To(BeZero())
		inspect("names")
	})

	It("shows a refusal, and an outage", func() {
		for range 60 {
			s.call(http.MethodGet, "/api/products/1001", "", new(any))
		}
		page.Click(phoneCase + ".order")
		Eventually(text(phoneCase + ".error")).Should(MatchRegexp(`^429 .* Try again in \d+ s`))
		server.Kill()
		Eventually(text("#panel-products p.error")).Should(HavePrefix("503 "))
		page.Click("#tab-stampede")
		page.Click("#panel-stampede .run")
		Eventually(text("#panel-stampede .right .error")).Should(HavePrefix("503 "))
		inspect("outage")
	})
})
