// Package history is the record of a run under faults, and the checks that judge it. The checks are pure: they
// see no server and no clock.
package history

import (
	"slices"
	"time"
)

// Span is a stretch of a run, counted from its start. A request's span holds the instant at which it took effect.
type Span struct{ Start, End time.Duration }

func (s Span) overlaps(other Span) bool { return s.Start <= other.End && other.Start <= s.End }

// Call is one request to a mall.
type Call struct {
	Span
	Mall int
	// Status is the HTTP status, or 0 if no answer came.
	Status int
}

// Succeeded says that the request took effect.
func (c Call) Succeeded() bool { return c.Status/100 == 2 }

// Unsettled says that the request may or may not take effect, even after its end.
func (c Call) Unsettled() bool { return c.Status == 0 || c.Status >= 500 }

// Product is one whose creation was confirmed.
type Product struct {
	Call
	ID, Price, Stocked int64
}

// Price is a read or a change of a price. No two changes of a product have the same Cents.
type Price struct {
	Call
	Product, Cents int64
}

// Purchase is one attempt at an order. Attempts with the same Key are one buyer's wish for one order.
type Purchase struct {
	Call
	Key                 string
	Product, Qty, Order int64
}

// State is how far an order has come.
type State string

// The states of an order.
const (
	Unpaid    State = "unpaid"
	Paid      State = "paid"
	Cancelled State = "cancelled"
)

// Conclusion is a payment or a cancellation.
type Conclusion struct {
	Call
	Order int64
	State State
}

// Order is a row of the database.
type Order struct {
	ID, Product, Qty int64
	State            State
}

// Ledger is what the database holds after the run. Left and Views are by product.
type Ledger struct {
	Orders      []Order
	Left, Views map[int64]int64
}

// Fault is one injected fault.
type Fault struct {
	Span
	Name string
	// Forgets says that Redis or a mall lost what it had counted.
	Forgets bool
}

// Limit is a sliding rate limit that all malls share, and the requests that it governed.
type Limit struct {
	Requests int
	Per      time.Duration
	Calls    []Call
}

// Change is what happened to a key, in the words of Redis's keyspace notifications.
type Change struct{ Key, Event string }

// The events that the checks tell apart.
const (
	Deleted = "del"
	Expires = "expire"
	Evicted = "evicted"
	// Denied stands for an entry of the ACL log: the operator tried to write to one of the mall's keys.
	Denied = "denied"
)

// Recovery is the time from the end of the last fault until something worked again.
type Recovery struct {
	Span
	What string
	// Failure is the last error, if it never did.
	Failure string
}

// Level is a process's use of a resource, at rest before the first fault and after the last.
type Level struct {
	Process, Resource    string
	Before, After, Slack float64
}

// History is all that was seen of one run.
type History struct {
	Products       []Product
	Reads, Changes []Price
	Purchases      []Purchase
	Conclusions    []Conclusion
	Limit          Limit
	Ledger         Ledger

	// Allowed holds the one event that the policy allows for a key. Any other key must stay as it is.
	Allowed    map[string]string
	KeyChanges []Change
	// Logged holds the keys that an operator's log said it was about to change.
	Logged []string

	Faults []Fault
	// Failovers last from the loss of a master until every server names its successor.
	Failovers []Span
	// Stalls are the times when a mall could not get a quick answer from the database: it was down, or the
	// machine was too busy. No deadline runs during them.
	Stalls     []Span
	Recoveries []Recovery
	Levels     []Level
}

// Check returns a sentence for each broken promise.
func (h *History) Check() []string {
	return slices.Concat(h.checkStock(), h.checkOrders(), h.checkServed(), h.checkPrices(), h.checkViews(),
		h.checkLimit(), h.checkKeys(), h.checkRecovery())
}
