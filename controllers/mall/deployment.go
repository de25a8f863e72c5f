package mall

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/secrets"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

const (
	containerName = "mall"
	httpPortName  = "http"
	adminPortName = "admin"
	httpPort      = 8080
	adminPort     = 8081
	user          = 65532
	policyDir     = "/etc/cacheguard/policy"
	tlsDir        = "/etc/cacheguard/tls"
	loginDir      = "/etc/cacheguard/redis"
	usernameFile  = "username"
	passwordFile  = "password"
	dataDir       = "/data"
	// secretMode lets the mall read a file that root owns, through the pod's fsGroup.
	secretMode = 0o440
	// drainSeconds lets every proxy learn that a pod is leaving before it stops accepting connections.
	drainSeconds = 5
)

// The mall reads these inputs at start only, so a change to one has to replace its pods.
const (
	credentialsAnnotation = "cacheguard.dev/credentials"
	poolAnnotation        = "cacheguard.dev/pool"
)

func deployment(guard *v1alpha1.CacheGuard, image string, creds credentials, fingerprint string) *appsv1ac.DeploymentApplyConfiguration {
	mall := guard.Spec.Mall
	spec := appsv1ac.DeploymentSpec().
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(selector(guard.Name))).
		WithTemplate(corev1ac.PodTemplateSpec().WithLabels(labels(guard.Name)).WithSpec(pod(guard, image, creds)).
			WithAnnotations(map[string]string{
				credentialsAnnotation: fingerprint,
				poolAnnotation:        fmt.Sprintf("%d/%s", mall.Pool.Size, mall.Pool.Wait),
			}))
	if mall.Database == nil {
		// Two pods must never share one SQLite file.
		spec.WithReplicas(1).WithStrategy(appsv1ac.DeploymentStrategy().WithType(appsv1.RecreateDeploymentStrategyType))
	} else {
		spec.Replicas = mall.Replicas
		spec.WithStrategy(appsv1ac.DeploymentStrategy().WithType(appsv1.RollingUpdateDeploymentStrategyType).
			WithRollingUpdate(appsv1ac.RollingUpdateDeployment().WithMaxUnavailable(intstr.FromInt32(0)).WithMaxSurge(intstr.FromString("25%"))))
	}
	return appsv1ac.Deployment(Name(guard.Name), guard.Namespace).WithLabels(labels(guard.Name)).WithOwnerReferences(owner(guard)).WithSpec(spec)
}

func pod(guard *v1alpha1.CacheGuard, image string, creds credentials) *corev1ac.PodSpecApplyConfiguration {
	mall, name := guard.Spec.Mall, Name(guard.Name)
	spec := corev1ac.PodSpec().WithAutomountServiceAccountToken(false).WithEnableServiceLinks(false).
		WithSecurityContext(corev1ac.PodSecurityContext().WithRunAsNonRoot(true).WithRunAsUser(user).WithRunAsGroup(user).WithFSGroup(user).
			WithSeccompProfile(corev1ac.SeccompProfile().WithType(corev1.SeccompProfileTypeRuntimeDefault)))
	main := container(guard, image, creds)
	mount := func(dir string, readOnly bool, volume *corev1ac.VolumeApplyConfiguration) {
		volume.WithName(path.Base(dir))
		spec.WithVolumes(volume)
		main.WithVolumeMounts(&corev1ac.VolumeMountApplyConfiguration{Name: volume.Name, MountPath: &dir, ReadOnly: unlessZero(readOnly)})
	}
	mount(policyDir, true, corev1ac.Volume().WithConfigMap(corev1ac.ConfigMapVolumeSource().WithName(name)))
	mount("/tmp", false, corev1ac.Volume().WithEmptyDir(corev1ac.EmptyDirVolumeSource().WithSizeLimit(resource.MustParse("1Gi"))))
	if mall.Database == nil {
		mount(dataDir, false, corev1ac.Volume().WithPersistentVolumeClaim(corev1ac.PersistentVolumeClaimVolumeSource().WithClaimName(name)))
		main.WithArgs("--database=" + dataDir + "/mall.db")
	}
	certificates := corev1ac.SecretVolumeSource()
	for _, file := range []secretInput{{"--cacert", creds.CA}, {"--cert", creds.Cert}, {"--key", creds.Key}} {
		if file.Key != "" {
			certificates.WithSecretName(file.Secret).WithItems(corev1ac.KeyToPath().WithKey(file.Key).WithPath(file.Key))
			main.WithArgs(file.name + "=" + path.Join(tlsDir, file.Key))
		}
	}
	if certificates.SecretName != nil {
		mount(tlsDir, true, corev1ac.Volume().WithSecret(certificates.WithDefaultMode(secretMode)))
	}
	// Unlike a variable, a file follows its Secret while the pod runs. The user name is a file too, so that it changes with the password.
	if password := creds.Password; len(password.Data) > 0 {
		file := func(key, name string) *corev1ac.SecretProjectionApplyConfiguration {
			return corev1ac.SecretProjection().WithName(password.Secret).WithItems(corev1ac.KeyToPath().WithKey(key).WithPath(name))
		}
		mount(loginDir, true, corev1ac.Volume().WithProjected(corev1ac.ProjectedVolumeSource().WithDefaultMode(secretMode).WithSources(
			corev1ac.VolumeProjection().WithSecret(file(password.Key, passwordFile)),
			corev1ac.VolumeProjection().WithSecret(file(cmp.Or(creds.Username.Key, v1alpha1.DefaultUsernameKey), usernameFile).WithOptional(true)))))
		main.WithArgs("--username-file="+path.Join(loginDir, usernameFile), "--password-file="+path.Join(loginDir, passwordFile))
	} else {
		setVariables(main, secretInput{redisconn.UsernameEnv, creds.Username})
	}
	for _, secret := range mall.ImagePullSecrets {
		spec.WithImagePullSecrets(corev1ac.LocalObjectReference().WithName(string(secret.Name)))
	}
	return withScheduling(spec.WithContainers(main), guard)
}

