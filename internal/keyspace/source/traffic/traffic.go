// Package traffic samples a server's traffic to find the keys that take too much of it.
package traffic

import (
	"context"
	"errors"
	"fmt"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// unusable marks a failure of a source that leaves the server itself fit to scan.
type unusable struct{ error }

func (u unusable) Unwrap() error { return u.error }

// Sample samples a node's traffic for the policy's window, by the best source that the policy allows.
func Sample(ctx context.Context, node *server.Node, policy v1alpha1.HotKeys) (facts.Traffic, error) {
	sample, err := bySource(ctx, node, policy)
	if node.Replica {
		sample.Err = errors.New("a replica does not see its master's traffic: scan the master")
	}
	return sample, err
}

func bySource(ctx context.Context, node *server.Node, policy v1alpha1.HotKeys) (facts.Traffic, error) {
	var sample facts.Traffic
	var err error
	switch policy.Source {
	case v1alpha1.HotKeySourceLFU:
		return lfu(node, policy), nil
	case v1alpha1.HotKeySourceMonitor:
		sample, err = monitor(ctx, node, policy)
	default:
		err = node.Pacer.Alone(ctx, func() (err error) {
			sample, err = track(ctx, node, policy)
			return err
		})
	}
	switch {
	case !errors.As(err, new(unusable)):
		return sample, err
	case policy.Source == v1alpha1.HotKeySourceMonitor && errors.As(err, new(server.Unreadable)):
		return facts.Traffic{Err: fmt.Errorf("%w: choose another hotKeys.source", err)}, nil
	case policy.Source == v1alpha1.HotKeySourceMonitor:
		return facts.Traffic{Err: fmt.Errorf("%w: allow it for this user, or choose another hotKeys.source", err)}, nil
	case policy.Source == v1alpha1.HotKeySourceAuto && policy.MaxFrequency > 0:
		return lfu(node, policy), nil
	}
	return facts.Traffic{Err: fmt.Errorf("%w: use Redis 8.6 or later with HOTKEYS free and allowed, or hotKeys.maxFrequency "+
		"with an LFU maxmemory-policy, or hotKeys.source Monitor", err)}, nil
}

func lfu(node *server.Node, policy v1alpha1.HotKeys) facts.Traffic {
	if node.Replica {
		return facts.Traffic{} // Its counters came from its master when it last loaded its keys.
	}
	return facts.Traffic{Source: v1alpha1.HotKeySourceLFU, MaxFrequency: int64(policy.MaxFrequency)}
}

// failed returns the error for a command that did not succeed.
func failed(command string, err error) error {
	if server.Refused(err) {
		return unusable{server.Refusal(command, err)}
	}
	return err
}
