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
	return guard.Status.Mall != nil && overlap(guard.Status.Mall.RedisIdentities, wanted(guard))
}

// mallIdentities returns the identities of the database that the guard's mall is deployed against.
func mallIdentities(guard *v1alpha1.CacheGuard) []string {
	switch {
	case guard.Status.Mall == nil:
		return nil
	case HasMall(guard): // A probe may have found more than the mall's status has yet.
		return slices.Concat(guard.Status.Mall.RedisIdentities, wanted(guard))
	default:
		return guard.Status.Mall.RedisIdentities
	}
}

// heldByMall returns the identities of the database where the guard had logged in when its mall was last admitted.
func heldByMall(guard *v1alpha1.CacheGuard) []string {
	if guard.Status.Mall == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(guard.Status.Mall.RedisIdentities), func(identity string) bool { return !isProof(identity) })
}

// Rivals returns the other guards whose malls have or want a database of these identities.
func Rivals(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard, identities []string) ([]*v1alpha1.CacheGuard, error) {
	all, err := others(ctx, cache, guard, identities)
	return slices.DeleteFunc(all, func(peer *v1alpha1.CacheGuard) bool { return peer.Spec.Mall == nil }), err
}

// EarlierMall returns a rival with a better right to the guard's database, or nil.
func EarlierMall(ctx context.Context, cache client.Reader, guard *v1alpha1.CacheGuard) (*v1alpha1.CacheGuard, error) {
	database := wanted(guard)
	rivals, err := Rivals(ctx, cache, guard, database)
	rivals = slices.DeleteFunc(rivals, func(rival *v1alpha1.CacheGuard) bool { return !beats(rival, guard, database) })
	if err != nil || len(rivals) == 0 {
		return nil, err
	}
	return slices.MinFunc(rivals, bySeniority(database)), nil
}

// beats reports whether a rival has the better right to the guard's database.
func beats(rival, guard *v1alpha1.CacheGuard, database []string) bool {
	shared := common(Claims(rival), Claims(guard))
	rivalLoggedIn := overlap(Claims(rival), database)
	guardLoggedIn := overlap(Claims(guard), database) || rivalLoggedIn && len(shared) > 0
	switch {
	case rivalLoggedIn != guardLoggedIn:
		return rivalLoggedIn
	case rival.Namespace == guard.Namespace:
	case !rivalLoggedIn:
		return false
	case admittedTo(rival, shared) != admittedTo(guard, shared):
		// Otherwise a stranger's old mall could close a shop, as soon as its server gave that shop's run_id.
		return admittedTo(rival, shared)
	}
	return bySeniority(database)(rival, guard) < 0
}

// AdmittedElsewhere reports whether the guard's mall was let onto its database, after a login, under identities that
// the rival does not have. The two have then met only by a run_id that a server began to give later.
func AdmittedElsewhere(guard, rival *v1alpha1.CacheGuard) bool {
	return len(heldByMall(guard)) > 0 && !admittedTo(guard, Claims(rival))
}

// admittedTo reports whether the guard's mall was let onto a database of these identities after a login.
func admittedTo(guard *v1alpha1.CacheGuard, identities []string) bool {
	return len(heldByMall(guard)) > 0 && overlap(guard.Status.Mall.RedisIdentities, identities)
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
