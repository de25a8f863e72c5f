package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/mall"
	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/controllers/secrets"
)

// The cache's indexes of guards, besides peers.Index.
const (
	bySecret = "secret"
	byMall   = "mall"
)

func mallKinds() []client.Object {
	return []client.Object{
		&appsv1.Deployment{}, &corev1.Service{}, &corev1.ConfigMap{}, &policyv1.PodDisruptionBudget{},
		&corev1.PersistentVolumeClaim{}, &corev1.Pod{},
	}
}

// cacheOptions keeps the cache to guards and labelled objects, so that memory does not grow with the cluster.
func cacheOptions(namespaces []string) (cache.Options, error) {
	labelled, err := labels.Parse(v1alpha1.SecretLabel)
	options := cache.Options{
		ReaderFailOnMissingInformer: true,
		DefaultTransform:            dropOthersFields,
		ByObject:                    map[client.Object]cache.ByObject{&corev1.Secret{}: {Label: labelled}},
	}
	for _, kind := range mallKinds() {
		options.ByObject[kind] = cache.ByObject{Label: labels.SelectorFromSet(labels.Set{mall.ManagedByLabel: mall.Manager})}
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options, err
}

// dropOthersFields saves the memory of the managed fields, but for those of the operator's own applies.
func dropOthersFields(item any) (any, error) {
	if object, ok := item.(client.Object); ok {
		var kept []metav1.ManagedFieldsEntry
		for _, entry := range object.GetManagedFields() {
			if entry.Manager == mall.Manager && entry.Operation == metav1.ManagedFieldsOperationApply {
				kept = append(kept, entry)
			}
		}
		object.SetManagedFields(kept)
	}
	return item, nil
}

func (r *reconciler) watch(ctx context.Context, mgr manager.Manager) error {
	index := func(name string, values func(*v1alpha1.CacheGuard) []string) error {
		return mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.CacheGuard{}, name, func(object client.Object) []string {
			return values(object.(*v1alpha1.CacheGuard))
		})
	}
	err := errors.Join(
		index(peers.Index, peers.Indexed),
		index(byMall, func(guard *v1alpha1.CacheGuard) []string { return []string{mall.Name(guard.Name)} }),
		index(bySecret, func(guard *v1alpha1.CacheGuard) []string {
			return append(secrets.Names(&guard.Spec), mall.AdminSecretName(guard.Name))
		}),
	)
	if err != nil {
		return err
	}
	b := builder.ControllerManagedBy(mgr).For(&v1alpha1.CacheGuard{}).
		Watches(&v1alpha1.CacheGuard{}, handler.EnqueueRequestsFromMapFunc(r.competingMalls), builder.WithPredicates(predicate.Funcs{UpdateFunc: claimChanged})).
		Watches(&corev1.Secret{}, r.guardsBy(bySecret, client.Object.GetName)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 8,
			ReconciliationTimeout:   time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](soonestRecheck, time.Minute),
			SkipNameValidation:      new(true), // A process may run one manager after another.
		})
	for _, kind := range mallKinds() {
		b.Watches(kind, r.guardsBy(byMall, func(object client.Object) string { return object.GetLabels()[mall.InstanceLabel] }))
	}
	return b.Complete(r)
}

// guardsBy wakes the guards of an object's namespace that an index lists under its key.
func (r *reconciler) guardsBy(index string, key func(client.Object) string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (requests []reconcile.Request) {
		var list v1alpha1.CacheGuardList
		err := r.cache.List(ctx, &list, client.InNamespace(object.GetNamespace()), client.MatchingFields{index: key(object)}, client.UnsafeDisableDeepCopy)
		if err != nil {
			log.FromContext(ctx).Error(err, "Could not find the guards that use an object", "object", client.ObjectKeyFromObject(object))
		}
		for i := range list.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
		return requests
	})
}

// competingMalls returns the guards whose malls have or want the same Redis database as this guard's.
func (r *reconciler) competingMalls(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	guard := object.(*v1alpha1.CacheGuard)
	if guard.Spec.Mall == nil {
		return nil
	}
	others, err := peers.CompetingMalls(ctx, r.cache, guard, peers.Indexed(guard))
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not find a guard's peers", "guard", client.ObjectKeyFromObject(guard))
	}
	for _, other := range others {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(other)})
	}
	return requests
}

func claimChanged(update event.UpdateEvent) bool {
	was, is := update.ObjectOld.(*v1alpha1.CacheGuard), update.ObjectNew.(*v1alpha1.CacheGuard)
	return was.Generation != is.Generation || peers.HasMall(was) != peers.HasMall(is) ||
		!slices.Equal(peers.Indexed(was), peers.Indexed(is)) || !slices.Equal(peers.Claims(was), peers.Claims(is))
}
