package status

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// +kubebuilder:rbac:groups=cacheguard.dev,resources=cacheguards,verbs=get
// +kubebuilder:rbac:groups=cacheguard.dev,resources=cacheguards/status,verbs=update
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// MaxBytes bounds a status, as JSON. Every watcher of guards holds all of them in memory.
const MaxBytes = 60 << 10

// ErrGone means that the guard was deleted, though another may have its name by now.
var ErrGone = errors.New("the guard was deleted")

var conflictBackoff = wait.Backoff{Steps: 8, Duration: 10 * time.Millisecond, Factor: 2, Jitter: 0.5}

// Writer writes the status of guards.
type Writer struct {
	Client client.Client
	// Live reads from the API server, past the cache.
	Live   client.Reader
	Events events.EventRecorder
}

// Write stores changed, a copy of original with an edited status, if they differ. It fails with a conflict
// if the guard has changed since original was read.
func (w Writer) Write(ctx context.Context, original, changed *v1alpha1.CacheGuard) error {
	summarize(changed)
	if equality.Semantic.DeepEqual(original.Status, changed.Status) {
		return nil
	}
	trimToFit(&changed.Status)
	if err := w.Client.Status().Update(ctx, changed); err != nil {
		return err
	}
	w.emitReadyEvent(original, changed)
	return nil
}

// emitReadyEvent emits an event when Ready becomes true, or false for a new reason other than a normal rollout.
func (w Writer) emitReadyEvent(original, changed *v1alpha1.CacheGuard) {
	was := meta.FindStatusCondition(original.Status.Conditions, v1alpha1.ConditionReady)
	is := meta.FindStatusCondition(changed.Status.Conditions, v1alpha1.ConditionReady)
	if was != nil && was.Reason == is.Reason {
		return
	}
	switch is.Reason {
	case v1alpha1.ReasonConnecting, v1alpha1.ReasonRollingOut, v1alpha1.ReasonPolicyPending:
	case v1alpha1.ReasonReady:
		w.Events.Eventf(changed, nil, corev1.EventTypeNormal, is.Reason, "Reconcile", "%s", is.Message)
	default:
		w.Events.Eventf(changed, nil, corev1.EventTypeWarning, is.Reason, "Reconcile", "%s", is.Message)
	}
}

// Read returns a guard as the API server has it now, or ErrGone.
func (w Writer) Read(ctx context.Context, key client.ObjectKey, uid types.UID) (*v1alpha1.CacheGuard, error) {
	live := &v1alpha1.CacheGuard{}
	err := w.Live.Get(ctx, key, live)
	if apierrors.IsNotFound(err) || err == nil && (live.UID != uid || live.DeletionTimestamp != nil) {
		return nil, ErrGone
	}
	return live, err
}

// Edit applies edit to the guard as it is now, and again if another writer came between. It returns the result.
func (w Writer) Edit(ctx context.Context, key client.ObjectKey, uid types.UID, edit func(*v1alpha1.CacheGuard)) (*v1alpha1.CacheGuard, error) {
	var changed *v1alpha1.CacheGuard
	err := retry.RetryOnConflict(conflictBackoff, func() error {
		original, err := w.Read(ctx, key, uid)
		if err != nil {
			return err
		}
		changed = original.DeepCopy()
		edit(changed)
		return w.Write(ctx, original, changed)
	})
	return changed, err
}

// trimToFit drops the oldest unlinks if the status is too big, which takes key names full of escapes. The report
// arrives bounded, and every other field is small.
func trimToFit(status *v1alpha1.CacheGuardStatus) {
	for len(status.RecentUnlinks) > 0 {
		encoded, _ := json.Marshal(status) // A status holds nothing that can fail to encode.
		if len(encoded) <= MaxBytes {
			return
		}
		status.RecentUnlinks = status.RecentUnlinks[:len(status.RecentUnlinks)*9/10]
	}
}
