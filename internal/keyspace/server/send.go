package server

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
)

// pacing is what a node needs to keep its scan within a share of the server's main thread.
type pacing struct {
	Pacer   *pace.Pacer
	latency atomic.Int64
	// readsCPU is true while each pipeline is sent between two readings of the server's CPU clock.
	readsCPU atomic.Bool
}

func (n *Node) startPacing(ctx context.Context, pacers *pace.Set, share float64) error {
	n.Pacer = pacers.NewPacer(n.ID, share)
	// Another engine may spread its work over threads, of which the clock shows one.
	n.readsCPU.Store(share < 1 && n.Known && n.Info.MainThreadCPU() > 0)
	for range 3 {
		began := time.Now()
		if _, err := n.Ask(ctx, "PING"); Fatal(err) {
			return err
		}
		n.sawRoundTrip(time.Since(began))
	}
	return nil
}

// Latency returns the shortest round trip seen, which is taken to be the network's alone.
func (n *Node) Latency() time.Duration { return time.Duration(n.latency.Load()) }

func (n *Node) sawRoundTrip(took time.Duration) {
	if shortest := n.Latency(); shortest == 0 || took < shortest {
		n.latency.Store(int64(took))
	}
}

// Read sends a pipeline at the scan's pace and returns its cost. Refusals are left in the commands. If the
// connection is closed, it sends the pipeline again on another.
func (n *Node) Read(ctx context.Context, commands []redis.Cmder) (cost time.Duration, err error) {
	err = reconnecting(n.Reader, func() error {
		cost, err = n.ReadOn(ctx, n.Reader, commands)
		return err
	})
	return cost, err
}

// ReadOn is one attempt of Read on a given client, such as one connection of the Reader.
func (n *Node) ReadOn(ctx context.Context, client redis.Cmdable, commands []redis.Cmder) (time.Duration, error) {
	if len(commands) == 0 {
		return 0, nil
	}
	var failure error
	cost, err := n.Pacer.Do(ctx, func() (timing pace.Timing) {
		timing, failure = n.send(ctx, client, commands)
		return timing
	})
	return cost, cmp.Or(err, failure)
}

// Write is ReadOn for changes. The gate, if any, is asked after the wait, and an error from it prevents them.
// Once they are sent it waits for the replies, even if ctx ends.
func (n *Node) Write(ctx context.Context, gate func() error, commands []redis.Cmder) (sent bool, err error) {
	var failure error
	_, err = n.Pacer.Do(ctx, func() (timing pace.Timing) {
		// A change is never sent again, so a connection that was closed while it was idle must be replaced first.
		if _, err := ask(ctx, n.Writer, "PING"); Fatal(err) {
			failure = err
		} else if gate != nil {
			failure = gate()
		}
		if failure == nil {
			sent = true
			timing, failure = n.send(context.WithoutCancel(ctx), n.Writer, commands)
		}
		return timing
	})
	return sent, cmp.Or(err, failure)
}

// send makes one round trip. Redis runs the commands that it reads together without a pause, so readings of
// its CPU clock at both ends of a pipeline leave out the clients that the pipeline waited for.
func (n *Node) send(ctx context.Context, client redis.Cmdable, commands []redis.Cmder) (pace.Timing, error) {
	pipe, readsCPU := client.Pipeline(), n.readsCPU.Load()
	var before, after *redis.Cmd
	if readsCPU {
		before = pipe.Do(ctx, "INFO", "cpu")
	}
	if err := pipe.BatchProcess(ctx, commands...); err != nil {
		return pace.Timing{}, err
	}
	if readsCPU {
		after = pipe.Do(ctx, "INFO", "cpu")
	}

	began := time.Now()
	_, err := pipe.Exec(ctx)
	timing := pace.Timing{Elapsed: time.Since(began), Latency: n.Latency()}
	if Fatal(err) {
		return timing, err
	}
	for _, command := range commands {
		if err := command.Err(); Fatal(err) {
			return timing, err
		}
	}
	n.sawRoundTrip(timing.Elapsed)
	if readsCPU {
		timing.CPUBefore, timing.CPUAfter = cpuClock(before), cpuClock(after)
		if timing.CPUBefore == 0 {
			n.readsCPU.Store(false)
		}
	}
	return timing, nil
}

// cpuClock reads a reply to INFO cpu. It returns 0 if that has no clock.
func cpuClock(reply *redis.Cmd) time.Duration {
	text, _ := reply.Val().(string)
	return facts.ParseInfo(text).MainThreadCPU()
}
