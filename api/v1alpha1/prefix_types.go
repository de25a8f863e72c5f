package v1alpha1

import "time"

// Prefix holds the rules for the keys that start with one prefix.
//
// +kubebuilder:validation:XValidation:rule=`size(self.prefix) > 0 || !has(self.bigKey) || self.bigKey.action == 'Report'`,message="an action that changes keys needs a non-empty prefix",fieldPath=".bigKey.action"
// +kubebuilder:validation:XValidation:rule=`size(self.prefix) > 0 || !has(self.ttl) || self.ttl.action == 'Report'`,message="an action that changes keys needs a non-empty prefix",fieldPath=".ttl.action"
// +kubebuilder:validation:XValidation:rule=`!has(self.ignore) || !self.ignore || !has(self.ttl) && !has(self.bigKey)`,message="an ignored prefix is never measured: remove ignore, or remove ttl and bigKey",fieldPath=".ignore"
type Prefix struct {
	// The literal bytes that the keys start with, never a glob: "user:*" matches only keys with a star
	// there. "" matches every key that no other prefix does.
	// +kubebuilder:validation:MaxLength=128
	// +required
	Prefix string `json:"prefix"`

	// The TTLs that these keys should have. Omitted: their TTLs are not checked.
	// +optional
	TTL *TTL `json:"ttl,omitempty"`

	// How the workload caches these keys.
	// +optional
	Cache *Cache `json:"cache,omitempty"`

	// When one of these keys is too big. Omitted: maxStringSize 10Ki, maxHashFields 1000 and
	// maxElements 5000, reported only.
	// +optional
	BigKey *BigKey `json:"bigKey,omitempty"`

	// True counts these keys, but never measures or reports them.
	// +optional
	Ignore bool `json:"ignore,omitempty"`

	// True lets Unlink and Repair change keys that are recognised as part of a job queue, or as a lock.
	// +optional
	AllowLiveState bool `json:"allowLiveState,omitempty"`
}

// TTL describes the lifetimes of a prefix's keys.
//
// +kubebuilder:validation:XValidation:rule=`self.action != 'Repair' || has(self.base)`,message="Repair needs base, the TTL to give to keys that have none",fieldPath=".base"
// +kubebuilder:validation:XValidation:rule=`!has(self.jitter) || has(self.base)`,message="jitter is added to base: set base too",fieldPath=".base"
// +kubebuilder:validation:XValidation:rule=`!({{hasDuration "self.max"}} && {{hasDuration "self.base"}} && {{hasDuration "self.jitter"}}) || {{duration "self.max"}} >= {{duration "self.base"}} + {{duration "self.jitter"}}`,message="must be at least base + jitter",fieldPath=".max"
// +kubebuilder:validation:XValidation:rule=`!({{hasDuration "self.max"}} && {{hasDuration "self.base"}} && !has(self.jitter)) || [{{duration "self.max"}} - {{duration "self.base"}}].all(room, room + room + room + room + room >= {{duration "self.base"}})`,message="must be at least base + jitter (jitter defaults to a fifth of base)",fieldPath=".max"
type TTL struct {
	// The shortest TTL to write. The workload and Repair write base + random(0..jitter).
	// +kubebuilder:validation:XValidation:rule=`{{atLeast "1s"}}`,message="must be at least 1s"
	// +optional
	Base Duration `json:"base,omitempty"`

	// The range over which TTLs are spread, so that keys written together do not expire together.
	// Omitted: a fifth of base.
	// +optional
	Jitter *Duration `json:"jitter,omitempty"`

	// The longest TTL allowed, at least base + jitter. Omitted: no upper limit.
	// +kubebuilder:validation:XValidation:rule=`{{atLeast "1s"}}`,message="must be at least 1s"
	// +optional
	Max Duration `json:"max,omitempty"`

	// Report, or Repair: give keys without a TTL base + jitter, cut TTLs above max, and spread expiry
	// cliffs. Repair never lengthens a TTL, and needs base and a non-empty prefix.
	// +kubebuilder:validation:Enum=Report;Repair
	// +kubebuilder:default="Report"
	// +optional
	Action Action `json:"action,omitempty"`

	// The guard against a mistyped max: if the keys above it, over the last hour, exceed this share of the
	// prefix's keys, none is cut.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +kubebuilder:default=1
	// +optional
	MaxCutPercent int32 `json:"maxCutPercent,omitempty"`
}