// secretInput is a secret value with the flag or variable that passes it.
type secretInput struct {
	name string
	secrets.Value
}

func container(guard *v1alpha1.CacheGuard, image string, creds credentials) *corev1ac.ContainerApplyConfiguration {
	mall := guard.Spec.Mall
	port := func(name string, number int32) *corev1ac.ContainerPortApplyConfiguration {
		return corev1ac.ContainerPort().WithName(name).WithContainerPort(number).WithProtocol(corev1.ProtocolTCP)
	}
	probe := func(path string, period, failures int32) *corev1ac.ProbeApplyConfiguration {
		return corev1ac.Probe().WithHTTPGet(corev1ac.HTTPGetAction().WithPath(path).WithPort(intstr.FromString(adminPortName))).
			WithPeriodSeconds(period).WithTimeoutSeconds(3).WithFailureThreshold(failures)
	}
	main := corev1ac.Container().WithName(containerName).WithImage(image).WithCommand("/mall").WithArgs(args(guard)...).
		WithPorts(port(httpPortName, httpPort), port(adminPortName, adminPort)).
		WithStartupProbe(probe("/healthz", 1, 120)).WithLivenessProbe(probe("/healthz", 10, 6)).WithReadinessProbe(probe("/readyz", 2, 5)).
		WithLifecycle(corev1ac.Lifecycle().WithPreStop(corev1ac.LifecycleHandler().WithSleep(corev1ac.SleepAction().WithSeconds(drainSeconds)))).
		WithSecurityContext(corev1ac.SecurityContext().WithAllowPrivilegeEscalation(false).WithReadOnlyRootFilesystem(true).
			WithCapabilities(corev1ac.Capabilities().WithDrop("ALL")))
	if mall.Resources != (v1alpha1.Resources{}) {
		main.WithResources(&corev1ac.ResourceRequirementsApplyConfiguration{Requests: resourceList(mall.Resources.Requests), Limits: resourceList(mall.Resources.Limits)})
	}
	setVariables(main,
		secretInput{redisconn.SentinelUsernameEnv, creds.SentinelUsername}, secretInput{redisconn.SentinelPasswordEnv, creds.SentinelPassword},
		secretInput{"MALL_DATABASE_URL", creds.DatabaseURL}, secretInput{"MALL_ADMIN_TOKEN", creds.AdminToken})
	return main
}

// setVariables passes those of the values that the guard uses.
func setVariables(main *corev1ac.ContainerApplyConfiguration, variables ...secretInput) {
	for _, variable := range variables {
		if variable.Key != "" {
			main.WithEnv(corev1ac.EnvVar().WithName(variable.name).WithValueFrom(
				corev1ac.EnvVarSource().WithSecretKeyRef(corev1ac.SecretKeySelector().WithName(variable.Secret).WithKey(variable.Key))))
		}
	}
}

func args(guard *v1alpha1.CacheGuard) []string {
	all := append(redisconn.FromSpec(guard.Spec.Redis, guard.Namespace).Args(),
		"--policy="+path.Join(policyDir, policyKey), fmt.Sprintf("--listen=:%d", httpPort), fmt.Sprintf("--admin-listen=:%d", adminPort))
	if tls := guard.Spec.Redis.TLS; tls != nil && tls.ServerName != "" {
		all = append(all, "--sni="+tls.ServerName)
	}
	if guard.Spec.Mall.Demo {
		all = append(all, "--demo")
	}
	for i, arg := range all {
		// The kubelet would replace $(NAME) with that variable, which may hold a password.
		all[i] = strings.ReplaceAll(arg, "$", "$$")
	}
	return all
}

func resourceList(list v1alpha1.ResourceList) *corev1.ResourceList {
	all := corev1.ResourceList{}
	if list.CPU > 0 {
		all[corev1.ResourceCPU] = *list.CPU.Quantity()
	}
	if list.Memory > 0 {
		all[corev1.ResourceMemory] = resource.MustParse(list.Memory.String())
	}
	if len(all) == 0 {
		return nil
	}
	return &all
}

// withScheduling adds the rules for choosing a node. Replicas spread over nodes where they can.
func withScheduling(spec *corev1ac.PodSpecApplyConfiguration, guard *v1alpha1.CacheGuard) *corev1ac.PodSpecApplyConfiguration {
	mall := guard.Spec.Mall
	spec.NodeSelector, spec.PriorityClassName = mall.NodeSelector, unlessZero(string(mall.PriorityClassName))
	for _, t := range mall.Tolerations {
		spec.WithTolerations(&corev1ac.TolerationApplyConfiguration{
			Key: unlessZero(t.Key), Operator: unlessZero(t.Operator), Value: unlessZero(t.Value), Effect: unlessZero(t.Effect),
			TolerationSeconds: t.TolerationSeconds,
		})
	}
	return spec.WithTopologySpreadConstraints(corev1ac.TopologySpreadConstraint().WithMaxSkew(1).WithTopologyKey(corev1.LabelHostname).
		WithWhenUnsatisfiable(corev1.ScheduleAnyway).WithLabelSelector(metav1ac.LabelSelector().WithMatchLabels(selector(guard.Name))))
}

// unlessZero omits a zero value. The API server does not store one, so applying it would look like drift for ever.
func unlessZero[T comparable](value T) *T {
	var zero T
	if value == zero {
		return nil
	}
	return &value
}
