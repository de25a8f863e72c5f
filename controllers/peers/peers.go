// Package peers finds the guards that share a Redis database, and settles what each may do there.
//
// All that it knows is in the guards' specs and statuses, so its answers survive a restart and take account of
// guards that are suspended or cannot connect just now.
package peers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// Index is the cache index of guards by Identities.
const Index = "redisIdentity"

// notedMasters is enough to recognise a Cluster of any size, since one master in common does.
const notedMasters = 8

// URL names the database that a guard's spec points at.
func URL(guard *v1alpha1.CacheGuard) string {
	settings := redisconn.FromSpec(guard.Spec.Redis, guard.Namespace)
	settings.Timeout, settings.TLS = 0, nil
	return settings.URL()
}

// Probed reports whether the operator has tried, with or without success, to identify the servers in the spec.
func Probed(guard *v1alpha1.CacheGuard) bool {
	return guard.Status.Redis != nil && guard.Status.Redis.URL == URL(guard)
}

// Note records in the guard's status the masters that a probe found, which are none if it failed.
func Note(guard *v1alpha1.CacheGuard, masters []keyspace.Server) {
	if !Probed(guard) {
		guard.Status.Redis = &v1alpha1.RedisStatus{URL: URL(guard)}
	}
	if len(masters) == 0 {
		return
	}
	var servers []string
	for _, master := range masters[:min(len(masters), notedMasters)] {
		servers = append(servers, master.ID, master.Address)
	}
	servers = slices.Compact(servers)
	// A restart changes a run_id, and guards notice at different times. The former one keeps them together
	// meanwhile. A former address is dropped, as another server may get it.
	most := 2 * len(servers)
	for _, former := range guard.Status.Redis.Servers {
		if len(servers) < most && !strings.Contains(former, ":") && !slices.Contains(servers, former) {
			servers = append(servers, former)
		}
	}
	guard.Status.Redis.Servers = servers
}

// Identities returns every name by which the guard's database is known. Guards with one in common are peers.
func Identities(guard *v1alpha1.CacheGuard) []string {
	settings := redisconn.FromSpec(guard.Spec.Redis, guard.Namespace)
	var identities []string
	add := func(server, masterName string) {
		identities = append(identities, fmt.Sprintf("%s/%d/%s", strings.ToLower(server), settings.Database, masterName))
	}
	for _, address := range settings.Addresses {
		add(address, settings.MasterName)
	}
	if Probed(guard) {
		for _, server := range guard.Status.Redis.Servers {
			add(server, "")
		}
	}
	slices.Sort(identities)
	return slices.Compact(identities)
}

// Of returns the other guards of the same database, sorted by name. They belong to the cache: do not edit them.
func Of(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) ([]*v1alpha1.CacheGuard, error) {
	var found []*v1alpha1.CacheGuard
	for _, identity := range Identities(guard) {
		var list v1alpha1.CacheGuardList
		if err := cache.List(ctx, &list, client.MatchingFields{Index: identity}, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing the guards of the same Redis: %w", err)
		}
		for i := range list.Items {
			if peer := &list.Items[i]; byName(peer, guard) != 0 {
				found = append(found, peer)
			}
		}
	}
	slices.SortFunc(found, byName)
	return slices.CompactFunc(found, func(a, b *v1alpha1.CacheGuard) bool { return byName(a, b) == 0 }), nil
}

// Prefixes returns the prefixes that the guard's peers declare. The guard changes no key under any of them.
func Prefixes(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) ([]keyspace.ForeignPrefix, error) {
	all, err := Of(ctx, cache, guard)
	var prefixes []keyspace.ForeignPrefix
	for _, peer := range all {
		for _, prefix := range peer.Spec.Prefixes {
			prefixes = append(prefixes, keyspace.ForeignPrefix{Guard: client.ObjectKeyFromObject(peer).String(), Prefix: prefix.Prefix})
		}
	}
	return prefixes, err
}

// HasMall reports whether the guard's mall is deployed against the database that its spec now points at.
func HasMall(guard *v1alpha1.CacheGuard) bool {
	return guard.Status.Mall != nil && guard.Status.Mall.RedisURL == URL(guard)
}

// EarlierMall returns the peer whose mall has the better right to the guard's database, or nil. A deployed mall
// beats one that is only asked for; then the earlier beats the later.
func EarlierMall(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) (*v1alpha1.CacheGuard, error) {
	all, err := Of(ctx, cache, guard)
	if err != nil {
		return nil, err
	}
	rivals := slices.DeleteFunc(all, func(peer *v1alpha1.CacheGuard) bool { return peer.Spec.Mall == nil })
	if first := slices.MinFunc(append(rivals, guard), byRightToMall); first != guard {
		return first, nil
	}
	return nil, nil
}

func byRightToMall(a, b *v1alpha1.CacheGuard) int {
	byAge := cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byName(a, b))
	switch {
	case HasMall(a) && HasMall(b):
		return cmp.Or(a.Status.Mall.Since.Compare(b.Status.Mall.Since.Time), byAge)
	case HasMall(a):
		return -1
	case HasMall(b):
		return 1
	default:
		return byAge
	}
}

func byName(a, b *v1alpha1.CacheGuard) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
