package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The condition types.
const (
	// ConditionRedisReachable is true when every master answered and accepted the credentials.
	ConditionRedisReachable = "RedisReachable"
	// ConditionWorkloadReady is true when the mall is rolled out and every replica runs the current policy.
	ConditionWorkloadReady = "WorkloadReady"
	// ConditionScanned is true when the last scan covered every master to the end.
	ConditionScanned = "Scanned"
	// ConditionCompliant is true when no key finding remains.
	ConditionCompliant = "Compliant"
	// ConditionReady is true when RedisReachable is, and WorkloadReady where present.
	ConditionReady = "Ready"
	// ConditionReconciling is present, as kstatus expects, while the operator works towards the spec.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present, as kstatus expects, while only a person can make progress.
	ConditionStalled = "Stalled"
)

// CacheGuardStatus is what the operator last saw and did.
type CacheGuardStatus struct {
	// The generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Ready, RedisReachable, WorkloadReady, Scanned and Compliant; Reconciling and Stalled while they hold.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The report of the last scan.
	// +optional
	LastScan *Report `json:"lastScan,omitempty"`

	// The last value of the annotation cacheguard.dev/scan-requested-at that a scan has answered.
	// +optional
	LastHandledScanRequest string `json:"lastHandledScanRequest,omitempty"`

	// How many keys this guard has unlinked in all.
	// +optional
	TotalUnlinked int64 `json:"totalUnlinked"`

	// The last 100 deletions, newest first.
	// +listType=atomic
	// +optional
	RecentUnlinks []Unlink `json:"recentUnlinks,omitempty"`
}

// Unlink records one deletion.
type Unlink struct {
	// When the key was unlinked.
	Time metav1.Time `json:"time"`
	// The key's name, escaped and masked as in a finding.
	Key string `json:"key"`
	// The memory that it used.
	Bytes int64 `json:"bytes"`
	// The limit that it broke.
	Message string `json:"message"`
}
