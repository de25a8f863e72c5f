package server

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/pace"
)

// pacing is what a node needs to keep its scan within a share of the server's main thread.
type pacing struct {
	Pacer   *pace.Pacer
	share   float64
	latency atomic.Int64
}

func (n *Node) startPacing(ctx context.Context, pacers *pace.Set, share float64) error {
	n.Pacer, n.share = pacers.For(n.ID), share
	for range 3 {
		began := time.Now()
		if err := n.Reader.Ping(ctx).Err(); Fatal(err) {
			return err
		}
		n.sawRoundTrip(time.Since(began))
	}
	return nil
}

// Share returns the part of the main thread that the scan may use, up to 1.
func (n *Node) Share() float64 { return n.share }

// Latency returns the shortest round trip seen, which is taken to be the network's alone.
func (n *Node) Latency() time.Duration { return time.Duration(n.latency.Load()) }

func (n *Node) sawRoundTrip(took time.Duration) {
	if shortest := n.Latency(); shortest == 0 || took < shortest {
		n.latency.Store(int64(took))
	}
}

// Do runs one round trip at the scan's pace, and returns its cost to the server. The gate, if any, is asked
// after the wait, and an error from it prevents the round trip.
func (n *Node) Do(ctx context.Context, gate func() error, roundTrip func()) (time.Duration, error) {
	if n.InfoErr == nil {
		n.Pacer.Calibrate(func() time.Duration {
			began := time.Now()
			reply, err := n.Reader.Info(ctx, "cpu").Result()
			if err == nil {
				n.sawRoundTrip(time.Since(began))
			}
			return ParseInfo(reply).MainThreadCPU()
		})
	}
	var refusal error
	cost, err := n.Pacer.Do(ctx, n.share, func() time.Duration {
		if gate != nil {
			if refusal = gate(); refusal != nil {
				return 0
			}
		}
		began := time.Now()
		roundTrip()
		return time.Since(began) - n.Latency()
	})
	return cost, cmp.Or(err, refusal)
}

// Read sends a pipeline at the scan's pace and returns its cost. Refusals are left in the commands.
func (n *Node) Read(ctx context.Context, commands []redis.Cmder) (time.Duration, error) {
	if len(commands) == 0 {
		return 0, nil
	}
	var failure error
	cost, err := n.Do(ctx, nil, func() { failure = pipeline(ctx, n.Reader, commands) })
	return cost, cmp.Or(err, failure)
}

// Write is Read for changes. Once they are sent it waits for the replies, even if ctx ends.
func (n *Node) Write(ctx context.Context, gate func() error, commands []redis.Cmder) (sent bool, err error) {
	var failure error
	_, err = n.Do(ctx, gate, func() { sent, failure = true, pipeline(context.WithoutCancel(ctx), n.Writer, commands) })
	return sent, cmp.Or(err, failure)
}

func pipeline(ctx context.Context, client *redis.Client, commands []redis.Cmder) error {
	pipe := client.Pipeline()
	if err := pipe.BatchProcess(ctx, commands...); err != nil {
		return err
	}
	if _, err := pipe.Exec(ctx); Fatal(err) {
		return err
	}
	for _, command := range commands {
		if err := command.Err(); Fatal(err) {
			return err
		}
	}
	return nil
}
