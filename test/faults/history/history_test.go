package history_test

import (
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	. "cacheguard.dev/cacheguard/test/faults/history"
)

func TestHistory(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "History")
}

func span(from, to int) Span {
	return Span{time.Duration(from) * time.Millisecond, time.Duration(to) * time.Millisecond}
}

// at returns a quick call, at so many milliseconds.
func at(start, status int) Call { return Call{Span: span(start, start+10), Status: status} }

// sound returns a history that keeps every promise. The price goes from 100 to 200 at one second.
func sound() *History {
	return &History{
		Products:    []Product{{at(0, 201), 1, 100, 10}},
		Changes:     []Price{{at(990, 200), 1, 200}},
		Reads:       []Price{{at(500, 200), 1, 100}},
		Purchases:   []Purchase{{at(100, 201), "a", 1, 2, 7}, {at(200, 201), "b", 1, 3, 8}},
		Conclusions: []Conclusion{{at(300, 200), 8, Cancelled}},
		Ledger:      Ledger{[]Order{{7, 1, 2, Paid}, {8, 1, 3, Cancelled}}, map[int64]int64{1: 8}, map[int64]int64{1: 1}},
		Limit:       Limit{Requests: 1, Per: time.Second, Calls: []Call{at(10_000, 200), at(10_100, 429), at(11_200, 200)}},
		Allowed:     map[string]string{"big": Deleted, "immortal": Expires},
		KeyChanges:  []Change{{"big", Deleted}, {"immortal", Expires}},
		Logged:      []string{"big", "immortal"},
		Recoveries:  []Recovery{{Span: span(0, 29_000), What: "service"}},
		Levels:      []Level{{"mall", "goroutines", 30, 35, 5}},
	}
}

type edit = func(*History)

func read(start, status int, cents int64) edit {
	return func(h *History) { h.Reads = append(h.Reads, Price{at(start, status), 1, cents}) }
}

func buy(status int, key string, order int64) edit {
	return func(h *History) { h.Purchases = append(h.Purchases, Purchase{at(400, status), key, 1, 2, order}) }
}

func row(id int64) edit {
	return func(h *History) {
		h.Ledger.Orders = append(h.Ledger.Orders, Order{id, 1, 2, Paid})
		h.Ledger.Left[1] -= 2
	}
}

func admit(mall int) edit {
	return func(h *History) { h.Limit.Calls = append(h.Limit.Calls, Call{span(10_200, 10_210), mall, 200}) }
}

func happen(key, event string) edit {
	return func(h *History) { h.KeyChanges = append(h.KeyChanges, Change{key, event}) }
}

func stall(from, to int) edit {
	return func(h *History) { h.Stalls = append(h.Stalls, span(from, to)) }
}

func failover(from, to int) edit {
	return func(h *History) { h.Failovers = append(h.Failovers, span(from, to)) }
}

func fault(forgets bool) edit {
	return func(h *History) { h.Faults = append(h.Faults, Fault{Span: span(10_050, 10_060), Forgets: forgets}) }
}

func unconfirmedChange(h *History) { h.Changes[0].Status = 0 }

func lateRecovery(h *History) { h.Recoveries[0].End = 31 * time.Second }

func check(edits []edit) []string {
	h := sound()
	for _, edit := range edits {
		edit(h)
	}
	return h.Check()
}

