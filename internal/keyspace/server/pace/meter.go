package pace

import "time"

const (
	// A longer wait is taken for a stall of the network or of either process, if no CPU clock says otherwise.
	maxEstimate = 100 * time.Millisecond
	// No request of a scan takes longer. A higher reading includes another client's command.
	maxCost = time.Second
	// Waking up, reading a request and writing its reply happen outside the two readings of the CPU clock.
	// They are taken to cost at most this, and a quarter of what the commands did.
	maxOverhead = 60 * time.Microsecond

	// The load from other clients is worked out once in each loadPeriod, when the past's weight falls to loadDecay.
	loadPeriod = 500 * time.Millisecond
	loadDecay  = 0.75
	// Once other clients take more than busyLoad of the main thread, a scan's share shrinks in step with what
	// they leave, down to minHeadroom of it.
	busyLoad    = 0.5
	minHeadroom = 0.1
)

// Timing is what was observed of one round trip.
type Timing struct {
	// Elapsed is how long it took, and Latency how much of that any round trip takes.
	Elapsed, Latency time.Duration
	// The CPU time of the server's main thread just before its first command and just after its last, or 0
	// if the server does not tell.
	CPUBefore, CPUAfter time.Duration
}

// estimate returns the cost of a round trip from its duration alone, which is too high if it had to wait.
func (t Timing) estimate() time.Duration { return min(max(t.Elapsed-t.Latency, 0), maxEstimate) }

// meter works out from a server's CPU clock what a scan costs it, and how busy other clients keep it.
type meter struct {
	latestCPU time.Duration

	// When the current period began, the CPU clock then, and the scan's costs since.
	periodStart time.Time
	periodCPU   time.Duration
	periodCost  time.Duration
	// Decaying sums over past periods, in seconds: other clients' CPU time, and the periods' lengths.
	others, observed float64
}

// cost returns what a round trip cost the server.
func (m *meter) cost(t Timing) time.Duration {
	commands := min(t.CPUAfter-t.CPUBefore, maxCost)
	if t.CPUBefore <= 0 || commands <= 0 { // There is no clock, or it moves in steps that are too coarse.
		m.periodCost += t.estimate()
		return t.estimate()
	}
	// On an idle server, all that the clock shows since the last round trip is overhead.
	overhead := maxOverhead + commands/4
	if between := t.CPUBefore - m.latestCPU; between >= 0 {
		overhead = min(overhead, between)
	}
	cost := min(commands+overhead, t.Elapsed, maxCost)
	m.latestCPU = max(m.latestCPU, t.CPUAfter)
	m.periodCost += cost
	m.updateLoad()
	return cost
}

func (m *meter) updateLoad() {
	now := time.Now()
	length := now.Sub(m.periodStart)
	if length < loadPeriod {
		return
	}
	if !m.periodStart.IsZero() {
		others := min(max(m.latestCPU-m.periodCPU-m.periodCost, 0), length)
		m.others = m.others*loadDecay + others.Seconds()
		m.observed = m.observed*loadDecay + length.Seconds()
	}
	m.periodStart, m.periodCPU, m.periodCost = now, m.latestCPU, 0
}

// headroom returns how much of its share a scan may use beside the server's other clients, up to 1.
func (m *meter) headroom() float64 {
	if m.observed == 0 {
		return 1
	}
	idle := 1 - m.others/m.observed
	return min(max(idle/(1-busyLoad), minHeadroom), 1)
}
