package mall

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
)

// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=services;configmaps,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=persistentvolumeclaims;secrets,verbs=get;list;watch;create

// existing holds a mall's objects as they are. One that is absent has no UID.
type existing struct {
	deployment appsv1.Deployment
	service    corev1.Service
	policy     corev1.ConfigMap
	budget     policyv1.PodDisruptionBudget
	claim      corev1.PersistentVolumeClaim
	admin      corev1.Secret
}

// find reads every object that the mall needs, and fails if any name is taken, before anything is written.
func (d *Deployer) find(ctx context.Context, guard *v1alpha1.CacheGuard) (*existing, error) {
	found := &existing{}
	var byDatabase client.Object = &found.claim
	if guard.Spec.Mall.Database != nil {
		byDatabase = &found.budget
	}
	for _, object := range []client.Object{&found.deployment, &found.service, &found.policy, byDatabase, &found.admin} {
		key := client.ObjectKey{Namespace: guard.Namespace, Name: Name(guard.Name)}
		if object == &found.admin {
			key.Name = AdminSecretName(guard.Name)
		}
		err := d.Client.Get(ctx, key, object)
		if apierrors.IsNotFound(err) { // The cache holds only what has the operator's label.
			err = d.Live.Get(ctx, key, object)
		}
		switch {
		case apierrors.IsNotFound(err):
		case err != nil:
			return nil, fmt.Errorf("reading %s %q: %w", kindOf(object), key.Name, err)
		case !belongsTo(object, guard):
			return nil, status.Problemf(v1alpha1.ReasonNameTaken,
				"%s %q belongs to something else and was left alone: delete it, or give the guard another name", kindOf(object), key.Name)
		}
	}
	return found, nil
}

// belongsTo also accepts what an earlier guard of the same name left behind, such as its volume.
func belongsTo(object client.Object, guard *v1alpha1.CacheGuard) bool {
	if controller := metav1.GetControllerOf(object); controller != nil {
		return strings.HasPrefix(controller.APIVersion, v1alpha1.GroupVersion.Group+"/") && controller.Name == guard.Name
	}
	return object.GetLabels()[ManagedByLabel] == Manager && object.GetLabels()[InstanceLabel] == Name(guard.Name)
}

// apply sends desired unless the fields that the operator manages already equal it, and reports whether it did.
// Drift shows in that comparison, because a field that somebody else changes is no longer the operator's.
func apply[O client.Object, A runtime.ApplyConfiguration](ctx context.Context, c client.Client, live O, extract func(O, string) (A, error), desired A) (bool, error) {
	if live.GetUID() != "" {
		managed, err := extract(live, Manager)
		if err != nil {
			return false, err
		}
		if same, err := sameFields(managed, desired); same || err != nil {
			return false, err
		}
	}
	log.FromContext(ctx).Info("Applying the mall's " + kindOf(live))
	return true, explainAPIError("apply", live, c.Apply(ctx, desired, client.FieldOwner(Manager), client.ForceOwnership))
}

// sameFields compares as the API server sees them, where 1024Mi is 1Gi and an empty map is no map.
func sameFields(a, b runtime.ApplyConfiguration) (bool, error) {
	first, errFirst := runtime.DefaultUnstructuredConverter.ToUnstructured(a)
	second, errSecond := runtime.DefaultUnstructuredConverter.ToUnstructured(b)
	for _, fields := range []map[string]any{first, second} {
		unstructured.RemoveNestedField(fields, "metadata", "resourceVersion")
	}
	return equality.Semantic.DeepEqual(first, second), errors.Join(errFirst, errSecond)
}

// keepReplicas holds the count when spec.mall.replicas is removed, until somebody else scales the Deployment.
// Giving the field up at once would reset it to 1 under a load that needed more.
func keepReplicas(desired *appsv1ac.DeploymentApplyConfiguration, live *appsv1.Deployment) error {
	if desired.Spec.Replicas != nil || live.UID == "" {
		return nil
	}
	managed, err := appsv1ac.ExtractDeployment(live, Manager)
	if err == nil && managed.Spec != nil && managed.Spec.Replicas != nil {
		desired.WithResourceVersion(live.ResourceVersion).Spec.WithReplicas(*managed.Spec.Replicas)
	}
	return err
}

func (d *Deployer) create(ctx context.Context, object client.Object) error {
	log.FromContext(ctx).Info("Creating the mall's " + kindOf(object))
	return explainAPIError("create", object, d.Client.Create(ctx, object, client.FieldOwner(Manager)))
}

// remove deletes those of the objects that exist and belong to the guard.
func (d *Deployer) remove(ctx context.Context, guard *v1alpha1.CacheGuard, objects ...client.Object) error {
	for _, object := range objects {
		err := d.Client.Get(ctx, client.ObjectKey{Namespace: guard.Namespace, Name: Name(guard.Name)}, object)
		if err == nil && belongsTo(object, guard) && object.GetDeletionTimestamp() == nil {
			log.FromContext(ctx).Info("Deleting the mall's " + kindOf(object))
			err = d.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
		}
		if client.IgnoreNotFound(err) != nil {
			return explainAPIError("delete", object, err)
		}
	}
	return nil
}

func explainAPIError(verb string, object client.Object, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsInvalid(err):
		return status.Problemf(v1alpha1.ReasonApplyRefused, "The API server refused the mall's %s; correct spec.mall: %v", kindOf(object), err)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return status.Problemf(v1alpha1.ReasonApplyFailed, "The namespace is being deleted, and the guard will go with it: wait")
	default:
		return fmt.Errorf("could not %s the mall's %s: %w", verb, kindOf(object), err)
	}
}

func kindOf(object client.Object) string { return reflect.TypeOf(object).Elem().Name() }
