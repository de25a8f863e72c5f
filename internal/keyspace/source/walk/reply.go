package walk

import (
	"strconv"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// firstCursor starts a walk, and ends it. Other cursors are passed back as they came: those of a proxy over several
// servers need not be numbers of 64 bits.
const firstCursor = "0"

// readPage reads a reply to SCAN or HSCAN.
func readPage(command redis.Cmder) (names []string, next string, err error) {
	if typed, isTyped := command.(*redis.ScanCmd); isTyped {
		names, cursor, err := typed.Result()
		return names, strconv.FormatUint(cursor, 10), err
	}
	reply, err := server.As[[]any](command.(*redis.Cmd).Result())
	if err != nil {
		return nil, "", err
	}
	if len(reply) != 2 {
		return nil, "", server.ErrUnknownForm
	}
	switch cursor := reply[0].(type) {
	case string:
		next = cursor
	case int64:
		next = strconv.FormatInt(cursor, 10)
	}
	names, areNames := server.Strings(reply[1])
	if !areNames || next == "" {
		return nil, "", server.ErrUnknownForm
	}
	return names, next, nil
}

// cursorNumber returns a cursor's value, or a hash of one that Redis would not write so.
func cursorNumber(cursor string) uint64 {
	if number, err := strconv.ParseUint(cursor, 10, 64); err == nil && cursor[0] != '0' {
		return number
	}
	return uint64(facts.HashName(cursor))
}
