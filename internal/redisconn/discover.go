package redisconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const awaitInterval = 500 * time.Millisecond

// Discover asks what the addresses are, which also proves that they answer and accept the credentials and the
// database. It needs no right but to connect, and waits for no longer than a few times the Timeout.
func Discover(ctx context.Context, s Settings) (Target, error) {
	if s.MasterName != "" {
		master, err := s.sentinelMaster(ctx)
		if err == nil {
			_, err = s.For(master).mode(ctx, master.Address)
		}
		if err == nil {
			err = s.For(master).checkAccess(ctx, master.Address, "standalone")
		}
		return Target{Settings: s}, err
	}
	cluster, err := firstAnswer(ctx, s.Addresses, s.isClusterNode)
	return Target{Settings: s, Cluster: cluster}, err
}

// Await calls Discover until it succeeds or ctx ends. It tells failed of each error that differs from the last.
func Await(ctx context.Context, s Settings, failed func(error)) (Target, error) {
	for last := ""; ; {
		target, err := Discover(ctx, s)
		if err == nil {
			return target, nil
		}
		if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			failed(err)
		}
		select {
		case <-ctx.Done():
			return Target{}, ctx.Err()
		case <-time.After(awaitInterval):
		}
	}
}

// Masters asks afresh for the masters, and returns them sorted by address. For a standalone server it
// returns that server, even if it is a replica. Reach each with For and Node.
func (t Target) Masters(ctx context.Context) ([]Master, error) {
	switch {
	case t.MasterName != "":
		master, err := t.sentinelMaster(ctx)
		if err != nil {
			return nil, err
		}
		return []Master{master}, nil
	case t.Cluster:
		return t.clusterMasters(ctx)
	default:
		return []Master{{Address: t.Addresses[0]}}, nil
	}
}

func (s Settings) isClusterNode(ctx context.Context, addr string) (bool, error) {
	mode, err := s.mode(ctx, addr)
	switch {
	case err != nil:
		return false, err
	case mode == "sentinel":
		return false, fmt.Errorf("%s is a Sentinel: name its master with %s", addr, s.named().masterName)
	case mode != "cluster" && len(s.Addresses) > 1:
		return false, fmt.Errorf("%s is a standalone server: give one address in %s, or several of one Cluster or Sentinel group", addr, s.named().address)
	}
	return mode == "cluster", s.checkAccess(ctx, addr, mode)
}

// checkAccess proves that a server which has let us in did so as the user, and for the database, that were meant.
func (s Settings) checkAccess(ctx context.Context, addr, mode string) error {
	if err := s.checkPasswordIsNeeded(ctx, addr); err != nil {
		return err
	}
	return s.selectDatabase(ctx, addr, mode)
}

// selectDatabase proves that the database can be used. Otherwise every later command would seem to be refused.
func (s Settings) selectDatabase(ctx context.Context, addr, mode string) error {
	if s.Database == 0 {
		return nil
	}
	client := s.Node(addr, noRetries)
	defer closeWhenDone(ctx, client)()
	err := client.Do(ctx, "SELECT", s.Database).Err()
	if err == nil {
		return nil
	}
	explained := s.explain(ctx, fmt.Sprintf("database %d of Redis at %s", s.Database, addr), addr, err)
	switch {
	case !isRefusedCommand(err):
		return explained
	case redis.IsPermissionError(err):
		return fmt.Errorf("%w. Add +select to the user's ACL", explained)
	case mode == "cluster":
		return fmt.Errorf("%w. A Cluster has only database 0, unless it is Valkey 9 or later and cluster-databases gives it more: correct the number in %s",
			explained, s.named().database)
	default:
		return fmt.Errorf("%w. Correct the number in %s", explained, s.named().database)
	}
}

