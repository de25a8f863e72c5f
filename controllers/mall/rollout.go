package mall

import (
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch

// checkReplicas returns nil if the Deployment is rolled out and its pods run the current policy.
func (d *Deployer) checkReplicas(ctx context.Context, guard *v1alpha1.CacheGuard, deployment *appsv1.Deployment) error {
	pods, err := d.livePods(ctx, guard)
	if err != nil {
		return err
	}
	// A rollout that is slow or stuck must not keep a new policy from the pods that serve meanwhile.
	policyErr := d.checkPolicy(ctx, guard, pods)
	if err := checkRollout(guard, deployment, pods); err != nil {
		return err
	}
	if policyErr == nil {
		guard.Status.Mall.PolicyHash = guard.Spec.WorkloadHash()
	}
	return policyErr
}

// livePods returns the mall's pods that run or are yet to, in order of name.
func (d *Deployer) livePods(ctx context.Context, guard *v1alpha1.CacheGuard) ([]corev1.Pod, error) {
	var list corev1.PodList
	if err := d.Client.List(ctx, &list, client.InNamespace(guard.Namespace), client.MatchingLabels(selector(guard.Name))); err != nil {
		return nil, fmt.Errorf("listing the mall's pods: %w", err)
	}
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
	})
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	return pods, nil
}

func checkRollout(guard *v1alpha1.CacheGuard, deployment *appsv1.Deployment, pods []corev1.Pod) error {
	want, have := *deployment.Spec.Replicas, deployment.Status
	if have.ObservedGeneration < deployment.Generation {
		return rollingOut(guard, "The Deployment has changed")
	}
	if have.UpdatedReplicas == want && have.Replicas == want && have.AvailableReplicas == want && len(pods) >= int(want) {
		return nil
	}
	state := fmt.Sprintf("Of %d replicas, %d are up to date and %d available", want, have.UpdatedReplicas, have.AvailableReplicas)
	if cause := whyNotRunning(deployment, pods); cause != "" {
		state += " (" + cause + ")"
	}
	if slices.ContainsFunc(have.Conditions, func(c appsv1.DeploymentCondition) bool {
		return c.Type == appsv1.DeploymentProgressing && c.Reason == "ProgressDeadlineExceeded"
	}) {
		return status.Problemf(v1alpha1.ReasonRolloutStalled, "%s, and the rollout has stopped: see %s", state, describePods(guard))
	}
	return rollingOut(guard, state)
}

func rollingOut(guard *v1alpha1.CacheGuard, state string) error {
	return status.Problemf(v1alpha1.ReasonRollingOut, "%s: wait, or see %s", state, describePods(guard))
}

func describePods(guard *v1alpha1.CacheGuard) string {
	return fmt.Sprintf("kubectl describe pods -n %s -l %s=%s", guard.Namespace, InstanceLabel, Name(guard.Name))
}

// whyNotRunning returns the first thing that Kubernetes says is keeping a replica from running, if any.
func whyNotRunning(deployment *appsv1.Deployment, pods []corev1.Pod) string {
	for _, condition := range deployment.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue {
			return fmt.Sprintf("%.500s", condition.Message)
		}
	}
	for _, pod := range pods {
		for _, condition := range pod.Status.Conditions {
			if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
				return fmt.Sprintf("pod %s has no node: %.400s", pod.Name, condition.Message)
			}
		}
		for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if waiting := container.State.Waiting; waiting != nil {
				return fmt.Sprintf("container %s of pod %s: %s", container.Name, pod.Name, waiting.Reason)
			}
		}
	}
	return ""
}
