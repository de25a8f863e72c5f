package queue

import (
	"context"
	_ "embed"
	"fmt"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed stream.lua
	streamSource string
	//go:embed publish.lua
	publishSource string

	streamExchange = redis.NewScript(prelude + streamSource + exchangeSource)
	publishScript  = redis.NewScript(prelude + streamSource + publishSource)
)

// MaxBatch is the most jobs that one Publish takes. It bounds how long Redis is kept from other clients.
const MaxBatch = 1000

// Stream is a queue of jobs that are handed out in the order of publication. It is safe for concurrent use and
// needs no closing.
type Stream struct{ *core }

// NewStream returns the stream of that name, or the reason why the options are invalid. It does not contact
// Redis.
func NewStream(client redis.UniversalClient, name string, options Options) (*Stream, error) {
	c, err := newCore(client, "stream", name, "recent", streamExchange, options)
	if err != nil {
		return nil, err
	}
	return &Stream{c}, nil
}

// Publish adds all of the jobs, or none and returns ErrFull. It skips a job whose ID is among the last
// Options.Capacity that were published, so it is safe to repeat after an error.
func (s *Stream) Publish(ctx context.Context, jobs ...Job) error {
	if len(jobs) > MaxBatch {
		return fmt.Errorf("adding to %s: %d jobs at once: give at most %d", s.key, len(jobs), MaxBatch)
	}
	args := make([]any, 0, 2*len(jobs))
	for _, job := range jobs {
		args = append(args, job.ID, job.Body)
	}
	err := s.add(ctx, publishScript, jobs, args...)
	if err == nil {
		s.wake()
	}
	return err
}
