// Package check judges facts against a policy. A check keeps its own state, sends nothing to Redis, and changes
// nothing: it only proposes.
package check

import (
	"slices"
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/finding"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// definitions lists every check, in the order in which a report shows them.
var definitions = []definition{
	{newBigKeys, []*finding.Kind{bigKey}},
	{newTTLs, []*finding.Kind{expiryCliff, missingTTL, longTTL}},
	{newHotKeys, []*finding.Kind{hotKey}},
	{newMemory, []*finding.Kind{memoryFull}},
	{newSlowCommands, []*finding.Kind{slowCommand}},
	{newServerConfig, []*finding.Kind{riskySetting}},
}

type definition struct {
	// start returns nil if the policy does not ask for the check.
	start func(*Config) Check
	kinds []*finding.Kind
}

// Check is one check, for one scan. Its methods are called in this order, and never two at once.
type Check interface {
	// Needs says what to measure of the keys under a rule.
	Needs(*facts.Database, *match.Rule) facts.Needs
	// Judge appends what is wrong in a batch of keys, which are all from one database.
	Judge(keys []facts.Key, found []finding.Finding) []finding.Finding
	// Proposals is called once, when no more keys will come.
	Proposals() []*finding.Proposal
	// Section is called when the scan has ended, whole or not. The shards' facts are by then those after any changes.
	Section(complete bool) Section
}

// Config is what every check is given.
type Config struct {
	*match.Policy
	Scope   *facts.Scope
	Started time.Time
	// Baseline may be set for a partial scan.
	Baseline *facts.Baseline
	// AllTTLs asks for the TTL of every key.
	AllTTLs bool
}

// Start returns the checks of a scan.
func Start(config *Config) (checks []Check) {
	for _, d := range definitions {
		if config.Scope.Partial && !slices.ContainsFunc(d.kinds, (*finding.Kind).InPartialScans) {
			continue
		}
		if started := d.start(config); started != nil {
			checks = append(checks, started)
		}
	}
	return checks
}

// Kinds returns every kind of finding, the most urgent first.
func Kinds() (kinds []*finding.Kind) {
	for _, d := range definitions {
		kinds = append(kinds, d.kinds...)
	}
	slices.SortStableFunc(kinds, func(a, b *finding.Kind) int { return a.Rank - b.Rank })
	return kinds
}

// defaultListed is how many findings of most kinds a report lists.
const defaultListed = 100

// judgesNoKeys is embedded by a check that looks only at servers.
type judgesNoKeys struct{ proposesNothing }

func (judgesNoKeys) Needs(*facts.Database, *match.Rule) facts.Needs { return facts.Needs{} }

func (judgesNoKeys) Judge(_ []facts.Key, found []finding.Finding) []finding.Finding { return found }

// proposesNothing is embedded by a check that only reports.
type proposesNothing struct{}

func (proposesNothing) Proposals() []*finding.Proposal { return nil }
