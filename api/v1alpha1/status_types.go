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

// The reasons of RedisReachable. The two about Secrets are reasons of WorkloadReady too.
const (
	ReasonConnected            = "Connected"
	ReasonConnecting           = "Connecting"
	ReasonUnreachable          = "Unreachable"
	ReasonAuthenticationFailed = "AuthenticationFailed"
	ReasonTLSFailed            = "TLSFailed"
	ReasonSecretUnavailable    = "SecretUnavailable"
	ReasonSecretInvalid        = "SecretInvalid"
)

// The reasons of WorkloadReady.
const (
	ReasonRolledOut      = "RolledOut"
	ReasonRollingOut     = "RollingOut"
	ReasonRolloutStalled = "RolloutStalled"
	ReasonPolicyPending  = "PolicyPending"
	ReasonPolicyRefused  = "PolicyRefused"
	ReasonNameTaken      = "NameTaken"
	ReasonDuplicateMall  = "DuplicateMall"
	ReasonImageUnknown   = "ImageUnknown"
	ReasonApplyRefused   = "ApplyRefused"
	ReasonApplyFailed    = "ApplyFailed"
)

// The reasons of Scanned. Compliant repeats them while no scan gives it a verdict.
const (
	ReasonScanComplete   = "ScanComplete"
	ReasonScanIncomplete = "ScanIncomplete"
	ReasonScanFailed     = "ScanFailed"
	ReasonScanPending    = "ScanPending"
	ReasonSuspended      = "Suspended"
)

// The reasons of Compliant, and of the CLI's verdict. An incomplete scan gives ReasonScanIncomplete.
const (
	ReasonCompliant        = "Compliant"
	ReasonFindingsRemain   = "FindingsRemain"
	ReasonUnlinkBlocked    = "UnlinkBlocked"
	ReasonRepairBlocked    = "RepairBlocked"
	ReasonHotKeysUnknown   = "HotKeysUnknown"
	ReasonChangeFailed     = "ChangeFailed"
	ReasonPrefixConflict   = "PrefixConflict"
	ReasonReadOnlyReplica  = "ReadOnlyReplica"
	ReasonBudgetExhausted  = "BudgetExhausted"
	ReasonCheckUnavailable = "CheckUnavailable"
)

// ReasonNoMemoryLimit marks a Memory check that is unknown because there is no limit to judge by. Nobody can mend
// that, so like advice it leaves the verdict alone.
const ReasonNoMemoryLimit = "NoMemoryLimit"

// ReasonReady is the reason of Ready when it is true. Otherwise Ready repeats the condition that holds it back.
const ReasonReady = "Ready"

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

	// The report of the last full scan, with what early scans have found since.
	// +optional
	LastScan *Report `json:"lastScan,omitempty"`

	// How far the running scan has come. Absent unless a scan has run for several seconds.
	// +optional
	Progress *Progress `json:"progress,omitempty"`

	// When the next scan is due. Absent while scans are suspended or cannot start.
	// +optional
	NextScanTime *metav1.Time `json:"nextScanTime,omitempty"`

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

	// The changes that count against the hourly budgets. Each is written here before it is made.
	// +optional
	Ledger Ledger `json:"ledger,omitzero"`

	// The servers behind spec.redis, by which guards of one Redis find each other.
	// +optional
	Redis *RedisStatus `json:"redis,omitempty"`

	// The deployed mall.
	// +optional
	Mall *MallStatus `json:"mall,omitempty"`
}

// Progress describes a running scan.
type Progress struct {
	// When it started.
	StartTime metav1.Time `json:"startTime"`
	// What it is doing, such as "Scanning keys" or "Unlinking".
	Step string `json:"step"`
	// How many keys that step has dealt with.
	Done int64 `json:"done"`
	// About how many it has to deal with in all.
	// +optional
	Total int64 `json:"total,omitempty"`
}

// RedisStatus identifies the servers that a guard last reached.
type RedisStatus struct {
	// The addresses and database that were dialled, as a URL without credentials.
	URL string `json:"url"`
	// The addresses and run_ids of the first few masters, then the run_ids that they had before.
	// +listType=atomic
	// +optional
	Servers []string `json:"servers,omitempty"`
}

// MallStatus describes a deployed mall.
type MallStatus struct {
	// The name of its Service, Deployment, ConfigMap and volume claim.
	Name string `json:"name"`
	// The Secret whose key "token" opens its admin routes.
	AdminSecret string `json:"adminSecret"`
	// The Redis database that it uses, as in status.redis.url.
	RedisURL string `json:"redisURL"`
	// The names by which that database is known. No other mall gets it until this one has moved.
	// +listType=atomic
	// +optional
	RedisIdentities []string `json:"redisIdentities,omitempty"`
	// Since when it has used that database. Of two malls on one database, the earlier stays.
	Since metav1.Time `json:"since"`
	// The hash of the policy that every replica has confirmed. Absent while a change is on its way.
	// +optional
	PolicyHash string `json:"policyHash,omitempty"`
}

// Unlink records one deletion.
type Unlink struct {
	// When the key was unlinked.
	Time metav1.Time `json:"time"`
	// The key's name, escaped and masked as in a finding.
	Key string `json:"key"`
	// The prefix whose rule it broke. It labels metrics and is not stored.
	Prefix string `json:"-"`
	// The memory that it used.
	Bytes int64 `json:"bytes"`
	// The limit that it broke.
	Message string `json:"message"`
}
