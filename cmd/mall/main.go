// Command mall runs the shop.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA files.

	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/version"
	"cacheguard.dev/cacheguard/workload/mall"
)

const (
	databaseEnv = "MALL_DATABASE_URL"
	tokenEnv    = "MALL_ADMIN_TOKEN"
	heapFloor   = 32 << 20
)

type flags struct {
	redis                                 redisconn.Flags
	policy, database, listen, adminListen string
	payWithin                             time.Duration
	demo, profile, version                bool
}

func parseFlags() *flags {
	f := &flags{}
	f.redis.Register(flag.CommandLine)
	flag.StringVar(&f.policy, "policy", "", "a CacheGuard manifest, whose changes are followed; without this `file`, the defaults and no rate limit")
	flag.StringVar(&f.database, "database", "", "a postgres:// URL or a SQLite `file` (default $"+databaseEnv+", else mall.db)")
	flag.StringVar(&f.listen, "listen", "127.0.0.1:8080", "the `address` of the shop")
	flag.StringVar(&f.adminListen, "admin-listen", "", "the `address` of /healthz, /readyz, /metrics and /policy (default none)")
	flag.DurationVar(&f.payWithin, "pay-within", mall.DefaultPayWithin, "how long an order may stay unpaid")
	flag.BoolVar(&f.demo, "demo", false, "open the lab and the admin routes to everybody, seed three products and slow product queries; otherwise admin routes need the bearer token $"+tokenEnv)
	flag.BoolVar(&f.profile, "profile", false, "serve Go's profiles under /debug/pprof/ on the admin port, to anybody who can reach it")
	flag.BoolVar(&f.version, "version", false, "print the version")
	flag.Parse()
	f.database = cmp.Or(f.database, os.Getenv(databaseEnv), "mall.db")
	return f
}

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(parseFlags()); err != nil {
		fmt.Fprintln(os.Stderr, "mall:", err)
		os.Exit(1)
	}
}

func run(f *flags) error {
	switch {
	case f.version:
		fmt.Println(version.Version)
		return nil
	case flag.NArg() > 0:
		return errors.New("it takes flags only, and no arguments: see mall --help")
	case f.profile && f.adminListen == "":
		return errors.New("--profile serves on the admin port: set --admin-listen")
	case f.payWithin < time.Second:
		return fmt.Errorf("--pay-within is %s: give at least 1s", f.payWithin)
	}
	settings, err := f.redis.Settings()
	if err != nil {
		return err
	}
	// With a small heap, Go collects garbage dozens of times a second under load. This is never touched, but
	// counts as heap: it lets that much more garbage gather, where a higher GOGC would multiply a full cache.
	defer runtime.KeepAlive(make([]byte, heapFloor))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	return onRedis(ctx, settings, func(ctx context.Context, target redisconn.Target) error { return serve(ctx, f, target) })
}

// onRedis runs serve even if Redis is down, as if on a standalone server. If that turns out to be a Cluster,
// which needs another kind of client, it ends serve and runs it again.
func onRedis(ctx context.Context, settings redisconn.Settings, serve func(context.Context, redisconn.Target) error) error {
	target, err := redisconn.Discover(ctx, settings)
	if err == nil {
		return serve(ctx, target)
	}
	guessing, stop := context.WithCancel(ctx)
	defer stop()
	cluster := make(chan redisconn.Target, 1)
	go func() {
		found, _ := redisconn.Await(guessing, settings, func(err error) { slog.Warn("Serving without Redis", "error", err) })
		if found.Cluster {
			cluster <- found
			stop()
		}
	}()
	if err = serve(guessing, redisconn.Target{Settings: settings}); ctx.Err() != nil || len(cluster) == 0 {
		return err
	}
	slog.Info("Redis is a Cluster: starting again")
	return serve(ctx, <-cluster)
}
