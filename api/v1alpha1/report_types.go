package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Report is the result of one scan.
type Report struct {
	// When the scan started.
	StartTime metav1.Time `json:"startTime"`
	// How long it took.
	Duration Duration `json:"duration"`
	// Whether it covered every master to the end.
	Complete bool `json:"complete"`
	// Whether it was a dry run, which changes nothing.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
	// How many commands it sent, logins included. The early scans since then add theirs.
	// +optional
	Commands int64 `json:"commands,omitempty"`
	// The result of each kind of check.
	// +listType=atomic
	// +optional
	Checks []Check `json:"checks,omitempty"`
	// How many keys it saw.
	Keys int64 `json:"keys"`
	// The memory that the measured keys use.
	Bytes int64 `json:"bytes"`
	// How many key findings it made, whatever their outcome.
	KeyFindings int64 `json:"keyFindings"`
	// How many of those findings it did not resolve.
	// +optional
	Remaining int64 `json:"remaining"`
	// How many keys it unlinked.
	Unlinked int64 `json:"unlinked"`
	// How many TTLs it repaired.
	Repaired int64 `json:"repaired"`
	// The memory that the unlinked keys used, by the server's own accounting.
	BytesFreed int64 `json:"bytesFreed"`
	// How many keys a dry run would have unlinked.
	// +optional
	WouldUnlink int64 `json:"wouldUnlink,omitempty"`
	// How many TTLs a dry run would have repaired.
	// +optional
	WouldRepair int64 `json:"wouldRepair,omitempty"`
	// Totals for each prefix, declared or discovered.
	// +listType=atomic
	// +optional
	Prefixes []PrefixReport `json:"prefixes,omitempty"`
	// The worst findings. The counts cover all of them.
	// +listType=atomic
	// +optional
	Findings []Finding `json:"findings,omitempty"`
}

// CheckResult says whether a check passed.
type CheckResult string

// The results of a check. What could not be checked is Unknown, never Passed.
const (
	CheckPassed  CheckResult = "Passed"
	CheckFailed  CheckResult = "Failed"
	CheckUnknown CheckResult = "Unknown"
)

// The names of the checks. A report has those that its spec asks for.
const (
	CheckCoverage     = "Coverage"
	CheckBigKeys      = "BigKeys"
	CheckTTLs         = "TTLs"
	CheckHotKeys      = "HotKeys"
	CheckMemory       = "Memory"
	CheckChanges      = "Changes"
	CheckSlowCommands = "SlowCommands"
	CheckServerConfig = "ServerConfig"
)

// Check is the result of one kind of check.
type Check struct {
	// What was checked: Coverage, BigKeys, TTLs, HotKeys, Memory or Changes; or, as advice, SlowCommands or ServerConfig.
	Name string `json:"name"`
	// Passed, Failed or Unknown.
	Result CheckResult `json:"result"`
	// Why changes were held back, in one word, such as UnlinkBlocked; or NoMemoryLimit.
	// +optional
	Reason string `json:"reason,omitempty"`
	// What was found, or why the check could not run and what to do about it.
	// +optional
	Message string `json:"message,omitempty"`
}

// IsAdvice reports whether the check leaves a guard compliant, whatever its result.
func (c Check) IsAdvice() bool { return c.Name == CheckSlowCommands || c.Name == CheckServerConfig }

// PrefixReport holds the totals for one prefix, from every key and not from a sample.
type PrefixReport struct {
	// The prefix, escaped and masked as a key's name is.
	Prefix string `json:"prefix"`
	// True if the scan found this prefix among the keys that no declared prefix governs.
	// +optional
	Discovered bool `json:"discovered,omitempty"`
	// How many keys it has.
	Keys int64 `json:"keys"`
	// The memory that they use.
	Bytes int64 `json:"bytes"`
	// How many of them are big.
	BigKeys int64 `json:"bigKeys"`
	// How many of them have no TTL. Absent if their TTLs were not read.
	// +optional
	WithoutTTL *int64 `json:"withoutTTL,omitempty"`

	Changes `json:",inline"`
}

// Changes counts what a scan did under one prefix, or would have done.
type Changes struct {
	// How many keys it unlinked.
	// +optional
	Unlinked int64 `json:"unlinked,omitempty"`
	// How many TTLs it repaired.
	// +optional
	Repaired int64 `json:"repaired,omitempty"`
	// How many keys a dry run would have unlinked.
	// +optional
	WouldUnlink int64 `json:"wouldUnlink,omitempty"`
	// How many TTLs a dry run would have repaired.
	// +optional
	WouldRepair int64 `json:"wouldRepair,omitempty"`
	// How many more changes the hourly budgets leave for later.
	// +optional
	OverBudget int64 `json:"overBudget,omitempty"`
}

// FindingKind is the kind of a finding.
type FindingKind string

// The kinds of finding. SlowCommand and ServerConfig are advice; the others are key findings.
const (
	KindBigKey       FindingKind = "BigKey"
	KindHotKey       FindingKind = "HotKey"
	KindMissingTTL   FindingKind = "MissingTTL"
	KindLongTTL      FindingKind = "LongTTL"
	KindExpiryCliff  FindingKind = "ExpiryCliff"
	KindMemoryFull   FindingKind = "MemoryFull"
	KindSlowCommand  FindingKind = "SlowCommand"
	KindServerConfig FindingKind = "ServerConfig"
)

// IsAdvice reports whether findings of this kind leave a guard compliant.
func (k FindingKind) IsAdvice() bool { return k == KindSlowCommand || k == KindServerConfig }

// Outcome is what became of a finding.
type Outcome string

// The outcomes.
const (
	OutcomeReported    Outcome = "Reported"
	OutcomeUnlinked    Outcome = "Unlinked"
	OutcomeRepaired    Outcome = "Repaired"
	OutcomeWouldUnlink Outcome = "WouldUnlink"
	OutcomeWouldRepair Outcome = "WouldRepair"
	OutcomeSpared      Outcome = "Spared"
	OutcomeFailed      Outcome = "Failed"
)

// Finding is one thing that a scan found wrong.
type Finding struct {
	// BigKey, HotKey, MissingTTL, LongTTL, ExpiryCliff or MemoryFull; or, as advice, SlowCommand or ServerConfig.
	Kind FindingKind `json:"kind"`
	// The key's name, escaped as redis-cli does, cut to a bounded length, and masked unless keyNames is Full.
	// +optional
	Key string `json:"key,omitempty"`
	// The prefix that the key is counted under.
	// +optional
	Prefix string `json:"prefix,omitempty"`
	// The key's Redis type.
	// +optional
	Type string `json:"type,omitempty"`
	// The client library that the key is recognised as belonging to, such as Celery.
	// +optional
	Client string `json:"client,omitempty"`
	// The memory that the key uses.
	// +optional
	Bytes int64 `json:"bytes,omitempty"`
	// How many elements the key holds.
	// +optional
	Elements int64 `json:"elements,omitempty"`
	// How many keys an expiry cliff holds.
	// +optional
	Keys int64 `json:"keys,omitempty"`
	// When an expiry cliff is due, or when a slow command last ran.
	// +optional
	Time *metav1.Time `json:"time,omitempty"`
	// How a hot key was found: HOTKEYS, LFU or Monitor.
	// +optional
	Source HotKeySource `json:"source,omitempty"`
	// The address of the server.
	// +optional
	Node string `json:"node,omitempty"`
	// Reported, Unlinked, Repaired, WouldUnlink, WouldRepair, Spared or Failed.
	Outcome Outcome `json:"outcome"`
	// What was measured, against which limit.
	Message string `json:"message"`
}
