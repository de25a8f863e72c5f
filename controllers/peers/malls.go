package peers

import (
	"cmp"
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// HasMall reports whether the guard's mall is deployed against the database that its spec now points at.
func HasMall(guard *v1alpha1.CacheGuard) bool {
	return guard.Status.Mall != nil && overlap(guard.Status.Mall.RedisIdentities, Identities(guard))
}

// mallIdentities returns the identities of the database that the guard's mall is deployed against.
func mallIdentities(guard *v1alpha1.CacheGuard) []string {
	switch {
	case guard.Status.Mall == nil:
		return nil
	case HasMall(guard): // A probe may have found more than the mall's status has yet.
		return slices.Concat(guard.Status.Mall.RedisIdentities, Identities(guard))
	default:
		return guard.Status.Mall.RedisIdentities
	}
}

// Rivals returns the other guards whose malls have or want a database of these identities.
func Rivals(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard, identities []string) ([]*v1alpha1.CacheGuard, error) {
	all, err := others(ctx, cache, guard, identities)
	return slices.DeleteFunc(all, func(peer *v1alpha1.CacheGuard) bool { return peer.Spec.Mall == nil }), err
}

// EarlierMall returns the rival with the better right to the guard's database, or nil. A mall that is deployed
// there beats one that is only asked for; then the earlier beats the later.
func EarlierMall(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) (*v1alpha1.CacheGuard, error) {
	database := Identities(guard)
	rivals, err := Rivals(ctx, cache, guard, database)
	if err != nil {
		return nil, err
	}
	first := slices.MinFunc(append(rivals, guard), func(a, b *v1alpha1.CacheGuard) int {
		byAge := cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byName(a, b))
		switch aIsThere, bIsThere := overlap(mallIdentities(a), database), overlap(mallIdentities(b), database); {
		case aIsThere && bIsThere:
			return cmp.Or(a.Status.Mall.Since.Compare(b.Status.Mall.Since.Time), byAge)
		case aIsThere:
			return -1
		case bIsThere:
			return 1
		default:
			return byAge
		}
	})
	if first == guard {
		return nil, nil
	}
	return first, nil
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(identity string) bool { return slices.Contains(b, identity) })
}
