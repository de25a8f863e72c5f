package cache

import "time"

// Tolerate lets a master be silent for so much longer before reads go around it. A test of anything but that
// uses it, so that a busy machine does not pass for an outage.
func (c *Config[K, V]) Tolerate(silence time.Duration) { c.grace = silence }

// LimitDebts sets how many failed invalidations a cache holds.
func (c *Config[K, V]) LimitDebts(most int) { c.maxDebts = most }
