package traffic

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// A MONITOR sample ends with its window, or when it reaches one of these.
const (
	maxRequests = 100_000
	maxBytes    = 32 << 20
	// Only this much of each line is parsed. Keys come before values.
	maxLine = 16 << 10
	// A sample that filled up sooner is not stretched from a moment's burst to a second's rate.
	shortestSample = 100 * time.Millisecond
	// A proxy closes the connection if the server is quiet. One that lasted this long is replaced.
	shortestConnection = 500 * time.Millisecond
)

// requestCounts is what MONITOR has shown so far.
type requestCounts struct {
	// counts holds the requests to each key.
	counts          map[string]int64
	requests, bytes int
	lasted          time.Duration
}

// monitor counts requests on a connection of its own, since go-redis would buffer each whole value.
func monitor(ctx context.Context, node *server.Node, policy v1alpha1.HotKeys) (facts.Traffic, error) {
	commands, err := node.Commands(ctx)
	if err != nil {
		return facts.Traffic{}, failed("COMMAND", err)
	}
	seen := requestCounts{counts: map[string]int64{}}
	for again := true; again; {
		if again, err = seen.listen(ctx, node, commands, policy.Window.Std()); err != nil {
			return facts.Traffic{}, err
		}
	}
	sample := facts.Traffic{Source: v1alpha1.HotKeySourceMonitor}
	if seen.lasted < shortestSample {
		sample.Err = errors.New("the MONITOR sample was full within a tenth of a second, which says too little: choose another hotKeys.source")
	}
	seconds, limit := max(seen.lasted, shortestSample).Seconds(), int64(policy.MaxRequestsPerSecond)
	for name, count := range seen.counts {
		if rate := int64(float64(count) / seconds); rate > limit {
			sample.Hot = append(sample.Hot, facts.HotKey{Name: name, Excess: rate * 100 / limit, Message: fmt.Sprintf("%d requests a second (counted by MONITOR), limit %d", rate, limit)})
		}
	}
	return sample, nil
}

// listen counts on one connection for what is left of the window. If that is closed early, another must go on: a key
// can be hot in the part that would be missed.
func (t *requestCounts) listen(ctx context.Context, node *server.Node, commands server.Commands, window time.Duration) (again bool, err error) {
	conn, err := node.Dial(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	lines := bufio.NewReaderSize(conn, maxLine)
	redisconn.CountCommands(ctx, 1)
	if err := startMonitor(conn, lines, node.Settings); errors.As(err, new(unusable)) {
		return false, err
	} else if err != nil {
		return false, failed("MONITOR", node.AsRefusal(ctx, err))
	}
	began := time.Now()
	if err := conn.SetDeadline(began.Add(window - t.lasted)); err != nil {
		return false, err
	}
	err = t.count(lines, commands, node.Settings.Database)
	lasted := time.Since(began)
	t.lasted += lasted
	switch {
	case err == nil || errors.Is(err, os.ErrDeadlineExceeded):
		return false, nil
	case redisconn.Closed(err) && lasted >= shortestConnection:
		return t.lasted < window, nil
	}
	return false, failed("MONITOR", node.AsRefusal(ctx, err))
}

func startMonitor(conn net.Conn, replies *bufio.Reader, settings redisconn.Settings) error {
	if err := conn.SetDeadline(time.Now().Add(cmp.Or(settings.Timeout, redisconn.DefaultTimeout))); err != nil {
		return err
	}
	if _, err := io.WriteString(conn, "*1\r\n$7\r\nMONITOR\r\n"); err != nil {
		return err
	}
	reply, err := replies.ReadSlice('\n')
	switch {
	case err != nil || reply[0] == '+':
		return err
	case reply[0] == '-':
		return unusable{server.Refusal("MONITOR", errors.New(strings.TrimSpace(string(reply[1:]))))}
	}
	return server.ErrUnknownForm
}

// count adds the requests to each key of a database, until the sample is full or reading fails.
func (t *requestCounts) count(lines *bufio.Reader, commands server.Commands, database int) error {
	for midLine := false; t.requests < maxRequests && t.bytes < maxBytes; {
		line, err := lines.ReadSlice('\n')
		cut := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !cut {
			return err
		}
		t.bytes += len(line)
		if !midLine {
			t.requests++
			db, args := parseRequest(line)
			if len(args) == 0 {
				return server.ErrUnknownForm
			}
			if db == database {
				for i, name := range commands.Keys(args) {
					t.counts[name]++
					t.requests += min(i, 1)
				}
			}
		}
		midLine = cut
	}
	return nil
}

// parseRequest reads a line such as `+1700000000.1 [0 127.0.0.1:5000] "GET" "a"`. If the line was cut it
// returns the whole arguments. A line of another form has none.
func parseRequest(line []byte) (database int, args []string) {
	_, line, _ = bytes.Cut(line, []byte(" ["))
	client, line, found := bytes.Cut(line, []byte(`] "`))
	number, _, _ := bytes.Cut(client, []byte(" "))
	database, err := strconv.Atoi(string(number))
	if !found || err != nil {
		return 0, nil
	}
	for rest := `"` + string(line); ; {
		// Redis's escapes are a subset of Go's.
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			return database, args
		}
		arg, _ := strconv.Unquote(quoted)
		args, rest = append(args, arg), strings.TrimPrefix(rest[len(quoted):], " ")
	}
}
