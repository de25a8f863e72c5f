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
	return guard.Status.Mall != nil && overlap(guard.Status.Mall.RedisIdentities, specIdentities(guard))
}

// mallIdentities returns the identities of the database that the guard's mall is deployed against.
func mallIdentities(guard *v1alpha1.CacheGuard) []string {
	switch {
	case guard.Status.Mall == nil:
		return nil
	case HasMall(guard): // A probe may have found more than the mall's status has yet.
		return slices.Concat(guard.Status.Mall.RedisIdentities, specIdentities(guard))
	default:
		return guard.Status.Mall.RedisIdentities
	}
}

// admittedIdentities returns the identities of the database where the guard had logged in when its mall was last admitted.
func admittedIdentities(guard *v1alpha1.CacheGuard) []string {
	if guard.Status.Mall == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(guard.Status.Mall.RedisIdentities), func(identity string) bool { return !isFromLogin(identity) })
}

// CompetingMalls returns the other guards whose malls have or want a database of these identities.
func CompetingMalls(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard, identities []string) ([]*v1alpha1.CacheGuard, error) {
	all, err := otherGuards(ctx, cache, guard, identities)
	return slices.DeleteFunc(all, func(peer *v1alpha1.CacheGuard) bool { return peer.Spec.Mall == nil }), err
}

// EarlierMall returns another guard whose mall has a better right to this one's database, or nil.
func EarlierMall(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) (*v1alpha1.CacheGuard, error) {
	database := specIdentities(guard)
	others, err := CompetingMalls(ctx, cache, guard, database)
	others = slices.DeleteFunc(others, func(other *v1alpha1.CacheGuard) bool { return !hasPriority(other, guard, database) })
	if err != nil || len(others) == 0 {
		return nil, err
	}
	return slices.MinFunc(others, bySeniority(database)), nil
}

// hasPriority reports whether the other guard's mall has the better right to the guard's database.
func hasPriority(other, guard *v1alpha1.CacheGuard, database []string) bool {
	shared := intersection(Claims(other), Claims(guard))
	otherLoggedIn := overlap(Claims(other), database)
	guardLoggedIn := overlap(Claims(guard), database) || otherLoggedIn && len(shared) > 0
	switch {
	case otherLoggedIn != guardLoggedIn:
		return otherLoggedIn
	case other.Namespace == guard.Namespace:
	case !otherLoggedIn:
		return false
	case admittedTo(other, shared) != admittedTo(guard, shared):
		// Otherwise an older mall in another namespace could take this one down, by having its server give the same run_id.
		return admittedTo(other, shared)
	}
	return bySeniority(database)(other, guard) < 0
}

// AdmittedElsewhere reports whether the guard's mall was let onto its database, after a login, under identities that
// the other guard does not have. The two have then met only by a run_id that a server began to give later.
func AdmittedElsewhere(guard, other *v1alpha1.CacheGuard) bool {
	return len(admittedIdentities(guard)) > 0 && !admittedTo(guard, Claims(other))
}

// admittedTo reports whether the guard's mall was let onto a database of these identities after a login.
func admittedTo(guard *v1alpha1.CacheGuard, identities []string) bool {
	return len(admittedIdentities(guard)) > 0 && overlap(guard.Status.Mall.RedisIdentities, identities)
}

// bySeniority puts a mall that is deployed on a database before one that only asks for it, then the earlier first.
func bySeniority(database []string) func(a, b *v1alpha1.CacheGuard) int {
	return func(a, b *v1alpha1.CacheGuard) int {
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
	}
}
