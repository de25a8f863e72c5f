package keyname

import (
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Registry knows the open caches and Bloom filters of each client, and refuses one that could use another's key.
type Registry struct {
	mu   sync.Mutex
	open map[*user]struct{}
}

// Open is this process's Registry.
var Open = Registry{open: map[*user]struct{}{}}

// user is a cache, whose name is its prefix, or a filter, whose name is its key and which has no uses.
type user struct {
	client redis.UniversalClient
	name   string
	uses   func(key string) bool
}

// AddCache notes a cache, and the keys that it can use, until remove is called.
func (r *Registry) AddCache(client redis.UniversalClient, prefix string, uses func(key string) bool) (remove func(), err error) {
	return r.add(&user{client, prefix, uses})
}

// AddFilter notes a Bloom filter until remove is called.
func (r *Registry) AddFilter(client redis.UniversalClient, key string) (remove func(), err error) {
	return r.add(&user{client: client, name: key})
}

func (r *Registry) add(added *user) (func(), error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for other := range r.open {
		cache, filter := added, other
		if cache.uses == nil {
			cache, filter = other, added
		}
		if cache.uses != nil && filter.uses == nil && cache.client == filter.client && cache.uses(filter.name) {
			return nil, fmt.Errorf("the Bloom filter's key %q is also a key of the cache %q: give the filter one outside that prefix", filter.name, cache.name)
		}
	}
	r.open[added] = struct{}{}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, added)
	}, nil
}
