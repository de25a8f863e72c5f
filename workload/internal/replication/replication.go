// Package replication finds a client's masters, and reads the reply to INFO replication, by which a change of
// master is noticed.
package replication

import (
	"context"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// ID returns a server's replication id, which a promotion or a restart changes. It is
// empty if the reply has none.
func ID(info string) string {
	_, rest, _ := strings.Cut(info, "master_replid:")
	id, _, _ := strings.Cut(rest, "\r")
	return id
}

// IsReplica reports whether the server follows another.
func IsReplica(info string) bool { return strings.Contains(info, "role:slave") }

// Masters returns a client for each master of a *redis.ClusterClient, or a *redis.Client itself.
func Masters(ctx context.Context, client redis.UniversalClient) (masters []*redis.Client, err error) {
	cluster, ok := client.(*redis.ClusterClient)
	if !ok {
		return []*redis.Client{client.(*redis.Client)}, nil
	}
	var mu sync.Mutex
	err = cluster.ForEachMaster(ctx, func(_ context.Context, master *redis.Client) error {
		mu.Lock()
		defer mu.Unlock()
		masters = append(masters, master)
		return nil
	})
	return masters, err
}
