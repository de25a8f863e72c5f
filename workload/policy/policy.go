// Package policy turns a CacheGuard manifest into options for the cache, bloom and limit packages, and follows
// the manifest's file so that a change takes effect without a restart.
package policy

import (
	"cmp"
	"io"
	"net/netip"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/workload/bloom"
	"cacheguard.dev/cacheguard/workload/cache"
	"cacheguard.dev/cacheguard/workload/limit"
)

// Policy is what a workload reads from one manifest. It is shared, and must not be changed.
type Policy struct {
	// Spec holds the workload's fields of the manifest, with defaults. Its Mall is never nil.
	Spec v1alpha1.CacheGuardSpec
	// Hash identifies the policy. The operator compares it with the guard's.
	Hash string

	proxies []netip.Prefix
}

// Default returns the policy of a workload that has no manifest: the packages' own defaults, and no limits.
func Default() (*Policy, error) {
	return fromSpec(v1alpha1.CacheGuardSpec{Redis: v1alpha1.Redis{Addresses: []string{"localhost:6379"}}})
}

// Read returns the policy in a manifest, or the refusal that the API server would give.
func Read(r io.Reader) (*Policy, error) {
	guard, err := manifest.Read(r)
	if err != nil {
		return nil, err
	}
	return fromSpec(guard.Spec)
}

func fromSpec(given v1alpha1.CacheGuardSpec) (*Policy, error) {
	spec := given.WorkloadSpec()
	spec.Mall = cmp.Or(spec.Mall, &v1alpha1.Mall{})
	spec, err := manifest.Complete(spec)
	if err != nil {
		return nil, err
	}
	p := &Policy{Spec: spec, Hash: given.WorkloadHash()}
	for _, cidr := range spec.Mall.TrustedProxies {
		proxy, err := netip.ParsePrefix(cidr)
		if err != nil {
			return nil, err
		}
		p.proxies = append(p.proxies, proxy)
	}
	return p, nil
}

// longestPrefix returns the longest of the manifest's prefixes that keyPrefix starts with.
func (p *Policy) longestPrefix(keyPrefix string) v1alpha1.Prefix {
	var longest v1alpha1.Prefix
	for _, prefix := range p.Spec.Prefixes {
		if strings.HasPrefix(keyPrefix, prefix.Prefix) && len(prefix.Prefix) >= len(longest.Prefix) {
			longest = prefix
		}
	}
	return longest
}

// Cache returns the options for a cache whose keys start with keyPrefix. The longest matching prefix of the
// manifest alone decides them. What it leaves out is zero, which is the cache's default.
func (p *Policy) Cache(keyPrefix string) cache.Options {
	var options cache.Options
	prefix := p.longestPrefix(keyPrefix)
	if ttl := prefix.TTL; ttl != nil {
		options.TTL, options.Jitter = ttl.Base.Std(), cmp.Or(ttl.Spread(), cache.Off)
	}
	if c := prefix.Cache; c != nil {
		options.NullTTL, options.LoadLease, options.LocalSize = c.NullTTL.Std(), c.LoadLease.Std(), cmp.Or(int64(*c.LocalSize), cache.Off)
	}
	return options
}

// Bloom returns the options for the filter in front of the cache whose keys start with keyPrefix.
func (p *Policy) Bloom(keyPrefix string) bloom.Options {
	c := p.longestPrefix(keyPrefix).Cache
	if c == nil {
		return bloom.Options{}
	}
	return bloom.Options{Capacity: int(c.Bloom.Capacity), FalsePositivesPerMillion: int(c.Bloom.FalsePositivesPerMillion)}
}

var (
	algorithms = map[v1alpha1.Algorithm]limit.Algorithm{v1alpha1.SlidingWindow: limit.SlidingWindow, v1alpha1.FixedWindow: limit.FixedWindow}
	identities = map[v1alpha1.LimitBy]limit.By{v1alpha1.ByClientIP: limit.ByClientIP, v1alpha1.ByGlobal: limit.ByGlobal, v1alpha1.ByHeader: limit.ByHeader}
)

// Limit returns the rate limits and the trusted proxies.
func (p *Policy) Limit() limit.Options {
	options := limit.Options{TrustedProxies: slices.Clone(p.proxies)}
	for _, r := range p.Spec.RateLimits {
		options.Rules = append(options.Rules, limit.Rule{
			Name: r.Name, Paths: slices.Clone(r.Paths), Requests: int(r.Requests), Per: r.Per.Std(),
			Algorithm: algorithms[r.Algorithm], By: identities[r.By], Header: r.Header,
		})
	}
	return options
}
