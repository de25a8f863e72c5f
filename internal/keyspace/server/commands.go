package server

import (
	"context"
	"strings"

	"github.com/redis/go-redis/v9"
)

// Commands is a server's table of its commands, by name in lower case.
type Commands map[string]*redis.CommandInfo

// Commands asks the server for its table.
func (n *Node) Commands(ctx context.Context) (Commands, error) { return n.Reader.Command(ctx).Result() }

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
