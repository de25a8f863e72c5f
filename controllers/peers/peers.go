// Package peers finds the guards that share a Redis database, and decides what each may do there.
//
// A guard counts as a peer only once it has logged in: anybody can write an address in a spec. All that the
// package knows is in the guards' specs and statuses, so its answers survive a restart and take account of
// guards that are suspended or cannot connect just now.
package peers

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
)

// Index is the cache index of guards by Indexed.
const Index = "redisIdentity"

// otherGuards returns the other guards that Index has under any of the identities, sorted by name. They belong to the
// cache: do not edit them.
func otherGuards(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard, identities []string) ([]*v1alpha1.CacheGuard, error) {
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

// Prefixes returns the prefixes of the guard's peers. A guard whose mall has yet to move away still counts.
func Prefixes(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) ([]match.ForeignPrefix, error) {
	database := specIdentities(guard)
	all, err := otherGuards(ctx, cache, guard, database)
	var prefixes []match.ForeignPrefix
	for _, peer := range all {
		if !overlap(Claims(peer), database) {
			continue
		}
		for _, prefix := range scanpolicy.ForeignPrefixes(client.ObjectKeyFromObject(peer).String(), peer.Spec) {
			prefix.OtherNamespace = peer.Namespace != guard.Namespace
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes, err
}

// HasUnprobed reports whether another guard has an address of this one's database, and has yet to try it.
func HasUnprobed(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) (bool, error) {
	all, err := otherGuards(ctx, cache, guard, specIdentities(guard))
	return slices.ContainsFunc(all, func(other *v1alpha1.CacheGuard) bool { return !Probed(other) && other.DeletionTimestamp == nil }), err
}

func byName(a, b *v1alpha1.CacheGuard) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}
