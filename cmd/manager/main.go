// Command manager is the CacheGuard operator.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"unicode"

	"github.com/go-logr/logr"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no CA files.
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"

	"cacheguard.dev/cacheguard/controllers"
	"cacheguard.dev/cacheguard/internal/version"
)

const (
	minMemory = 64 << 20
	// heapPercent of the memory limit is Go's own limit. The rest is for the program's code, and for the
	// collector to catch up.
	heapPercent = 70
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "manager:", err)
		os.Exit(1)
	}
}

func run() error {
	options := controllers.Options{Pod: client.ObjectKey{Namespace: os.Getenv("POD_NAMESPACE"), Name: os.Getenv("POD_NAME")}}
	var level slog.Level
	flag.StringVar(&options.Metrics.BindAddress, "metrics-bind-address", "0", "serve metrics at this `address`, such as :8443; 0 turns them off")
	flag.BoolVar(&options.Metrics.SecureServing, "metrics-secure", true, "serve metrics over HTTPS, to callers whom Kubernetes allows to get /metrics")
	flag.StringVar(&options.Metrics.CertDir, "metrics-cert-path", "", "the `directory` with tls.crt and tls.key for metrics (default: a self-signed certificate)")
	flag.StringVar(&options.ProbeAddress, "health-probe-bind-address", ":8081", "serve /healthz and /readyz at this `address`; 0 turns them off")
	flag.StringVar(&options.ProfileAddress, "pprof-bind-address", "0", "serve /debug/pprof, to anyone, at this `address`, such as 127.0.0.1:6060; 0 turns it off")
	flag.StringVar(&options.MallImage, "mall-image", "", "the `image` for malls that name none (default: that of the operator's own pod)")
	flag.Int64Var(&options.MemoryLimit, "memory-limit", controllers.DefaultMemoryLimit, "stay within this many `bytes` of memory: the container's limit")
	flag.TextVar(&level, "log-level", level, "log from this `level` up: debug, info, warn or error")
	elect := flag.Bool("leader-elect", false, "work only while holding a Lease")
	flag.StringVar(&options.Lease.Name, "leader-election-id", "cacheguard.dev", "the `name` of that Lease")
	leaseNamespace := flag.String("leader-election-namespace", "", "the `namespace` of that Lease (default: $POD_NAMESPACE)")
	namespaces := flag.String("watch-namespaces", "", "watch only these `namespaces`, separated by commas (default: all)")
	printVersion := flag.Bool("version", false, "print the version")
	flag.Parse()

	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: see -help", flag.Arg(0))
	case *printVersion:
		fmt.Println(version.Version)
		return nil
	case options.MemoryLimit < minMemory:
		return fmt.Errorf("--memory-limit is in bytes, and must be at least %d (64Mi)", minMemory)
	case *elect:
		options.Lease.Namespace = cmp.Or(*leaseNamespace, options.Pod.Namespace)
		if options.Lease.Namespace == "" {
			return errors.New("--leader-elect needs --leader-election-namespace, or the variable POD_NAMESPACE")
		}
	}
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(options.MemoryLimit / 100 * heapPercent)
	}
	options.Namespaces = strings.FieldsFunc(*namespaces, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if options.Metrics.SecureServing {
		options.Metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}

	// client-go logs whole responses, Secrets among them, at levels far below debug.
	handler := slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: max(level, slog.LevelDebug)})
	options.Logger = logr.FromSlogHandler(handler)
	slog.SetDefault(slog.New(handler))
	ctrl.SetLogger(options.Logger)
	klog.SetLogger(options.Logger)

	config, err := ctrl.GetConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	ctx := ctrl.SetupSignalHandler()
	mgr, err := controllers.NewManager(ctx, config, options)
	if err != nil {
		return err
	}
	slog.Info("Starting CacheGuard", "version", version.Version)
	return mgr.Start(ctx)
}
