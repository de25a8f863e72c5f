// Package peers holds the designs that the mall is compared with. Each is as fast as it can be made: it
// moves raw JSON, has the cheapest shared rate limit there is, and keeps no metrics and no view counts.
package peers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-redis/cache/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"
)

// The designs.
const (
	Textbook     = "textbook"
	RueidisAside = "rueidisaside"
	GoRedisCache = "go-redis/cache"
)

const (
	ttl      = time.Hour
	poolSize = 64
	// limiter counts a request in a fixed window.
	limiter = `local n = redis.call('INCR', KEYS[1]) if n == 1 then redis.call('PEXPIRE', KEYS[1], 60000) end return n`
)

// Loader reads the value of a key from the database.
type Loader func(ctx context.Context, key string) (string, error)

// Design is a cache and a rate limit on one Redis.
type Design struct {
	// Get returns the value of a key, which it loads if need be.
	Get func(ctx context.Context, key string) (string, error)
	// Count counts a request under a key, and returns how many the window holds.
	Count func(ctx context.Context, key string) (int64, error)
	Close func()
}

// New returns the design of that name.
func New(name, address string, load Loader) (Design, error) {
	switch name {
	case Textbook:
		return onGoRedis(address, load, textbook), nil
	case GoRedisCache:
		return onGoRedis(address, load, goRedisCache), nil
	case RueidisAside:
		return onRueidis(address, load)
	}
	return Design{}, fmt.Errorf("no design is named %q", name)
}

func onGoRedis(address string, load Loader, cached func(*redis.Client, Loader) Loader) Design {
	client := redis.NewClient(&redis.Options{Addr: address, PoolSize: poolSize, ReadTimeout: -2, WriteTimeout: -2})
	script := redis.NewScript(limiter)
	return Design{
		Get: cached(client, load),
		Count: func(ctx context.Context, key string) (int64, error) {
			return script.Run(ctx, client, []string{key}).Int64()
		},
		Close: func() { client.Close() },
	}
}

func textbook(client *redis.Client, load Loader) Loader {
	return func(ctx context.Context, key string) (string, error) {
		value, err := client.Get(ctx, key).Result()
		if errors.Is(err, redis.Nil) {
			if value, err = load(ctx, key); err == nil {
				err = client.Set(ctx, key, value, ttl).Err()
			}
		}
		return value, err
	}
}

func goRedisCache(client *redis.Client, load Loader) Loader {
	values := cache.New(&cache.Options{Redis: client, LocalCache: cache.NewTinyLFU(1_000_000, ttl)})
	return func(ctx context.Context, key string) (value string, err error) {
		// A hit is cheaper through Get than through Once.
		if err = values.Get(ctx, key, &value); errors.Is(err, cache.ErrCacheMiss) {
			err = values.Once(&cache.Item{Ctx: ctx, Key: key, Value: &value, TTL: ttl, Do: func(*cache.Item) (any, error) { return load(ctx, key) }})
		}
		return value, err
	}
}

func onRueidis(address string, load Loader) (Design, error) {
	// One connection makes the longest pipelines.
	aside, err := rueidisaside.NewClient(rueidisaside.ClientOption{ClientOption: rueidis.ClientOption{
		InitAddress: []string{address}, PipelineMultiplex: -1, AlwaysPipelining: true,
	}})
	if err != nil {
		return Design{}, err
	}
	script := rueidis.NewLuaScript(limiter)
	return Design{
		Get: func(ctx context.Context, key string) (string, error) { return aside.Get(ctx, ttl, key, load) },
		Count: func(ctx context.Context, key string) (int64, error) {
			return script.Exec(ctx, aside.Client(), []string{key}, nil).AsInt64()
		},
		Close: aside.Close,
	}, nil
}
