// Command mall runs the shop.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA files.

	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/version"
)

const (
	databaseEnv = "MALL_DATABASE_URL"
	tokenEnv    = "MALL_ADMIN_TOKEN"
	heapFloor   = 32 << 20
)

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	if err := run(parseFlags()); err != nil {
		fmt.Fprintln(os.Stderr, "mall:", err)
		os.Exit(1)
	}
}

func run(f *flags) error {
	if f.version {
		fmt.Println(version.Version)
		return nil
	}
	if err := f.check(); err != nil {
		return err
	}
	settings, err := f.redis.Settings()
	if err != nil {
		return err
	}
	if f.usernameFile != "" {
		settings.FollowUsernameFile(f.usernameFile)
	}
	// With a small heap, Go collects garbage dozens of times a second under load. This is never touched, but
	// counts as heap: it lets that much more garbage gather, where a higher GOGC would multiply a full cache.
	defer runtime.KeepAlive(make([]byte, heapFloor))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	return withRedis(ctx, settings, func(ctx context.Context, target redisconn.Target) error { return serve(ctx, f, target) })
}

// withRedis runs serve even if Redis is down, as if on a standalone server. If that turns out to be a Cluster,
// which needs another kind of client, it ends serve and runs it again.
func withRedis(ctx context.Context, settings redisconn.Settings, serve func(context.Context, redisconn.Target) error) error {
	target, err := redisconn.Discover(ctx, settings)
	if err == nil {
		return serve(ctx, target)
	}
	standaloneCtx, stop := context.WithCancel(ctx)
	defer stop()
	cluster := make(chan redisconn.Target, 1)
	go func() {
		found, _ := redisconn.Await(standaloneCtx, settings, func(err error) { slog.Warn("Serving without Redis", "error", err) })
		if found.Cluster {
			cluster <- found
			stop()
		}
	}()
	err = serve(standaloneCtx, redisconn.Target{Settings: settings})
	if ctx.Err() != nil || len(cluster) == 0 {
		return err
	}
	slog.Info("Redis is a Cluster: starting again")
	return serve(ctx, <-cluster)
}
