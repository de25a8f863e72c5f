package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/browser"
)

var _ = Describe("The HTML report, in a browser", Ordered, func() {
	var page *browser.Page
	var report phrase.Scan
	var address string

	save := func(redis string) string {
		html := cacheguard("scan", "--redis", redis, "-o", "html").Stdout
		Expect(len(html)).To(BeNumerically("<", 200_000))
		path := filepath.Join(GinkgoT().TempDir(), "report.html")
		Expect(os.WriteFile(path, []byte(html), 0o600)).To(Succeed())
		return "file://" + path
	}
	each := func(selector, value string) string {
		return fmt.Sprintf("[...document.querySelectorAll(%q)].map(e => %s)", selector, value)
	}
	shownKeys := func() []string {
		return browser.Eval[[]string](page, each("#findings tr:not([hidden]) .name", "e.textContent"))
	}

	BeforeAll(func() {
		server := startRedis()
		fillHostile(server)
		fill(server, "promo:", 3000, 500, "EXAT", time.Now().Add(time.Hour).Unix())
		fill(server, "session:", 200, 5000, "EX", 7200)
		for i := range 50 {
			fill(server, fmt.Sprintf("team%02d:", i), 20+i, 500, "EX", 100*(i+6))
		}
		report, address = cacheguard("scan", "--redis", url(server)).report(), save(url(server))
		page = browser.Start(GinkgoTB())
	})
	BeforeEach(func() { page.Open(address) })
	AfterEach(func() { Expect(page.Errors()).To(BeEmpty()) })

	It("shows hostile key names as distinct text, and loads nothing else", func() {
		Expect(shownKeys()).To(ContainElements(`p:\xff`, `p:\xfe`, `p:<script>document.title=\"owned\"</script>`, `\"><img src=x onerror=alert()>:1`))
		Expect(browser.Eval[[]string](page, each("#treemap div", "e.title"))).To(ContainElement(HavePrefix(`\"><img src=x onerror=alert()>:`)))
		Expect(browser.Eval[[]string](page, each("script, [src], [onerror]", "e.tagName"))).To(Equal([]string{"SCRIPT"}))
		Expect(browser.Eval[string](page, "document.title")).To(HavePrefix("Not compliant"))
		Expect(browser.Eval[int](page, "performance.getEntriesByType('resource').length")).To(BeZero())
	})

	It("gives each prefix an area in proportion to its memory, and fills the treemap", func() {
		areas := browser.Eval[[]float64](page, each("#treemap div",
			"e.getBoundingClientRect().width * e.getBoundingClientRect().height / e.parentElement.clientWidth / e.parentElement.clientHeight"))
		Expect(len(areas)).To(BeNumerically("<", len(report.Prefixes)))
		var total float64
		for i, area := range areas {
			if total += area; i < len(areas)-1 {
				Expect(area).To(BeNumerically("~", float64(report.Prefixes[i].Bytes)/float64(report.Bytes), 0.002))
			}
		}
		Expect(total).To(BeNumerically("~", 1, 0.01))
	})

	It("marks the cliff in the forecast, an hour into two", func() {
		heights := browser.Eval[[]int](page, each(".bars div", "e.matches('.cliff') ? e.firstChild?.offsetHeight ?? 0 : 0"))
		Expect(slices.Max(heights)).To(BeNumerically(">", 170))
		Expect(float64(slices.Index(heights, slices.Max(heights))) / float64(len(heights))).To(BeNumerically("~", 0.5, 0.03))
	})

	It("sorts findings by number in both directions, and filters them", func() {
		sizes := func() []int { return browser.Eval[[]int](page, each("#findings td:nth-child(4)", "+e.dataset.value")) }
		ascending := slices.Sorted(slices.Values(sizes()))
		page.Click("#findings th:nth-child(4) button")
		Expect(sizes()[0]).To(Equal(slices.Max(ascending)))
		page.Click("#findings th:nth-child(4) button")
		Expect(sizes()).To(Equal(ascending))
		browser.Run(page, chromedp.SendKeys(chromedp.CSS("#filter"), "XFE"))
		Expect(shownKeys()).To(ConsistOf(`p:\xfe`))
	})

	It("follows the colour scheme, and fits a phone", func() {
		background := func(scheme string) string {
			page.PreferColorScheme(scheme)
			page.Screenshot("report-" + scheme)
			return browser.Eval[string](page, "getComputedStyle(document.body).backgroundColor")
		}
		Expect(background("dark")).NotTo(Equal(background("light")))
		page.Resize(390, 800)
		page.Screenshot("report-phone")
		Expect(browser.Eval[int](page, "document.documentElement.scrollWidth")).To(BeNumerically("<=", 390))
	})

	It("says that a scan which failed is partial, and why", func() {
		page.Open(save(fixture.Loopback(fixture.FreePort(GinkgoTB()))))
		Expect(page.Text("#verdict")).To(containAll("Partial scan", "connection refused"))
	})
})