// Spread returns the jitter in force.
func (t TTL) Spread() time.Duration {
	if t.Jitter == nil {
		return t.Base.Std() / 5
	}
	return t.Jitter.Std()
}

// Cache configures the workload's cache for one prefix.
type Cache struct {
	// How long an absent id is remembered as absent.
	// +kubebuilder:validation:XValidation:rule=`{{between "1s" "24h"}}`,message="must be from 1s to 24h"
	// +kubebuilder:default="30s"
	// +optional
	NullTTL Duration `json:"nullTTL,omitempty"`

	// How long other replicas wait for a loader that has stopped renewing its lease before one takes over.
	// +kubebuilder:validation:XValidation:rule=`{{between "100ms" "1m"}}`,message="must be from 100ms to 1m"
	// +kubebuilder:default="3s"
	// +optional
	LoadLease Duration `json:"loadLease,omitempty"`

	// The size of each replica's in-process cache. 0 turns it off.
	// +kubebuilder:default="64Mi"
	// +optional
	LocalSize *Size `json:"localSize,omitempty"`

	// The Bloom filter that keeps reads of absent ids from the database.
	// +kubebuilder:default={}
	// +optional
	Bloom Bloom `json:"bloom,omitzero"`
}

// Bloom sizes a Bloom filter.
type Bloom struct {
	// How many ids the filter is sized for. An outgrown filter is rebuilt larger.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000000
	// +kubebuilder:default=100000
	// +optional
	Capacity int32 `json:"capacity,omitempty"`

	// How many of a million absent ids may pass the filter.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500000
	// +kubebuilder:default=10000
	// +optional
	FalsePositivesPerMillion int32 `json:"falsePositivesPerMillion,omitempty"`
}

// BigKey holds size limits. A key that exceeds any of them is big.
//
// +kubebuilder:validation:XValidation:rule=`has(self.maxSize) || has(self.maxStringSize) || has(self.maxHashFields) || has(self.maxElements)`,message="needs at least one of maxSize, maxStringSize, maxHashFields and maxElements"
type BigKey struct {
	// The most memory that a key of any type may use, such as 1Mi.
	// +kubebuilder:validation:XValidation:rule=`{{aboveZero}}`,message="must be above 0; omit it for no limit"
	// +optional
	MaxSize Size `json:"maxSize,omitempty"`

	// The longest that a string's value may be, such as 10Ki.
	// +kubebuilder:validation:XValidation:rule=`{{aboveZero}}`,message="must be above 0; omit it for no limit"
	// +optional
	MaxStringSize Size `json:"maxStringSize,omitempty"`

	// The most fields that a hash may have. Omitted: maxElements applies to hashes too.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxHashFields int32 `json:"maxHashFields,omitempty"`

	// The most elements that a list, set, sorted set, stream, array or hash may have.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxElements int32 `json:"maxElements,omitempty"`

	// Report, or Unlink: delete big keys, largest first. Unlink needs a non-empty prefix.
	// +kubebuilder:validation:Enum=Report;Unlink
	// +kubebuilder:default="Report"
	// +optional
	Action Action `json:"action,omitempty"`

	// The guard against a mistyped limit: if the big keys of the last hour exceed this share of the prefix's
	// keys, none is unlinked. Up to 10 are excepted, if they also break the default limits or take 1Mi.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +kubebuilder:default=1
	// +optional
	MaxUnlinkPercent int32 `json:"maxUnlinkPercent,omitempty"`
}

// DefaultBigKey returns the limits for keys whose prefix gives none. Limits that a prefix gives replace
// all of these, so that Unlink never acts on a limit that nobody wrote.
func DefaultBigKey() BigKey {
	return BigKey{MaxStringSize: 10 << 10, MaxHashFields: 1000, MaxElements: 5000, Action: ActionReport}
}
