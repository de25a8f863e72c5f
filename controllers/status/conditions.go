// Package status holds the rules of a guard's status: how conditions are set and summed up in Ready, how big
// it may grow, and how the reconciler and the scan runner write it without undoing each other.
package status

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

// maxMessage bounds a condition's message, and is the API server's limit on an event's note.
const maxMessage = 1024

// stalledReasons lists the reasons that waiting does not cure. A missing Secret is not among them, because it is
// often applied or synced a moment after the guard.
var stalledReasons = []string{
	v1alpha1.ReasonAuthenticationFailed, v1alpha1.ReasonTLSFailed, v1alpha1.ReasonSecretInvalid, v1alpha1.ReasonRolloutStalled,
	v1alpha1.ReasonPolicyRefused, v1alpha1.ReasonNameTaken, v1alpha1.ReasonDuplicateMall,
	v1alpha1.ReasonImageUnknown, v1alpha1.ReasonApplyRefused,
}

// Problem is an error that makes a condition false. Its message says what to do next.
type Problem struct {
	Reason, Message string
}

// Problemf returns a Problem with a formatted message.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// Set records a condition for the guard's present generation.
func Set(guard *v1alpha1.CacheGuard, kind string, state metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&guard.Status.Conditions, metav1.Condition{
		Type: kind, Status: state, Reason: reason, Message: Shorten(message), ObservedGeneration: guard.Generation,
	})
}

// Fail makes a condition false.
func Fail(guard *v1alpha1.CacheGuard, kind string, problem *Problem) {
	Set(guard, kind, metav1.ConditionFalse, problem.Reason, problem.Message)
}

// Current returns a condition, or nil if it is absent or describes an earlier generation.
func Current(guard *v1alpha1.CacheGuard, kind string) *metav1.Condition {
	condition := meta.FindStatusCondition(guard.Status.Conditions, kind)
	if condition == nil || condition.ObservedGeneration != guard.Generation {
		return nil
	}
	return condition
}

// Shorten cuts a message to the length that a condition or an event may have.
func Shorten(message string) string {
	message = strings.ToValidUTF8(message, "?")
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage-len("...")], "") + "..."
}

// summarize derives Ready, Reconciling and Stalled from the other conditions.
func summarize(guard *v1alpha1.CacheGuard) {
	guard.Status.ObservedGeneration = guard.Generation
	ready := readiness(guard)
	Set(guard, v1alpha1.ConditionReady, ready.Status, ready.Reason, ready.Message)

	stalled := slices.Contains(stalledReasons, ready.Reason)
	mirror := func(kind string, holds bool) {
		if holds {
			Set(guard, kind, metav1.ConditionTrue, ready.Reason, ready.Message)
		} else {
			meta.RemoveStatusCondition(&guard.Status.Conditions, kind)
		}
	}
	mirror(v1alpha1.ConditionStalled, stalled)
	mirror(v1alpha1.ConditionReconciling, !stalled && ready.Status != metav1.ConditionTrue)
}

// readiness returns the worst of the conditions that Ready depends on.
func readiness(guard *v1alpha1.CacheGuard) metav1.Condition {
	orPending := func(kind, reason, message string) metav1.Condition {
		if condition := Current(guard, kind); condition != nil {
			return *condition
		}
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: reason, Message: message}
	}
	parts := []metav1.Condition{orPending(v1alpha1.ConditionRedisReachable, v1alpha1.ReasonConnecting,
		"Connecting to Redis: wait up to spec.redis.timeout")}
	message := "Redis is reachable"
	switch {
	case guard.Spec.Mall == nil && guard.Status.Mall != nil:
		parts = append(parts, orPending(v1alpha1.ConditionWorkloadReady, v1alpha1.ReasonRollingOut, "Removing the mall: wait a moment"))
	case guard.Spec.Mall != nil:
		parts = append(parts, orPending(v1alpha1.ConditionWorkloadReady, v1alpha1.ReasonRollingOut,
			"Applying the mall's objects: wait a moment"))
		message += " and the mall runs the current policy"
	}
	if guard.Spec.Suspend {
		message += "; scans are suspended"
	}
	worst := slices.MaxFunc(parts, func(a, b metav1.Condition) int { return severity(a) - severity(b) })
	if worst.Status == metav1.ConditionTrue {
		worst.Reason, worst.Message = v1alpha1.ReasonReady, message
	}
	return worst
}

func severity(condition metav1.Condition) int {
	switch {
	case condition.Status == metav1.ConditionTrue:
		return 0
	case condition.Status == metav1.ConditionUnknown:
		return 1
	case !slices.Contains(stalledReasons, condition.Reason):
		return 2
	default:
		return 3
	}
}
