package queue

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed delay.lua
	delaySource string
	//go:embed schedule.lua
	scheduleSource string
	//go:embed cancel.lua
	cancelSource string

	delayExchange  = redis.NewScript(prelude + delaySource + exchangeSource)
	scheduleScript = redis.NewScript(prelude + scheduleSource)
	cancelScript   = redis.NewScript(prelude + delaySource + cancelSource)
)

// Delay is a queue of jobs that wait for their time, on Redis's clock. A job is only an ID: its handler looks
// up the rest. It is safe for concurrent use and needs no closing.
type Delay struct{ *core }

// NewDelay returns the delay queue of that name, or the reason why the options are invalid. It does not
// contact Redis.
func NewDelay(client redis.UniversalClient, name string, options Options) (*Delay, error) {
	c, err := newCore(client, "delay", name, "attempts", delayExchange, options)
	if err != nil {
		return nil, err
	}
	return &Delay{c}, nil
}

// Schedule adds a job that is due after delay, or at once if that is not positive. A job that is already
// waiting or running is left as it is, so a queue can be refilled from a database at any time. The error is
// ErrFull if there is no room.
func (d *Delay) Schedule(ctx context.Context, id string, delay time.Duration) error {
	ms := max(delay, 0).Milliseconds()
	if delay%time.Millisecond > 0 {
		ms++
	}
	err := d.add(ctx, scheduleScript, []Job{{ID: id}}, id, ms)
	if err == nil && delay <= 0 {
		d.wake()
	}
	return err
}

// Cancel removes a job, if it is there. A handler that has already been given it carries on.
func (d *Delay) Cancel(ctx context.Context, id string) error {
	if err := cancelScript.Run(ctx, d.client, []string{d.key, d.index}, id).Err(); err != nil {
		return fmt.Errorf("cancelling a job in %s: %w", d.key, err)
	}
	return nil
}
