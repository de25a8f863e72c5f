package phrase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
)

// Kind is a kind of finding, with its heading and its cure.
type Kind struct {
	Kind  v1alpha1.FindingKind
	Title string
	cure  string
}

// Kinds lists the kinds of finding, the most urgent first. The cure of a big key depends on its type, and
// advice about the server carries its own.
var Kinds = []Kind{
	{v1alpha1.KindMemoryFull, "Memory", "Memory is full: free some under the largest prefixes, or raise maxmemory. If all of it is a cache, use allkeys-lfu."},
	{v1alpha1.KindBigKey, "Big keys", "Big keys: split them or keep them elsewhere, and delete them with UNLINK, never DEL."},
	{v1alpha1.KindHotKey, "Hot keys", "Hot keys: cache them in each client, or copy them under several names. Deleting one sends all its traffic to the database."},
	{v1alpha1.KindExpiryCliff, "Expiry cliffs", "Expiry cliffs: add random jitter to the TTLs that are written. ttl.action: Repair spreads those already set."},
	{v1alpha1.KindMissingTTL, "Missing TTLs", "Missing TTLs: write with SET ... EX; a plain SET removes a TTL. ttl.action: Repair gives one to keys that exist."},
	{v1alpha1.KindLongTTL, "TTLs above the limit", "Long TTLs: shorten what is written, or raise ttl.max. ttl.action: Repair cuts those already set."},
	{v1alpha1.KindSlowCommand, "Slow commands", "Slow commands block every other client: use SCAN, HSCAN or a bounded range in place of whole reads."},
	{v1alpha1.KindServerConfig, "Server advice", ""},
}

var bigKeyCures = map[string]string{
	"string": "Big strings: compress or split the values, or store them elsewhere and keep a reference.",
	"hash":   "Big hashes: split them by a hash of the field, read them with HSCAN, and delete them with UNLINK, never DEL.",
	"list":   "Big lists: look for a consumer that has stopped, or cap them with LTRIM.",
	"set":    "Big sets: split them, read them with SSCAN, and delete them with UNLINK, never DEL.",
	"zset":   "Big sorted sets: trim them with ZREMRANGEBYRANK or ZREMRANGEBYSCORE, a few thousand members at a time.",
	"stream": "Big streams: cap them with XADD MAXLEN ~, after checking with XINFO GROUPS that no group lags.",
}

const liveStateCure = "Queues and locks: their findings say what to look for. Deleting or expiring one loses jobs, or frees a held lock."

// Cures says once each what to do about the findings that remain.
func Cures(findings []v1alpha1.Finding) []string {
	var cures []string
	for _, kind := range Kinds {
		for _, finding := range findings {
			if finding.Kind != kind.Kind || finding.Outcome == v1alpha1.OutcomeUnlinked || finding.Outcome == v1alpha1.OutcomeRepaired {
				continue
			}
			cure := kind.cure
			if kind.Kind == v1alpha1.KindBigKey {
				cure = cmp.Or(bigKeyCures[finding.Type], cure)
			}
			if strings.Contains(finding.Message, keyspace.LiveStateSpared) {
				cure = liveStateCure
			}
			if cure != "" && !slices.Contains(cures, cure) {
				cures = append(cures, cure)
			}
		}
	}
	return cures
}

// HeavyBytes is the memory above which a key deserves a word even if it breaks no limit.
const HeavyBytes = 10 << 20

// heavyKeys points to the keys that limits on length cannot catch: a few huge elements, or a module's type.
func heavyKeys(result *keyspace.Result) []string {
	const named = 5
	var steps []string
	for i, profile := range result.Profiles {
		if profile.MaxUnlimitedBytes > HeavyBytes && len(steps) < named {
			steps = append(steps, fmt.Sprintf(`A key under "%s" takes %s and breaks no limit on length: set bigKey.maxSize there to list it.`,
				result.Prefixes[i].Prefix, Bytes(profile.MaxUnlimitedBytes)))
		}
	}
	return steps
}

func nextSteps(result *keyspace.Result, withManifest bool) []string {
	report := result.Report
	steps := append(Cures(report.Findings), heavyKeys(result)...)
	if result.WouldUnlink+result.WouldRepair > 0 {
		steps = append(steps, fmt.Sprintf("With --enforce, and no scan.dryRun in the manifest, this scan would unlink %s and repair %s.",
			Plural(result.WouldUnlink, "key"), Plural(result.WouldRepair, "TTL")))
	}
	if withManifest || report.Keys == 0 {
		return steps
	}
	var lasting int64
	for _, prefix := range report.Prefixes {
		if prefix.WithoutTTL != nil {
			lasting += *prefix.WithoutTTL
		}
	}
	if lasting > 0 {
		steps = append(steps, fmt.Sprintf("No TTL on %s (%s): where a prefix is a cache, write its keys with SET ... EX.",
			Plural(lasting, "key"), Percent(lasting, report.Keys)))
	}
	if !slices.ContainsFunc(report.Checks, func(check v1alpha1.Check) bool { return check.Name == v1alpha1.CheckHotKeys }) {
		steps = append(steps, "Hot keys were not looked for: add --hot-keys auto on Redis 8.6 or later, else --hot-keys monitor.")
	}
	return append(steps, "These are the default limits. cacheguard suggest writes a policy for these prefixes, to edit and pass with -f.")
}
