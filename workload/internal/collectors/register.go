package collectors

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
)

// usersMu guards the users of every Set, and keeps them in step with the registries.
var usersMu sync.Mutex

// Register gives a set to a registerer, unless that is nil. handles is the caller's struct of the metrics that
// it made with the set. Register returns the struct to count in: handles, or that of an equal set which is
// registered already.
func Register[H any](registerer prometheus.Registerer, set *Set, handles *H) (*H, error) {
	if registerer == nil {
		return handles, nil
	}
	usersMu.Lock()
	defer usersMu.Unlock()
	set.handles = handles
	registerer = prometheus.WrapRegistererWithPrefix("cacheguard_"+set.subsystem+"_", prometheus.WrapRegistererWith(set.labels, registerer))
	registered, err := set, registerer.Register(set)
	duplicate, _ := errors.AsType[prometheus.AlreadyRegisteredError](err)
	if earlier, ok := duplicate.ExistingCollector.(*Set); ok {
		registered, err = earlier, nil
	}
	if err != nil {
		return nil, fmt.Errorf("registering the metrics cacheguard_%s_*: give a Registerer in which these names are free: %w", set.subsystem, err)
	}
	registered.users = append(registered.users, set)
	set.unregister = sync.OnceFunc(func() {
		usersMu.Lock()
		defer usersMu.Unlock()
		registered.users = slices.DeleteFunc(registered.users, func(user *Set) bool { return user == set })
		if len(registered.users) == 0 {
			registerer.Unregister(registered)
		}
	})
	return registered.handles.(*H), nil
}

// Unregister undoes Register. The metrics leave the registry with the last object that counts in them. A
// second call does nothing.
func (s *Set) Unregister() {
	if s.unregister != nil {
		s.unregister()
	}
}
