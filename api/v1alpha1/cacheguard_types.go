package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

const (
	// ScanRequestedAtAnnotation starts a scan whenever its value changes.
	ScanRequestedAtAnnotation = "cacheguard.dev/scan-requested-at"
	// SecretLabel marks, with "true", a Secret that guards in its namespace may use. Without it, the
	// author of a guard could have any Secret sent to any address.
	SecretLabel = "cacheguard.dev/secret"
)

// CacheGuard is the policy for one Redis: which keys are too big, too hot or wrongly timed, what to do
// about them, and how a workload caches and limits requests. With only spec.redis it is a read-only audit.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=cg
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Compliant",type=string,JSONPath=`.status.conditions[?(@.type=="Compliant")].status`
// +kubebuilder:printcolumn:name="Keys",type=integer,JSONPath=`.status.lastScan.keys`
// +kubebuilder:printcolumn:name="Findings",type=integer,JSONPath=`.status.lastScan.keyFindings`
// +kubebuilder:printcolumn:name="Unlinked",type=integer,JSONPath=`.status.totalUnlinked`
// +kubebuilder:printcolumn:name="Last scan",type=date,JSONPath=`.status.lastScan.startTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type CacheGuard struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// The policy.
	// +required
	Spec CacheGuardSpec `json:"spec"`

	// What the operator last saw and did.
	// +kubebuilder:default={observedGeneration:-1}
	// +optional
	Status CacheGuardStatus `json:"status,omitzero"`
}

// CacheGuardList is a list of guards.
//
// +kubebuilder:object:root=true
type CacheGuardList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []CacheGuard `json:"items"`
}

// CacheGuardSpec is a guard's policy.
type CacheGuardSpec struct {
	// The Redis to guard.
	// +required
	Redis Redis `json:"redis"`

	// Rules by key prefix. The longest matching prefix alone governs a key. Keys under no prefix are
	// reported against the default limits and never changed.
	// +listType=map
	// +listMapKey=prefix
	// +kubebuilder:validation:MaxItems=100
	// +optional
	Prefixes []Prefix `json:"prefixes,omitempty"`

	// When a key is too hot. Omitted: not checked. No key is ever unlinked for being hot.
	// +optional
	HotKeys *HotKeys `json:"hotKeys,omitempty"`

	// Request limits, which the workload enforces. A request must pass every limit whose paths match.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	// +optional
	RateLimits []RateLimit `json:"rateLimits,omitempty"`

	// How often and how hard to scan, and how much a scan may change.
	// +kubebuilder:default={}
	// +optional
	Scan Scan `json:"scan,omitzero"`

	// The mall to deploy under this policy. Omitted: no workload is deployed. Its own keys that are big
	// by design, such as its Bloom filter, get report-only rules, unless the same prefix is declared.
	// +optional
	Mall *Mall `json:"mall,omitempty"`

	// True stops scans, a running one included. The mall keeps running.
	// +kubebuilder:default=false
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}
