package v1alpha1

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
)

// WorkloadSpec returns a valid spec that holds only what the workload reads, so that an edit to anything
// else disturbs no pod.
func (s *CacheGuardSpec) WorkloadSpec() CacheGuardSpec {
	own := CacheGuardSpec{Redis: Redis{Addresses: s.Redis.Addresses}, RateLimits: s.RateLimits}
	for _, prefix := range s.Prefixes {
		// A prefix with no cache settings of its own still hides those of a shorter one.
		if !slices.ContainsFunc(s.Prefixes, func(p Prefix) bool { return p.cached() && strings.HasPrefix(prefix.Prefix, p.Prefix) }) {
			continue
		}
		kept := Prefix{Prefix: prefix.Prefix, Cache: prefix.Cache}
		if prefix.TTL != nil && prefix.TTL.Base > 0 {
			kept.TTL = &TTL{Base: prefix.TTL.Base, Jitter: prefix.TTL.Jitter}
		}
		own.Prefixes = append(own.Prefixes, kept)
	}
	if s.Mall != nil {
		own.Mall = &Mall{Pool: s.Mall.Pool, TrustedProxies: s.Mall.TrustedProxies}
	}
	return own
}

// WorkloadHash identifies the policy that a workload runs. A spec and its WorkloadSpec have the same hash.
func (s *CacheGuardSpec) WorkloadHash() string {
	encoded, _ := json.Marshal(s.WorkloadSpec()) // A spec holds nothing that can fail to encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

func (p Prefix) cached() bool { return p.Cache != nil || p.TTL != nil && p.TTL.Base > 0 }
