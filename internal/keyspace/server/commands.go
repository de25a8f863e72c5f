package server

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Commands is a server's table of its commands, by name in lower case.
type Commands map[string]*redis.CommandInfo

const commandsInReply = 20

// Commands asks the server for its table. Since Redis 7 the whole of it counts for megabytes against the memory
// that guards share, and every master of a Cluster is asked at once, so it is read a few commands at a time.
func (n *Node) Commands(ctx context.Context) (Commands, error) {
	listed, err := n.Reader.Do(ctx, "COMMAND", "LIST").Slice()
	if Fatal(err) {
		return nil, err
	}
	names := slices.DeleteFunc(listed, func(item any) bool {
		name, isName := item.(string)
		return !isName || strings.Contains(name, "|") // A subcommand comes with its command.
	})
	if len(names) == 0 {
		return n.Reader.Command(ctx).Result()
	}
	commands := Commands{}
	for some := range slices.Chunk(names, commandsInReply) {
		reply := redis.NewCommandsInfoCmd(ctx, append([]any{"COMMAND", "INFO"}, some...)...)
		if err := n.Reader.Process(ctx, reply); err != nil {
			return nil, err
		}
		maps.Copy(commands, reply.Val())
	}
	return commands, nil
}

// Keys returns the arguments of a command that are key names. The others can be values, so an argument
// is never taken for a key unless the table says that it is one.
func (c Commands) Keys(args []string) []string {
	if len(args) == 0 {
		return nil
	}
	command := c[strings.ToLower(args[0])]
	if command == nil || command.FirstKeyPos <= 0 || command.StepCount <= 0 {
		return nil
	}
	last := int(command.LastKeyPos)
	if last < 0 {
		last += len(args)
	}
	var keys []string
	for i := int(command.FirstKeyPos); i <= min(last, len(args)-1); i += int(command.StepCount) {
		keys = append(keys, args[i])
	}
	return keys
}
