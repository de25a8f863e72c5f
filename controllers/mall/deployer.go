package mall

import (
	"cmp"
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	policyv1ac "k8s.io/client-go/applyconfigurations/policy/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/controllers/secrets"
	"cacheguard.dev/cacheguard/controllers/status"
)

// Deployer deploys and removes malls. Both keep the guard's status.mall up to date, for the caller to store.
type Deployer struct {
	Client client.Client
	// Live reads from the API server, past the cache.
	Live client.Reader
	// Image is for guards that name none.
	Image string
	Clock clock.PassiveClock
}

// Deploy moves the guard's mall towards its spec. It returns nil once every replica runs the current policy,
// and until then a status.Problem that says what is awaited.
func (d *Deployer) Deploy(ctx context.Context, guard *v1alpha1.CacheGuard) error {
	if err := d.admit(ctx, guard); err != nil {
		return err
	}
	found, err := d.find(ctx, guard)
	if err != nil {
		return err
	}
	desired, err := d.plan(ctx, guard, found)
	if err != nil {
		return err
	}
	if guard.Status.Mall == nil {
		d.recordDatabase(guard)
	}
	if err := d.applyDependencies(ctx, guard, found); err != nil {
		return err
	}
	changed, err := apply(ctx, d.Client, &found.deployment, appsv1ac.ExtractDeployment, desired)
	if err != nil {
		return err
	}
	d.recordDatabase(guard) // Only now: a mall whose move was not applied is still on its former database.
	if changed {
		return rollingOut(guard, "The Deployment has changed")
	}
	return d.checkReplicas(ctx, guard, &found.deployment)
}

// recordDatabase records that the guard's mall uses the Redis database in its spec.
func (d *Deployer) recordDatabase(guard *v1alpha1.CacheGuard) {
	if !peers.HasMall(guard) {
		guard.Status.Mall = &v1alpha1.MallStatus{Name: Name(guard.Name), AdminSecret: AdminSecretName(guard.Name), Since: metav1.NewTime(d.Clock.Now())}
	}
	guard.Status.Mall.RedisURL, guard.Status.Mall.RedisIdentities = peers.URL(guard), peers.StableIdentities(guard)
}

// Remove deletes the guard's workload. Its volume stays, and so does its admin token for as long as the guard does.
func (d *Deployer) Remove(ctx context.Context, guard *v1alpha1.CacheGuard) error {
	err := d.remove(ctx, guard, &appsv1.Deployment{}, &corev1.Service{}, &corev1.ConfigMap{}, &policyv1.PodDisruptionBudget{})
	if err == nil {
		guard.Status.Mall = nil
	}
	return err
}

// admit allows one mall on a Redis database. Two would serve each other's cached products and stock.
func (d *Deployer) admit(ctx context.Context, guard *v1alpha1.CacheGuard) error {
	if !peers.Probed(guard) {
		return status.Problemf(v1alpha1.ReasonRollingOut, "Checking that no other mall uses this Redis database: wait up to spec.redis.timeout")
	}
	earlier, err := peers.EarlierMall(ctx, d.Client, guard)
	if earlier == nil {
		return err
	}
	holder := "Guard " + client.ObjectKeyFromObject(earlier).String()
	if earlier.Namespace != guard.Namespace {
		holder = "A guard in another namespace"
		log.FromContext(ctx).Info("Another guard's mall has this Redis database", "peer", client.ObjectKeyFromObject(earlier).String())
	}
	refusal := status.Problemf(v1alpha1.ReasonDuplicateMall,
		"%s already has a mall on this Redis database: choose another spec.redis.database or Redis, or remove one spec.mall", holder)
	if guard.Status.Mall != nil && !peers.HasMall(guard) {
		// A mistaken edit must not take down a mall that is running.
		refusal.Message += ". Until then this guard's mall keeps running on " + guard.Status.Mall.RedisURL + " and gets no edit, while scans follow spec.redis"
		return refusal
	}
	if earlier.Namespace != guard.Namespace && peers.AdmittedElsewhere(guard, earlier) {
		// A server can give any run_id, so a match with another namespace's must not take one down either.
		refusal.Message += ". Until then this guard's mall keeps running, and gets no edit"
		return refusal
	}
	// It may have been deployed before two addresses proved to be one server.
	return cmp.Or[error](d.Remove(ctx, guard), refusal)
}

// plan returns the Deployment that the spec and its Secrets ask for. It creates the admin Secret if need be.
func (d *Deployer) plan(ctx context.Context, guard *v1alpha1.CacheGuard, found *existing) (*appsv1ac.DeploymentApplyConfiguration, error) {
	image := cmp.Or(guard.Spec.Mall.Image, d.Image)
	if image == "" {
		return nil, status.Problemf(v1alpha1.ReasonImageUnknown,
			"The operator runs outside a pod, so it has no image for the mall: set spec.mall.image, or start it with --mall-image")
	}
	redis, redisErr := secrets.ForMall(ctx, d.Client, guard)
	database, databaseErr := secrets.DatabaseURL(ctx, d.Client, guard)
	if err := errors.Join(redisErr, databaseErr); err != nil {
		return nil, err
	}
	admin := &found.admin
	if admin.UID == "" {
		admin = adminSecret(guard)
		if err := d.create(ctx, admin); err != nil {
			return nil, err
		}
	}
	if err := checkAdminSecret(admin); err != nil {
		return nil, err
	}
	token := secrets.Value{Secret: admin.Name, Key: tokenKey, Data: admin.Data[tokenKey]}
	creds := credentials{Redis: redis, DatabaseURL: database, AdminToken: token}
	fingerprint, err := creds.fingerprint(admin.Data[fingerprintKey])
	if err != nil {
		return nil, err
	}
	desired := deployment(guard, image, creds, fingerprint)
	return desired, keepReplicas(desired, &found.deployment)
}

// applyDependencies applies all but the Deployment, whose pods need these first.
func (d *Deployer) applyDependencies(ctx context.Context, guard *v1alpha1.CacheGuard, found *existing) error {
	policy, err := configMap(guard)
	if err != nil {
		return err
	}
	changed, err := apply(ctx, d.Client, &found.policy, corev1ac.ExtractConfigMap, policy)
	if changed || guard.Status.Mall.PolicyHash != guard.Spec.WorkloadHash() {
		guard.Status.Mall.PolicyHash = ""
	}
	if err != nil {
		return err
	}
	if _, err := apply(ctx, d.Client, &found.service, corev1ac.ExtractService, service(guard)); err != nil {
		return err
	}
	if guard.Spec.Mall.Database != nil {
		_, err := apply(ctx, d.Client, &found.budget, policyv1ac.ExtractPodDisruptionBudget, disruptionBudget(guard))
		return err
	}
	// The claim is only ever created: its size and class are the user's to change.
	if found.claim.UID == "" {
		if err := d.create(ctx, volumeClaim(guard)); err != nil {
			return err
		}
	}
	return d.remove(ctx, guard, &policyv1.PodDisruptionBudget{})
}
