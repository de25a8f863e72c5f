package phrase

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/check"
	"cacheguard.dev/cacheguard/internal/keyspace/facts/livestate"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/words"
)

// bigKeyCures take the place of the general cure for a big key.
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
	for _, kind := range check.Kinds() {
		for _, finding := range findings {
			if finding.Kind != kind.Name || finding.Outcome.Resolves() {
				continue
			}
			cure := kind.Cure
			if kind.Name == v1alpha1.KindBigKey {
				cure = cmp.Or(bigKeyCures[finding.Type], cure)
			}
			if strings.Contains(finding.Message, livestate.WhySpared) {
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
func heavyKeys(result *report.Result) []string {
	const named = 5
	var steps []string
	for i, profile := range result.Profiles {
		if profile.MaxUnlimitedBytes > HeavyBytes && len(steps) < named {
			steps = append(steps, fmt.Sprintf(`A key under "%s" takes %s and breaks no limit on length: set bigKey.maxSize there to list it.`,
				result.Prefixes[i].Prefix, words.Bytes(profile.MaxUnlimitedBytes)))
		}
	}
	return steps
}

func nextSteps(result *report.Result, withManifest bool) []string {
	steps := append(Cures(result.Findings), heavyKeys(result)...)
	if would := report.WouldChange(result.Report); would != "" {
		steps = append(steps, "With --enforce, and no scan.dryRun in the manifest, this scan "+would+".")
	}
	if withManifest || result.Keys == 0 {
		return steps
	}
	var lasting int64
	for _, prefix := range result.Prefixes {
		if prefix.WithoutTTL != nil {
			lasting += *prefix.WithoutTTL
		}
	}
	if lasting > 0 {
		steps = append(steps, fmt.Sprintf("No TTL on %s (%s): where a prefix is a cache, write its keys with SET ... EX.",
			words.Plural(lasting, "key"), Percent(lasting, result.Keys)))
	}
	if !slices.ContainsFunc(result.Checks, func(c v1alpha1.Check) bool { return c.Name == v1alpha1.CheckHotKeys }) {
		steps = append(steps, "Hot keys were not looked for: add --hot-keys auto on Redis 8.6 or later, else --hot-keys monitor.")
	}
	return append(steps, "These are the default limits. cacheguard suggest writes a policy for these prefixes, to edit and pass with -f.")
}
