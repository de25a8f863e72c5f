package redisconn

import (
	"context"
	"errors"
	"runtime"
	"runtime/metrics"
	"sync"
)

// ErrMemory is why an Account was stopped.
var ErrMemory = errors.New("the operator is short of memory, and stopped the guards whose servers send the most; " +
	"if this Redis is sound, raise the operator's memory limit")

// Memory shares a process's memory between the users of many servers, so that all of them together cannot
// exhaust it. Nobody waits: when it runs short, those that take the most are stopped.
type Memory struct {
	// replies is the room for connections and for the replies that they are reading.
	replies int
	// Above this live heap, only accounts with a light record may go on.
	crowdedHeap uint64

	lock     sync.Mutex
	held     int
	accounts map[*Account]struct{}
}

// NewMemory returns the Memory of a process that may use so many bytes in all.
func NewMemory(limit int64) *Memory {
	return &Memory{replies: int(limit / 4), crowdedHeap: uint64(limit / 2), accounts: map[*Account]struct{}{}}
}

// scanCost is about what a scan holds for each master of a sound Redis.
const scanCost = 384 << 10

// LongScans returns how many masters can be scanned at once in half of the room. The rest is for probes and short scans.
func (m *Memory) LongScans() int64 { return int64(m.replies / 2 / scanCost) }

// Account is what one probe or scan takes of a Memory. A nil Account has no limit.
type Account struct {
	memory  *Memory
	stopped context.Context
	stop    context.CancelFunc

	// held is what it takes now, of which masters is for the clients of a Cluster's masters. Its record is
	// peak, the most that it has held, and kept, what it may still have of the replies that it has read.
	// All are guarded by the Memory's lock.
	held, masters, peak, kept int
}

// Open returns an Account for Settings, and a context that ends with the cause ErrMemory if it is stopped.
func (m *Memory) Open(ctx context.Context) (context.Context, *Account) {
	ctx, cancel := context.WithCancelCause(ctx)
	stopped, stop := context.WithCancel(context.Background())
	a := &Account{memory: m, stopped: stopped, stop: func() {
		cancel(ErrMemory)
		stop()
	}}
	m.lock.Lock()
	defer m.lock.Unlock()
	m.accounts[a] = struct{}{}
	return ctx, a
}

// Close ends the account's context, closes its connections, and gives back all that it holds.
func (a *Account) Close() {
	a.memory.lock.Lock()
	defer a.memory.lock.Unlock()
	a.memory.remove(a)
}

// onStop runs f when the account is stopped or closed, unless the function that it returns is called first.
func (a *Account) onStop(f func()) func() bool {
	if a == nil {
		return func() bool { return false }
	}
	return context.AfterFunc(a.stopped, f)
}

// charge changes what the account holds, and adds to what it may have kept. It makes room by stopping
// the accounts that hold the most, and fails if this is one of them.
func (a *Account) charge(bytes, kept int) error {
	if a == nil {
		return nil
	}
	m := a.memory
	m.lock.Lock()
	defer m.lock.Unlock()
	if a.stopped.Err() != nil {
		return ErrMemory
	}
	m.held, a.held = m.held+bytes, a.held+bytes
	a.peak, a.kept = max(a.peak, a.held), a.kept+kept
	if (bytes > 0 || kept > 0) && a.peak+a.kept > m.replies/len(m.accounts) && liveHeap() > m.crowdedHeap {
		m.remove(a)
		go runtime.GC() // Only a collection brings the live heap up to date.
	}
	for m.held > m.replies {
		m.remove(m.largest(a))
	}
	if a.stopped.Err() != nil {
		return ErrMemory
	}
	return nil
}

func (a *Account) release(bytes int) {
	_ = a.charge(-bytes, 0) // A stopped account holds nothing.
}

// chargeMasters sets what the account holds for a Cluster's masters, which are listed more than once in a scan.
func (a *Account) chargeMasters(bytes int) error {
	if a == nil {
		return nil
	}
	a.memory.lock.Lock()
	more := bytes - a.masters
	a.masters = bytes
	a.memory.lock.Unlock()
	return a.charge(more, 0)
}

// largest returns the account that holds the most. The one that asks for more loses a tie.
func (m *Memory) largest(asking *Account) *Account {
	largest := asking
	for a := range m.accounts {
		if a.held > largest.held {
			largest = a
		}
	}
	return largest
}

func (m *Memory) remove(a *Account) {
	m.held, a.held = m.held-a.held, 0
	delete(m.accounts, a)
	a.stop()
}

func liveHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