// mode returns standalone, cluster or sentinel.
func (s Settings) mode(ctx context.Context, addr string) (string, error) {
	s.Database = 0 // A Cluster node or a Sentinel would refuse SELECT before saying what it is.
	client := s.Node(addr, noRetries)
	defer closeWhenDone(ctx, client)()
	// No ACL can deny HELLO, so only a proxy or a renamed command leads to further questions.
	hello := redis.NewMapStringInterfaceCmd(ctx, "HELLO")
	err := client.Process(ctx, hello)
	if mode, ok := hello.Val()["mode"].(string); ok {
		return mode, nil
	}
	if err != nil && !isRefusedCommand(err) {
		return "", s.explainFirst(ctx, "Redis at "+addr, addr, err)
	}
	if err = client.Do(ctx, "CLUSTER", "SLOTS").Err(); err == nil {
		return "cluster", nil
	}
	if isRefusedCommand(err) {
		var info string
		if info, err = client.Info(ctx, "cluster").Result(); strings.Contains(info, "cluster_enabled:1") {
			return "cluster", nil
		}
	}
	if err == nil || isRefusedCommand(err) {
		return "standalone", nil
	}
	return "", s.Explain(ctx, addr, err)
}

func (s Settings) sentinelMaster(ctx context.Context) (Master, error) {
	s = s.forSentinels()
	return firstAnswer(ctx, s.Addresses, func(ctx context.Context, addr string) (Master, error) {
		client := s.Node(addr, noRetries)
		defer closeWhenDone(ctx, client)()
		named, err := client.Do(ctx, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", s.MasterName).StringSlice()
		switch {
		case errors.Is(err, redis.Nil) || err == nil && len(named) != 2:
			return Master{}, fmt.Errorf("the Sentinel at %s knows no master named %q: correct %s to a name that SENTINEL MASTERS lists", addr, s.MasterName, s.named().masterName)
		case redis.HasErrorPrefix(err, "unknown command"):
			return Master{}, fmt.Errorf("%s is not a Sentinel: give the Sentinels' addresses in %s, or leave out %s", addr, s.named().address, s.named().masterName)
		case err != nil:
			return Master{}, s.explainFirst(ctx, "the Sentinel at "+addr, addr, err)
		}
		master, err := s.announcedMaster("The Sentinel at "+addr, net.JoinHostPort(named[0], named[1]))
		if err != nil {
			return Master{}, fmt.Errorf("the Sentinel at %s: %w", addr, err)
		}
		if !master.mapped {
			master.unmapped = []string{master.announced}
		}
		master.runID = watchedRunID(ctx, client, s.MasterName, named[0], named[1])
		return master, nil
	})
}

// watchedRunID returns the run_id that a Sentinel last saw at a master's address, or "" if it will not say.
func watchedRunID(ctx context.Context, sentinel *redis.Client, masterName, host, port string) string {
	state := redis.NewMapStringStringCmd(ctx, "SENTINEL", "MASTER", masterName)
	err := sentinel.Process(ctx, state)
	// In a failover the address that it gives changes before this reply does.
	if err != nil || state.Val()["ip"] != host || state.Val()["port"] != port {
		return ""
	}
	return state.Val()["runid"]
}

// firstAnswer asks every address at once, so that dead ones cost no time, and fails only if all do.
func firstAnswer[T any](ctx context.Context, addrs []string, ask func(context.Context, string) (T, error)) (T, error) {
	var answer T
	if len(addrs) == 0 {
		return answer, errors.New("no Redis address is given")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var asking sync.WaitGroup
	var first sync.Once
	errs := make([]error, len(addrs))
	for i, addr := range addrs {
		asking.Go(func() {
			var got T
			got, errs[i] = ask(ctx, addr)
			if errs[i] == nil {
				first.Do(func() { answer = got })
				cancel()
			}
		})
	}
	asking.Wait()
	if slices.Contains(errs, nil) {
		return answer, nil
	}
	return answer, errors.Join(errs...)
}

func noRetries(options *redis.UniversalOptions) { options.MaxRetries = -1 }

// closeWhenDone closes client when ctx ends, which is the only way to interrupt a read, or when the
// function that it returns is called.
func closeWhenDone(ctx context.Context, client io.Closer) func() {
	stop := context.AfterFunc(ctx, func() { client.Close() })
	return func() {
		stop()
		client.Close()
	}
}
