// Package controllers is the operator. Its reconciler hands each guard to the scan runner and deploys its mall;
// it never talks to Redis, so no server can hold it up.
package controllers

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/mall"
	"cacheguard.dev/cacheguard/controllers/scans"
	"cacheguard.dev/cacheguard/controllers/status"
)

// +kubebuilder:rbac:groups=cacheguard.dev,resources=cacheguards,verbs=list;watch

// No watch tells of a pod that has loaded its policy, or of the deletion of an unlabelled object that had the mall's
// name. So a mall that is not ready is looked at again: soon at first, then less often the longer it has been so.
const (
	soonestRecheck = 250 * time.Millisecond
	latestRecheck  = 30 * time.Second
)

type reconciler struct {
	cache  client.Reader
	status status.Writer
	scans  *scans.Runner
	malls  *mall.Deployer
	clock  clock.PassiveClock
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	original := &v1alpha1.CacheGuard{}
	err := r.cache.Get(ctx, request.NamespacedName, original)
	if apierrors.IsNotFound(err) || err == nil && original.DeletionTimestamp != nil {
		r.scans.Forget(request.NamespacedName)
		return reconcile.Result{}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	r.scans.Sync(ctx, original)

	guard := original.DeepCopy()
	nextRefresh, err := r.malls.RefreshPassword(ctx, guard)
	err = errors.Join(err, r.reconcileMall(ctx, guard), client.IgnoreNotFound(r.status.Write(ctx, original, guard)))
	switch {
	case cacheIsBehind(err):
		return reconcile.Result{RequeueAfter: soonestRecheck}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: mall.Soonest(recheckAfter(guard, r.clock.Now()), nextRefresh)}, nil
}

// reconcileMall sets WorkloadReady, and returns only the errors that are worth trying again.
func (r *reconciler) reconcileMall(ctx context.Context, guard *v1alpha1.CacheGuard) error {
	update := r.malls.Deploy
	if guard.Spec.Mall == nil {
		update = r.malls.Remove
	}
	err := update(ctx, guard)
	problem, isProblem := errors.AsType[*status.Problem](err)
	switch {
	case isProblem:
		status.Fail(guard, v1alpha1.ConditionWorkloadReady, problem)
		return nil
	case err == nil && guard.Spec.Mall == nil:
		meta.RemoveStatusCondition(&guard.Status.Conditions, v1alpha1.ConditionWorkloadReady)
	case err == nil:
		status.Set(guard, v1alpha1.ConditionWorkloadReady, metav1.ConditionTrue, v1alpha1.ReasonRolledOut,
			"Every replica runs policy "+guard.Status.Mall.PolicyHash)
	case !cacheIsBehind(err):
		status.Fail(guard, v1alpha1.ConditionWorkloadReady, status.Problemf(v1alpha1.ReasonApplyFailed,
			"The operator will try again; if this lasts, check its role and the namespace's quotas and admission rules: %v", err))
	}
	return err
}

func cacheIsBehind(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}

// recheckAfter returns when to look at a guard's mall again, or 0 if it is ready.
func recheckAfter(guard *v1alpha1.CacheGuard, now time.Time) time.Duration {
	workload := status.Current(guard, v1alpha1.ConditionWorkloadReady)
	if workload == nil || workload.Status == metav1.ConditionTrue {
		return 0
	}
	latest := latestRecheck
	if workload.Reason == v1alpha1.ReasonPolicyPending {
		latest = 5 * time.Second
	}
	return min(max(now.Sub(workload.LastTransitionTime.Time)/8, soonestRecheck), latest)
}
