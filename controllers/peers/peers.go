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

// Index is the cache index of guards by Indexed.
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
		if len(servers) < most && isRunID(former) && !slices.Contains(servers, former) {
			servers = append(servers, former)
		}
	}
	guard.Status.Redis.Servers = servers
}

func isRunID(server string) bool { return !strings.Contains(server, ":") }

// Identities returns every name by which the guard's database is known. Guards with one in common are peers.
func Identities(guard *v1alpha1.CacheGuard) []string {
	return identify(guard, func(string) bool { return true })
}

// LastingIdentities returns the Identities that may be stored. A master's discovered address may not, as
// another server may get it.
func LastingIdentities(guard *v1alpha1.CacheGuard) []string { return identify(guard, isRunID) }

func identify(guard *v1alpha1.CacheGuard, wanted func(server string) bool) []string {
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
			if wanted(server) {
				add(server, "")
			}
		}
	}
	slices.Sort(identities)
	return slices.Compact(identities)
}

// Indexed returns the identities of the guard's database and of its mall's, which differ until the mall has moved.
func Indexed(guard *v1alpha1.CacheGuard) []string {
	identities := slices.Concat(Identities(guard), mallIdentities(guard))
	slices.Sort(identities)
	return slices.Compact(identities)
}

// others returns the other guards that Index has under any of the identities, sorted by name. They belong to the
// cache: do not edit them.
func others(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard, identities []string) ([]*v1alpha1.CacheGuard, error) {
	var found []*v1alpha1.CacheGuard
	for _, identity := range identities {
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

// Prefixes returns the prefixes that the guard's peers govern. The guard changes no key under any of them. A guard
// whose mall has yet to move away still counts.
func Prefixes(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) ([]keyspace.ForeignPrefix, error) {
	all, err := others(ctx, cache, guard, Identities(guard))
	var prefixes []keyspace.ForeignPrefix
	for _, peer := range all {
		prefixes = append(prefixes, keyspace.ForeignPrefixes(client.ObjectKeyFromObject(peer).String(), peer.Spec)...)
	}
	return prefixes, err
}

func byName(a, b *v1alpha1.CacheGuard) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
