package faults_test

import (
	"math/rand/v2"
	"net/http"
	"time"

	"cacheguard.dev/cacheguard/test/faults/history"
)

// crowd says how many clients of each sort there are, and their mean pause. It is light enough for two cores.
var crowd = []struct {
	count int
	pause time.Duration
	act   func(*customer)
}{
	{6, 40 * time.Millisecond, (*customer).browse},
	{3, 300 * time.Millisecond, (*customer).changePrice},
	{3, 150 * time.Millisecond, (*customer).buyAtOnce},
	{3, 200 * time.Millisecond, (*customer).buyInSession},
	{1, 500 * time.Millisecond, (*customer).addProduct},
	{3, 80 * time.Millisecond, (*customer).pushLimit},
}

// customer is one client. It starts at its home mall, so one mall that hangs does not hold up the whole crowd.
type customer struct {
	*shop
	dice    *rand.Rand
	home    int
	session string
}

func (s *shop) clients() (steps []func()) {
	for _, sort := range crowd {
		for i := range sort.count {
			c := &customer{shop: s, dice: rand.New(rand.NewPCG(*seed, uint64(1+len(steps)))), home: i % len(s.malls)}
			steps = append(steps, func() {
				sort.act(c)
				time.Sleep(time.Duration(c.dice.Int64N(int64(2 * sort.pause))))
			})
		}
	}
	return steps
}

func (c *customer) anyMall() int { return c.dice.IntN(len(c.malls)) }

// pick returns a staple, or one of the newest products, which are scarce.
func (c *customer) pick() int64 {
	if c.dice.IntN(2) == 0 {
		return c.products()[c.dice.IntN(staples)].ID
	}
	return c.amongNewest(4)
}

func (c *customer) amongNewest(n int) int64 {
	products := c.products()
	return products[len(products)-1-c.dice.IntN(min(n, len(products)))].ID
}

func (c *customer) browse() {
	switch c.dice.IntN(5) {
	case 0: // One that is about to exist, so that its absence is cached.
		c.read(c.home, c.amongNewest(1)+1)
	case 1, 2: // One whose price has stopped changing, so that no later invalidation hides a lost one.
		c.read(c.home, c.amongNewest(24))
	default:
		c.read(c.home, c.pick())
	}
}

func (c *customer) changePrice() { c.reprice(c.home, c.pick()) }

func (c *customer) addProduct() { c.create(c.anyMall(), 1+c.dice.Int64N(15)) }

func (c *customer) pushLimit() {
	call, _ := c.call(c.home, request{line: "GET /api/visitors"})
	note(c.recorder, &c.Limit.Calls, call)
}

// order tries other malls while the outcome is open, and now and then repeats a request that was answered.
func (c *customer) order() history.Purchase {
	wish := c.wish(c.pick(), 1+c.dice.Int64N(3))
	purchase := c.buy(c.home, c.session, wish)
	for try := 0; try < 5 && (purchase.Unsettled() || c.dice.IntN(8) == 0); try++ {
		time.Sleep(time.Duration(try) * 100 * time.Millisecond)
		purchase = c.buy(c.anyMall(), c.session, wish)
	}
	return purchase
}

func (c *customer) buyAtOnce() { c.order() }

// buyInSession pays, cancels, tries both at once, or leaves the order to expire.
func (c *customer) buyInSession() {
	if c.session == "" {
		if call, got := c.call(c.home, request{line: "POST /api/sessions"}); call.Succeeded() {
			c.session = got.session
		}
		return
	}
	purchase := c.order()
	if purchase.Status == http.StatusUnauthorized {
		c.session = ""
	}
	if !purchase.Succeeded() {
		return
	}
	paid, payAt := make(chan struct{}), c.anyMall()
	pays, cancels := c.dice.IntN(2) == 0, c.dice.IntN(2) == 0
	go func() {
		defer close(paid)
		if pays {
			c.conclude(payAt, c.session, purchase.Order, history.Paid)
		}
	}()
	if cancels {
		c.conclude(c.anyMall(), c.session, purchase.Order, history.Cancelled)
	}
	<-paid
}
