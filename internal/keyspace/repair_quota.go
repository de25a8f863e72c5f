package keyspace

import (
	"fmt"
	"slices"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
)

// repairQuota says how many repairs each rule may still send in this scan.
type repairQuota struct {
	// By rule: the repairs that its share of the budget still allows, and the cuts that the typo guard does.
	shares, cuts []int64
	// spare is for any rule's keys that are written between the two walks.
	spare     int64
	offenders []*offenders
}

// repairDemands returns, by rule, the repairs that the first walk calls for and the cuts that the typo guard allows.
func (s *scan) repairDemands(cliffs map[*rule.Rule][]*cliff) (demands, cuts []int64) {
	demands, cuts = make([]int64, len(s.rules.All)), make([]int64, len(s.rules.All))
	for _, r := range s.rules.All {
		if !r.Repairs() {
			continue
		}
		counts := s.ttls.counts[r.Index]
		cuts[r.Index] = s.cutsPastTypoGuard(r)
		demands[r.Index] = counts.missing + min(counts.long, cuts[r.Index])
		for _, c := range cliffs[r] {
			demands[r.Index] += c.Keys
		}
	}
	return demands, cuts
}

func (s *scan) newRepairQuota(demands, cuts []int64) *repairQuota {
	allowed, demand := s.allowance().repairs, total(demands)
	return &repairQuota{
		shares: fairShares(demands, allowed), cuts: cuts, offenders: s.ttls.offenders,
		spare: min(max(allowed-demand, 0), demand+repairsInPipeline),
	}
}

// mustShare reports whether several rules compete for a budget that is too small for them.
func mustShare(demands []int64, allowed int64) bool {
	return allowed > 0 && total(demands) > allowed && total(demands) > slices.Max(demands)
}

func total(counts []int64) (sum int64) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// cutsPastTypoGuard returns how many of a rule's TTLs may be cut.
func (s *scan) cutsPastTypoGuard(r *rule.Rule) int64 {
	counts, percent := s.ttls.counts[r.Index], r.TTL.MaxCutPercent
	// Unlike a key that was unlinked, one that was cut is still among those that were read.
	share := rule.Share{Offenders: counts.long + s.ttls.offenders[r.Index].others(), Keys: counts.read}
	if !share.Exceeds(percent) {
		return counts.long + share.Keys*int64(percent)/100 - share.Offenders
	}
	if counts.long > 0 {
		s.ttls.cutsBlocked[r.Index] = true
		s.changes.note(ReasonRepairBlocked, fmt.Sprintf("No TTL was cut under %s: %d of its %d keys were above %s in the last hour, which is over %d%%, "+
			"so ttl.max may be mistyped. Correct it, or raise ttl.maxCutPercent.", s.name(r), share.Offenders, share.Keys, r.TTL.Max, percent))
	}
	return 0
}

func (q *repairQuota) left(ruleIndex int) int64 { return q.shares[ruleIndex] + q.spare }

// take counts a repair that will be sent.
func (q *repairQuota) take(f fix) {
	index := f.key.Rule.Index
	if q.shares[index] > 0 {
		q.shares[index]--
	} else {
		q.spare--
	}
	if f.cuts() {
		q.cuts[index]--
	}
}

// planned returns the most that may be sent.
func (q *repairQuota) planned() budget {
	planned := budget{repairs: q.spare, byLimit: map[*offenders]int64{}}
	for index, share := range q.shares {
		planned.repairs += share
		if q.offenders[index] != nil {
			planned.byLimit[q.offenders[index]] = min(q.cuts[index], q.left(index))
		}
	}
	return planned
}
