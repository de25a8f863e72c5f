package source

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// slowEntries is how many of the newest entries are read. It is the default length of the log.
const slowEntries = 128

// readSlowLog returns the commands that took at least limit, since a given time.
func readSlowLog(ctx context.Context, node *server.Node, limit time.Duration, since time.Time) (facts.SlowLog, error) {
	reply, err := server.As[[]any](node.Try(ctx, "SLOWLOG", "GET", slowEntries))
	if server.Refused(err) {
		return facts.SlowLog{Err: server.Refusal("SLOWLOG GET", err)}, nil
	} else if err != nil {
		return facts.SlowLog{}, err
	}
	entries, unreadable := readEntries(reply[:min(len(reply), slowEntries)])
	// The log's times are in whole seconds.
	entries = slices.DeleteFunc(entries, func(entry slowEntry) bool {
		return entry.Duration < limit || entry.Time.Before(since.Truncate(time.Second))
	})
	log := facts.SlowLog{Err: unreadable}
	if len(entries) == 0 {
		return log, nil
	}
	commands, err := node.Commands(ctx)
	if server.Fatal(err) {
		return facts.SlowLog{}, err
	}
	for _, entry := range entries {
		slow := facts.SlowCommand{Time: entry.Time, Duration: entry.Duration, Command: keyname.Printable(strings.ToUpper(entry.Args[0]))}
		if keys := commands.Keys(entry.Args); len(keys) > 0 {
			slow.Key = withoutCutEnd(keys[0])
		}
		log.Entries = append(log.Entries, slow)
	}
	return log, nil
}

// slowEntry is one run of a command. Args starts with its name.
type slowEntry struct {
	Time     time.Time
	Duration time.Duration
	Args     []string
}

// readEntries returns the entries that can be read, and an error if there are others.
func readEntries(reply []any) (entries []slowEntry, unreadable error) {
	for _, item := range reply {
		if entry, readable := readEntry(item); readable {
			entries = append(entries, entry)
		} else {
			unreadable = server.Refusal("SLOWLOG GET", server.ErrUnknownForm)
		}
	}
	return entries, unreadable
}

// readEntry reads an id, a time and a duration, and takes the first list after them for the arguments. Redis
// Enterprise puts a note on the command's complexity before that.
func readEntry(item any) (slowEntry, bool) {
	fields, _ := item.([]any)
	if len(fields) < 4 {
		return slowEntry{}, false
	}
	seconds, isTime := fields[1].(int64)
	micros, isDuration := fields[2].(int64)
	for _, field := range fields[3:] {
		if args, areArgs := server.Strings(field); areArgs && len(args) > 0 {
			took := time.Duration(min(max(micros, 0), math.MaxInt64/1000)) * time.Microsecond
			return slowEntry{time.Unix(seconds, 0), took, args}, isTime && isDuration
		}
	}
	return slowEntry{}, false
}

// withoutCutEnd shortens an argument that the log cut at 128 bytes. Masking would miss a token that the
// cut left too short, so it is cut again at a separator.
func withoutCutEnd(arg string) string {
	const logged = 128
	if len(arg) <= logged {
		return arg
	}
	return arg[:strings.LastIndexAny(arg[:logged], ":.| {")+1] + "..."
}
