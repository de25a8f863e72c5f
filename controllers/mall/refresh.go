package mall

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=patch

// volumeRefresh changes an annotation of a pod, which makes the kubelet update the pod's volumes now and not in a minute
// or so. The kubelet may not have seen the new ConfigMap or Secret yet, so a refresh is repeated, ever more slowly.
type volumeRefresh struct {
	// annotation holds the version that the pod was refreshed for, how many times, and when last.
	annotation string
	maxCount   uint
}

// history returns how often a pod was refreshed for a version, and when last.
func (r volumeRefresh) history(pod *corev1.Pod, version string) (count uint, last time.Time) {
	var milliseconds int64
	// Anything else in the annotation, such as an earlier version, leaves the count at 0.
	_, _ = fmt.Sscanf(pod.Annotations[r.annotation], version+" %d %d", &count, &milliseconds)
	return count, time.UnixMilli(milliseconds)
}

// refreshPod refreshes a pod if that is due. It returns the wait until the next refresh, or 0 if none is to come.
func (d *Deployer) refreshPod(ctx context.Context, r volumeRefresh, pod *corev1.Pod, version string) (time.Duration, error) {
	count, last := r.history(pod, version)
	if count >= r.maxCount {
		return 0, nil
	}
	if wait := time.Second<<count - d.Clock.Since(last); count > 0 && wait > 0 {
		return wait, nil
	}
	count++
	patch := client.MergeFrom(pod.DeepCopy())
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, r.annotation, fmt.Sprintf("%s %d %d", version, count, d.Clock.Now().UnixMilli()))
	err := explainAPIError("annotate", pod, client.IgnoreNotFound(d.Client.Patch(ctx, pod, patch, client.FieldOwner(Manager))))
	if count == r.maxCount {
		return 0, err
	}
	return time.Second << count, err
}

// Soonest returns the shortest of some waits, among which 0 stands for never.
func Soonest(waits ...time.Duration) time.Duration {
	waits = slices.DeleteFunc(slices.Clone(waits), func(wait time.Duration) bool { return wait == 0 })
	if len(waits) == 0 {
		return 0
	}
	return slices.Min(waits)
}
