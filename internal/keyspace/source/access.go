package source

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// readAccess asks who can connect, and whether the default user can run the commands that stall or empty a server.
// It never tries a command to see whether it is allowed.
func readAccess(ctx context.Context, node *server.Node) (facts.Access, error) {
	access := facts.Access{NoPassword: needsNoPassword(ctx, node)}
	for _, call := range [][]any{{"KEYS", "*"}, {"FLUSHALL"}} {
		command := call[0].(string)
		switch enabled, err := isEnabled(ctx, node, command); {
		case server.Refused(err):
			access.Err = server.Refusal("COMMAND INFO", err)
			return access, nil
		case err != nil:
			return facts.Access{}, err
		case !enabled:
			continue
		}
		switch verdict, err := server.As[string](node.Try(ctx, append([]any{"ACL", "DRYRUN", "default"}, call...)...)); {
		case server.Fatal(err):
			return facts.Access{}, err
		case err != nil:
			access.Err = fmt.Errorf("%w, so who may run KEYS and FLUSHALL is not known", server.Refusal("ACL DRYRUN", err))
			access.Enabled = append(access.Enabled, command)
		case verdict == "OK":
			access.Allowed = append(access.Allowed, command)
		}
	}
	return access, nil
}

// isEnabled asks for a command's entry in the server's table, which is null if there is none.
func isEnabled(ctx context.Context, node *server.Node, command string) (bool, error) {
	entries, err := server.As[[]any](node.Try(ctx, "COMMAND", "INFO", command))
	if err == nil && len(entries) != 1 {
		err = server.ErrUnknownForm
	}
	return err == nil && entries[0] != nil, err
}

func needsNoPassword(ctx context.Context, node *server.Node) bool {
	settings := node.Settings
	if settings.TLS != nil && len(settings.TLS.Certificates) > 0 {
		return false // The certificate may be what the server asks for.
	}
	if settings.Anonymous() {
		return true
	}
	anonymous := settings.WithoutLogin().Node(node.Address, func(options *redis.UniversalOptions) { options.MaxRetries = -1 })
	defer anonymous.Close()
	err := anonymous.Ping(ctx).Err()
	return err == nil || redis.HasErrorPrefix(err, "MISCONF") // A server that cannot save refuses PING.
}
