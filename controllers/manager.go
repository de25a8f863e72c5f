package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/mall"
	"cacheguard.dev/cacheguard/controllers/metrics"
	"cacheguard.dev/cacheguard/controllers/scans"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

// DefaultMemoryLimit is the MemoryLimit of Options that give none, and the chart's limit.
const DefaultMemoryLimit = 512 << 20

// Options configures the operator.
type Options struct {
	// Namespaces are the only ones watched. None means all.
	Namespaces []string
	// MallImage is for guards that name none. If it is empty, the image of the container "manager" in Pod is used.
	MallImage string
	// Pod is the operator's own, if it runs in one.
	Pod client.ObjectKey
	// Lease is the one that the leader holds. With no namespace, there is no election.
	Lease client.ObjectKey
	// MemoryLimit is the bytes that the process may use, of which the guards' connections and replies get a part.
	MemoryLimit int64
	// Logger gets the operator's log.
	Logger logr.Logger
	// ProbeAddress is where /healthz and /readyz are served. Empty: nowhere.
	ProbeAddress string
	// ProfileAddress is where /debug/pprof is served. Empty: nowhere.
	ProfileAddress string
	// Metrics says where and how metrics are served.
	Metrics server.Options
}

// NewManager returns the operator, ready to start.
func NewManager(ctx context.Context, config *rest.Config, options Options) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme, policyv1.AddToScheme, coordinationv1.AddToScheme)
	cacheOptions, err := cacheOptions(options.Namespaces)
	if err := errors.Join(err, kinds.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	mgr, err := manager.New(config, manager.Options{
		Scheme: scheme, Logger: withoutTerminatingErrors(options.Logger), Cache: cacheOptions, Metrics: options.Metrics,
		HealthProbeBindAddress: options.ProbeAddress, PprofBindAddress: options.ProfileAddress,
		LeaderElection: options.Lease.Namespace != "", LeaderElectionNamespace: options.Lease.Namespace, LeaderElectionID: options.Lease.Name,
		LeaderElectionReleaseOnCancel: true,
	})
	if err != nil {
		return nil, fmt.Errorf("connecting to Kubernetes: %w", err)
	}
	image, err := mallImage(ctx, mgr.GetAPIReader(), options)
	if err != nil {
		return nil, err
	}
	writer := status.Writer{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Events: mgr.GetEventRecorder(mall.Manager)}
	wallClock := clock.RealClock{}
	meters := metrics.New(mgr.GetClient(), wallClock)
	r := &reconciler{
		cache: mgr.GetClient(), status: writer, clock: wallClock,
		scans: scans.NewRunner(scans.Options{
			Status: writer, Metrics: meters, Memory: redisconn.NewMemory(cmp.Or(options.MemoryLimit, DefaultMemoryLimit)),
			Lease: options.Lease, Logger: options.Logger, Clock: wallClock,
		}),
		malls: &mall.Deployer{Client: mgr.GetClient(), Live: mgr.GetAPIReader(), Image: image, Clock: wallClock},
	}
	if err := r.watch(ctx, mgr); err != nil {
		return nil, fmt.Errorf("watching guards, whose CRD must be installed first: %w", err)
	}
	return mgr, errors.Join(mgr.Add(r.scans), mgr.Add(meters), mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", synced(mgr)))
}

// synced keeps an operator that cannot list guards from looking ready.
func synced(mgr manager.Manager) healthz.Checker {
	return func(request *http.Request) error {
		if !mgr.GetCache().WaitForCacheSync(request.Context()) {
			return errors.New("the cache is not filled yet")
		}
		return nil
	}
}

func mallImage(ctx context.Context, live client.Reader, options Options) (string, error) {
	if options.MallImage != "" || options.Pod.Name == "" {
		return options.MallImage, nil
	}
	var pod corev1.Pod
	if err := live.Get(ctx, options.Pod, &pod); err != nil {
		return "", fmt.Errorf("reading the operator's own pod for its image, as --mall-image is not given: %w", err)
	}
	for _, container := range pod.Spec.Containers {
		if container.Name == "manager" {
			return container.Image, nil
		}
	}
	return "", fmt.Errorf(`pod %s has no container "manager" whose image the mall could use: give --mall-image`, options.Pod)
}
