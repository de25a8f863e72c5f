package keyname

import (
	"fmt"
	"sync"

	"github.com/redis/go-redis/v9"
)

// open holds this process's open caches and Bloom filters, so that one that could use another's key is refused.
var (
	openMu sync.Mutex
	open   = map[*entry]struct{}{}
)

// entry is a cache or a filter. For a cache, name is the prefix and uses reports whether a key can be one of its
// own. For a filter, name is the key and uses is nil.
type entry struct {
	client redis.UniversalClient
	name   string
	uses   func(key string) bool
}

// AddCache records a cache, and the keys that it can use, until remove is called.
func AddCache(client redis.UniversalClient, prefix string, uses func(key string) bool) (remove func(), err error) {
	return add(&entry{client, prefix, uses})
}

// AddFilter records a Bloom filter until remove is called.
func AddFilter(client redis.UniversalClient, key string) (remove func(), err error) {
	return add(&entry{client: client, name: key})
}

func add(added *entry) (func(), error) {
	openMu.Lock()
	defer openMu.Unlock()
	for other := range open {
		cache, filter := added, other
		if cache.uses == nil {
			cache, filter = other, added
		}
		if cache.uses != nil && filter.uses == nil && cache.client == filter.client && cache.uses(filter.name) {
			return nil, fmt.Errorf("the Bloom filter's key %q is also a key of the cache %q: give the filter one outside that prefix", filter.name, cache.name)
		}
	}
	open[added] = struct{}{}
	return func() {
		openMu.Lock()
		defer openMu.Unlock()
		delete(open, added)
	}, nil
}
