package mall

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	policyv1ac "k8s.io/client-go/applyconfigurations/policy/v1"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

const policyKey = "guard.yaml"

func owner(guard *v1alpha1.CacheGuard) *metav1ac.OwnerReferenceApplyConfiguration {
	return metav1ac.OwnerReference().WithAPIVersion(v1alpha1.GroupVersion.String()).WithKind(v1alpha1.Kind).
		WithName(guard.Name).WithUID(guard.UID).WithController(true)
}

func configMap(guard *v1alpha1.CacheGuard) (*corev1ac.ConfigMapApplyConfiguration, error) {
	policy := v1alpha1.CacheGuard{Name: guard.Name, Spec: guard.Spec.WorkloadSpec()}
	policy.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.Kind))
	manifest, err := yaml.Marshal(policy)
	if err != nil {
		return nil, fmt.Errorf("encoding the mall's policy: %w", err)
	}
	return corev1ac.ConfigMap(Name(guard.Name), guard.Namespace).WithLabels(labels(guard.Name)).WithOwnerReferences(owner(guard)).
		WithData(map[string]string{policyKey: string(manifest)}), nil
}

// service leaves out the admin port, which a NodePort or a LoadBalancer would publish.
func service(guard *v1alpha1.CacheGuard) *corev1ac.ServiceApplyConfiguration {
	return corev1ac.Service(Name(guard.Name), guard.Namespace).WithLabels(labels(guard.Name)).WithOwnerReferences(owner(guard)).
		WithSpec(corev1ac.ServiceSpec().WithType(guard.Spec.Mall.ServiceType).WithSelector(selector(guard.Name)).
			WithPorts(corev1ac.ServicePort().WithName(httpPortName).WithPort(80).WithProtocol(corev1.ProtocolTCP).
				WithTargetPort(intstr.FromString(httpPortName))))
}

// disruptionBudget suits any number of replicas: even a single one never blocks a node's drain.
func disruptionBudget(guard *v1alpha1.CacheGuard) *policyv1ac.PodDisruptionBudgetApplyConfiguration {
	return policyv1ac.PodDisruptionBudget(Name(guard.Name), guard.Namespace).WithLabels(labels(guard.Name)).WithOwnerReferences(owner(guard)).
		WithSpec(policyv1ac.PodDisruptionBudgetSpec().WithMaxUnavailable(intstr.FromInt32(1)).
			WithUnhealthyPodEvictionPolicy(policyv1.AlwaysAllow).
			WithSelector(metav1ac.LabelSelector().WithMatchLabels(selector(guard.Name))))
}

// volumeClaim has no owner, so the orders in it outlive the guard.
func volumeClaim(guard *v1alpha1.CacheGuard) *corev1.PersistentVolumeClaim {
	return &corev1.PersistentVolumeClaim{
		Name: Name(guard.Name), Namespace: guard.Namespace, Labels: labels(guard.Name),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
		},
	}
}
