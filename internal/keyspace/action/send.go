package action

import (
	"cmp"
	"context"
	_ "embed"
	"sync"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// protectSource comes before each action's own script.
//
//go:embed protect.lua
var protectSource string

// Status says what became of one change: what its script replied, or why it gave no reply.
type Status string

// The statuses that all actions have in common.
const (
	Made Status = "done"
	// Changed means that the key vanished or no longer needed the change.
	Changed Status = "changed"
	// Consumed means that a stream has gained a consumer group.
	Consumed Status = "consumed"
	// Refused means that the server refused, and nothing changed.
	Refused Status = "refused"
	// Unconfirmed means that the change was sent and no answer came.
	Unconfirmed Status = "unconfirmed"
	// NotSent means that the scan was stopped first.
	NotSent Status = "not sent"
)

// Reply is a Status, with its cause if it is Refused or Unconfirmed.
type Reply struct {
	Status Status
	Err    error
}

// MayHaveChanged reports whether the key was changed, or may have been.
func (r Reply) MayHaveChanged() bool { return r.Status == Made || r.Status == Unconfirmed }

// Send makes changes in one pipeline, and returns a reply for each. The gate is asked last of all. An error ends the scan.
func Send(ctx context.Context, node *server.Node, changes []Change, gate func() error) ([]Reply, error) {
	commands := commandsOf(ctx, changes)
	sent, err := node.Write(ctx, gate, commands)
	explained := sync.OnceValue(func() error { return node.Explain(context.WithoutCancel(ctx), err) })
	replies := make([]Reply, len(changes))
	for i, command := range commands {
		switch text, failure := command.(*redis.Cmd).Text(); {
		case !sent:
			replies[i] = Reply{Status: NotSent}
		case failure == nil:
			replies[i] = Reply{Status: Status(text)}
		case i > 0 && redis.HasErrorPrefix(failure, "NOSCRIPT") && replies[0].Status == Refused:
			replies[i] = replies[0]
		case server.Refused(failure):
			replies[i] = Reply{Refused, server.Refusal("the script", failure)}
		default:
			replies[i] = Reply{Unconfirmed, cmp.Or(explained(), failure)}
		}
	}
	return replies, err
}

// commandsOf sends each script's text once, which loads it for the calls that follow.
func commandsOf(ctx context.Context, changes []Change) []redis.Cmder {
	commands := make([]redis.Cmder, len(changes))
	var hash string
	for i, change := range changes {
		call := []any{"EVALSHA", hash, 1 + len(change.OtherKeys), change.Key.Name}
		for _, name := range change.OtherKeys {
			call = append(call, name)
		}
		if i == 0 || change.Script != changes[i-1].Script {
			script := protectSource + change.Script
			call[0], call[1], hash = "EVAL", script, redis.NewScript(script).Hash()
		}
		commands[i] = redis.NewCmd(ctx, append(call, change.Args...)...)
	}
	return commands
}
