package source

import (
	"context"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/keyspace/server/pace"
)

// Unlinked keys are freed in the background. The scan waits about 2 s for that before it takes the memory as it is.
const freeingPolls, freeingPoll = 100, 20 * time.Millisecond

func (m *masters) Refresh(ctx context.Context, effects facts.Effects) error {
	for _, key := range effects.Deleted {
		if histogram, counted := key.Database.Keysizes[key.Type]; counted {
			bucket := facts.Bucket(key.Length)
			histogram[bucket] = max(histogram[bucket]-1, 0)
			key.Database.Keysizes[key.Type] = histogram
		}
	}
	for _, node := range m.group.Nodes {
		node.EvictableChange = effects.Evictable[node.Shard]
		if len(effects.Deleted) == 0 || m.scope.Partial || node.Info.Int("maxmemory") == 0 {
			continue
		}
		if err := awaitFreeing(ctx, node); err != nil {
			return node.Explain(ctx, err)
		}
	}
	return nil
}

// awaitFreeing reads INFO again, until the server has freed the keys that were unlinked.
func awaitFreeing(ctx context.Context, node *server.Node) error {
	for range freeingPolls {
		reply, err := server.As[string](node.Ask(ctx, "INFO"))
		if err != nil {
			return err
		}
		node.Info = facts.ParseInfo(reply)
		if node.Info.Int("lazyfree_pending_objects") == 0 {
			return nil
		}
		if err := pace.Sleep(ctx, freeingPoll); err != nil {
			return err
		}
	}
	return nil
}
