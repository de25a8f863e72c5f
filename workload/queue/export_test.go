package queue

import "context"

// Len returns how many jobs are waiting or running.
func (d *Delay) Len(ctx context.Context) (int64, error) { return d.client.ZCard(ctx, d.key).Result() }

// Len returns how many jobs are waiting or running.
func (s *Stream) Len(ctx context.Context) (int64, error) { return s.client.XLen(ctx, s.key).Result() }
