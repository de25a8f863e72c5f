package mall_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture/browser"
)

var _ = Describe("The storefront", func() {
	It("takes a visitor from the catalogue to a paid order, and shows names as text", func() {
		const name = `<img src=x onerror="console.error('run')"> 台灯 مصباح`
		s := newSite(sqliteFile())
		shop := s.start()
		Expect(shop.admin().call("POST", fmt.Sprintf(`{"name": %q, "priceCents": 2950, "stock": 2}`, name), "/api/products")).To(hasStatus(201))
		shop.create(0)
		shop.create(1)
		page := browser.Start(GinkgoTB())
		text := func(selector string) func() string {
			return func() string {
				return browser.Eval[string](page, fmt.Sprintf("document.querySelector(%q).textContent", selector))
			}
		}
		click := func(id string) {
			Eventually(func() bool {
				return browser.Eval[bool](page, fmt.Sprintf("(b => !!b && !b.disabled && (b.click(), true))(document.getElementById(%q))", id))
			}).Should(BeTrue(), id)
		}
		page.Open(shop.url)
		Eventually(text("#products")).Should(ContainSubstring(name + "$29.50"))
		for _, id := range []string{"favourite-1001", "add-1001", "add-1001", "check-in"} {
			click(id)
		}
		browser.Eval[bool](page, "document.getElementById('name').value = '<i>Zoë', document.getElementById('profile').requestSubmit(), true")
		Eventually(text("#greeting")).Should(Equal("Hello, <i>Zoë"))

		page.Open(shop.url + "/shop/")
		Eventually(text("#cart")).Should(ContainSubstring("2 × $29.50"))
		Expect(text("#streak")()).To(Equal("Days in a row: 1, in all: 1"))
		Expect(browser.Eval[string](page, "document.getElementById('favourite-1001').ariaPressed")).To(Equal("true"))
		click("checkout")
		Eventually(text("#orders")).Should(ContainSubstring("to be paid by"))
		click("pay-1")
		Eventually(text("#orders")).Should(HaveSuffix("2 × $29.50, paid"))
		Eventually(text("#top")).Should(Equal(name + "2 sold"))
		Eventually(text("#latest")).Should(HavePrefix(name + "2 at"))
		Eventually(text("#visitors")).Should(Equal("Visitors today: 1"))
		Expect(page.Errors()).To(BeEmpty())
		page.Screenshot("storefront")

		By("showing a refusal, on a phone in the dark")
		page.Resize(360, 740)
		page.PreferColorScheme("dark")
		click("add-1002")
		click("add-1003")
		click("checkout")
		Eventually(text("#error")).Should(Equal("there are not enough units of lamp"))
		Expect(text("#orders")()).To(HavePrefix("lamp1 × $1.00, to be paid by"))
		Expect(browser.Eval[int](page, "document.documentElement.scrollWidth")).To(BeNumerically("<=", 360))
		page.Screenshot("storefront-phone")

		By("carrying on after the session is lost")
		Expect(s.redis.Client.Del(ctx, must(s.redis.Client.Keys(ctx, "session:*").Result())...).Err()).To(Succeed())
		click("add-1003")
		Eventually(text("#error")).Should(ContainSubstring("this is a new one"))
		Expect(text("#cart")()).To(BeEmpty())
		click("add-1003")
		Eventually(text("#cart")).Should(HavePrefix("lamp1 × $1.00"))
	})
})
