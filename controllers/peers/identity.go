package peers

import (
	"fmt"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// An identity is a name of a database: "SERVER/DATABASE/MASTER", where SERVER is an address, a run_id, or
// allOf followed by every address in a spec. That last one is needed because a guard that has logged in may
// have done so through any one of its addresses.
const allOf = "all of "

// recordedMasters is enough to recognise a Cluster of any size, since one master in common does.
const recordedMasters = 8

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

// RecordServers records in the guard's status the masters that a probe logged in to, which are none if it failed.
func RecordServers(guard *v1alpha1.CacheGuard, masters []keyspace.Server) {
	if !Probed(guard) {
		guard.Status.Redis = &v1alpha1.RedisStatus{URL: URL(guard)}
	}
	if len(masters) == 0 {
		return
	}
	var servers []string
	for _, master := range masters[:min(len(masters), recordedMasters)] {
		if keyspace.IsRunID(master.ID) {
			servers = append(servers, master.ID)
		}
		servers = append(servers, master.Address)
	}
	// A restart changes a run_id, and guards notice at different times. The former one keeps them together
	// meanwhile. A former address is dropped, as another server may get it.
	most := 2 * len(servers)
	for _, former := range guard.Status.Redis.Servers {
		if len(servers) < most && keyspace.IsRunID(former) && !slices.Contains(servers, former) {
			servers = append(servers, former)
		}
	}
	guard.Status.Redis.Servers = servers
}

// Claims returns the identities of the databases where the guard counts as a peer: the last that it logged in to,
// and its mall's, which differ until the mall has moved.
func Claims(guard *v1alpha1.CacheGuard) []string {
	return union(loginIdentities(guard), admittedIdentities(guard))
}

// Indexed returns the identities of every database that the guard has or wants.
func Indexed(guard *v1alpha1.CacheGuard) []string {
	return union(specIdentities(guard), loginIdentities(guard), mallIdentities(guard))
}

// StableIdentities returns the identities of the guard's database that may be stored. A master's discovered
// address may not, as another server may get it.
func StableIdentities(guard *v1alpha1.CacheGuard) []string {
	settings := redisconn.FromSpec(guard.Spec.Redis, guard.Namespace)
	fromLogin := slices.DeleteFunc(loginIdentities(guard), func(identity string) bool { return !isFromLogin(identity) })
	if len(fromLogin) > 1 { // Run ids are enough.
		fromLogin = slices.DeleteFunc(fromLogin, func(identity string) bool { return identity == ofAllAddresses(settings) })
	}
	return union(ofEachAddress(settings), fromLogin)
}

// specIdentities returns every identity of the database in the guard's spec, whether or not it can log in there.
func specIdentities(guard *v1alpha1.CacheGuard) []string {
	settings := redisconn.FromSpec(guard.Spec.Redis, guard.Namespace)
	identities := append(ofEachAddress(settings), ofAllAddresses(settings))
	if Probed(guard) {
		return union(identities, loginIdentities(guard))
	}
	return identities
}

// loginIdentities returns the identities of the database that the guard last logged in to. An outage leaves them as
// they are, and so does an edit of spec.redis until it has been tried.
func loginIdentities(guard *v1alpha1.CacheGuard) []string {
	if guard.Status.Redis == nil || len(guard.Status.Redis.Servers) == 0 {
		return nil
	}
	settings, err := redisconn.ParseURL(guard.Status.Redis.URL)
	if err != nil {
		return nil
	}
	identities := []string{ofAllAddresses(settings)}
	for _, server := range guard.Status.Redis.Servers {
		if keyspace.IsRunID(server) || strings.Contains(server, ":") {
			identities = append(identities, identity(server, settings.Database, ""))
		}
	}
	return identities
}

// isFromLogin reports whether an identity is of a kind that is stored only after a login.
func isFromLogin(identity string) bool {
	server, _, _ := strings.Cut(identity, "/")
	return keyspace.IsRunID(server) || strings.HasPrefix(server, allOf)
}

func ofEachAddress(settings redisconn.Settings) (identities []string) {
	for _, address := range settings.Addresses {
		identities = append(identities, identity(address, settings.Database, settings.MasterName))
	}
	return identities
}

func ofAllAddresses(settings redisconn.Settings) string {
	return identity(allOf+strings.Join(union(settings.Addresses), ","), settings.Database, settings.MasterName)
}

func identity(server string, database int, masterName string) string {
	return fmt.Sprintf("%s/%d/%s", strings.ToLower(server), database, masterName)
}

// union returns a sorted list with no repeats.
func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

func intersection(a, b []string) []string {
	return slices.DeleteFunc(slices.Clone(a), func(identity string) bool { return !slices.Contains(b, identity) })
}

func overlap(a, b []string) bool { return len(intersection(a, b)) > 0 }
