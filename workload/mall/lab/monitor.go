package lab

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/workload/internal/replication"
	"cacheguard.dev/cacheguard/workload/mall/web"
)

// countGets returns how often Redis was sent GET for each key under prefix while work ran. It uses MONITOR,
// because a server has only one HOTKEYS run, which is the operator's. Other keys are not looked at.
func countGets(ctx context.Context, client redis.UniversalClient, prefix string, work func() error) (map[string]int, error) {
	masters, err := replication.Masters(ctx, client)
	if err != nil {
		return nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	perMaster := make([]map[string]int, len(masters))
	for i, master := range masters {
		conn, lines, err := monitor(ctx, master.Options())
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		group.Go(func() (err error) {
			perMaster[i], err = countLines(lines, prefix)
			return err
		})
	}
	group.Go(func() error {
		err := work()
		for _, master := range masters {
			err = errors.Join(err, master.Echo(ctx, prefix+"end").Err())
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	counts := map[string]int{}
	for _, own := range perMaster {
		maps.Copy(counts, own) // Each key has one master.
	}
	return counts, nil
}

// monitor returns once the server is reporting its commands, on a connection that ends with ctx. go-redis's
// own Monitor does not say when that is, and leaves its connection in the pool.
func monitor(ctx context.Context, options *redis.Options) (net.Conn, *bufio.Reader, error) {
	conn, err := options.Dialer(ctx, "tcp", options.Addr)
	if err != nil {
		return nil, nil, err
	}
	context.AfterFunc(ctx, func() { conn.Close() })
	lines := bufio.NewReader(conn)
	send := func(request string) error {
		if _, err := conn.Write([]byte(request)); err != nil {
			return err
		}
		reply, err := lines.ReadString('\n')
		if err == nil && reply[0] != '+' {
			return web.Refuse(http.StatusBadGateway, "this scenario needs MONITOR, which Redis refused: %s", strings.TrimSpace(reply[1:]))
		}
		return err
	}
	user, password := options.Username, options.Password
	if options.CredentialsProvider != nil {
		user, password = options.CredentialsProvider()
	}
	if user != "" || password != "" {
		user = cmp.Or(user, "default")
		err = send(fmt.Sprintf("*3\r\n$4\r\nAUTH\r\n$%d\r\n%s\r\n$%d\r\n%s\r\n", len(user), user, len(password), password))
	}
	if err == nil {
		err = send("MONITOR\r\n")
	}
	return conn, lines, err
}

// countLines reads lines such as `+1700000000.1 [0 127.0.0.1:5000] "get" "a"`, up to the ECHO that ends the run.
func countLines(lines *bufio.Reader, prefix string) (map[string]int, error) {
	ours := regexp.MustCompile(`(?i)\] "(get|echo)" "(` + regexp.QuoteMeta(prefix) + `\w+)"\r\n`)
	counts := map[string]int{}
	for {
		line, err := lines.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}
		if match := ours.FindSubmatch(line); match != nil {
			if strings.EqualFold(string(match[1]), "echo") {
				return counts, nil
			}
			counts[string(match[2])]++
		}
	}
}