var _ = DescribeTable("The checks report", func(wanted string, edits ...edit) {
	Expect(check(edits)).To(ConsistOf(ContainSubstring(wanted)))
},
	Entry("a unit that vanished", "2 are sold and 7 left", func(h *History) { h.Ledger.Left[1]-- }),
	Entry("a stock below zero", "-1 left", func(h *History) { h.Products[0].Stocked, h.Ledger.Left[1] = 1, -1 }),
	Entry("a lost order", "is lost", buy(201, "c", 9)),
	Entry("a retry that made a second order", "doubled", buy(201, "a", 9), row(9)),
	Entry("a second order that nobody was told of", "one more than", buy(503, "a", 0), row(9)),
	Entry("two orders for one buyer in doubt", "one more than", buy(503, "c", 0), buy(0, "c", 0), row(9), row(10)),
	Entry("a refusal of an order that exists", "refused after", buy(409, "a", 0)),
	Entry("an id that was given twice", "given to both", buy(201, "c", 7)),
	Entry("a payment that was undone", "confirmed as paid", func(h *History) { h.Conclusions[0].State = Paid }),
	Entry("a 404 for a product", "gave 404", read(20, http.StatusNotFound, 0)),
	Entry("a 404 to a buyer", "gave 404", buy(http.StatusNotFound, "c", 0)),
	Entry("a 404 long after a stalled creation", "gave 404", stall(0, 100), read(1200, http.StatusNotFound, 0)),
	Entry("a 404 in a failover that followed the creation", "gave 404", failover(20, 900), read(600, http.StatusNotFound, 0)),
	Entry("a price over a second stale", "1.001s after it was replaced", read(2001, 200, 100)),
	Entry("a price that outlasts overlapping stalls", "replaced", stall(1100, 1500), stall(1000, 1400), read(2501, 200, 100)),
	Entry("a price that outlasts a failover", "replaced", failover(1500, 3000), read(4001, 200, 100)),
	Entry("a stale price before a failover", "replaced", failover(2500, 3000), read(2001, 200, 100)),
	Entry("a price 5 s after its unconfirmed change was seen", "replaced", unconfirmedChange, read(1990, 200, 200), read(7001, 200, 100)),
	Entry("a price that was never set", "nobody had set", read(600, 200, 300)),
	Entry("a price from the future", "nobody had set", read(600, 200, 200)),
	Entry("a view that counted twice", "views", func(h *History) { h.Ledger.Views[1]++ }),
	Entry("malls that exceed the limit together", "the malls admitted 2", admit(1)),
	Entry("a mall that exceeds the limit in an outage", "mall 0 admitted 2", admit(0), fault(false)),
	Entry("a deletion outside the policy", "does not allow", happen("other", Deleted)),
	Entry("the wrong change under the policy", "does not allow", happen("immortal", Deleted)),
	Entry("an attempt on a mall's key", "does not allow", happen("stock:1", Denied)),
	Entry("an unlink that is in no log", "no log", func(h *History) { h.Logged = []string{"immortal"} }),
	Entry("a repair that is in no log", "no log", func(h *History) { h.Logged = []string{"big"} }),
	Entry("a late recovery", "took 31s", lateRecovery),
	Entry("no recovery", "never came", func(h *History) { h.Recoveries[0].Failure = "503" }),
	Entry("a leak", "from 30 to 36", func(h *History) { h.Levels[0].After++ }),
)

var _ = DescribeTable("The checks accept", func(edits ...edit) { Expect(check(edits)).To(BeEmpty()) },
	Entry("a sound history"),
	Entry("an order whose answer was lost", buy(0, "c", 0), row(9)),
	Entry("a repeated confirmation", buy(201, "a", 7)),
	Entry("a 404 during the creation", read(5, http.StatusNotFound, 0)),
	Entry("a 404 just after a creation in a failover", failover(0, 900), read(1000, http.StatusNotFound, 0)),
	Entry("a 503 for a product", read(20, http.StatusServiceUnavailable, 0)),
	Entry("a price a second stale", read(2000, 200, 100)),
	Entry("a slow read of the old price", func(h *History) { h.Reads[0].End = time.Minute }),
	Entry("a price that is stale through a stall", stall(1200, 3200), read(4000, 200, 100)),
	Entry("a price that is stale through a failover", failover(1500, 3000), read(4000, 200, 100)),
	Entry("the old price after a change that nobody saw", unconfirmedChange, read(60_000, 200, 100)),
	Entry("either of two changes that raced", func(h *History) { h.Changes = append(h.Changes, Price{at(995, 200), 1, 300}) }, read(9000, 200, 200)),
	Entry("malls that count alone in an outage", admit(1), fault(false)),
	Entry("a window that starts again", admit(0), fault(true)),
	Entry("an eviction, as a master and its replica tell it", happen("other", Deleted), happen("other", Evicted)),
	Entry("a recovery that a stall held up", lateRecovery, stall(0, 2000)),
)
