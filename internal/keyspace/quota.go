package keyspace

import (
	"fmt"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
)

// repairQuota says how many repairs each rule may still send in this scan.
type repairQuota struct {
	// By rule: the repairs that the first walk calls for, those that its share of the budget still allows, and
	// the cuts that the typo guard still allows.
	demands, shares, cuts []int64
	// spare is for any rule's keys that are written between the two walks.
	spare     int64
	offenders []*offenders
}

func (s *scan) newRepairQuota(cliffs map[*rule.Rule][]*cliff) *repairQuota {
	rules := len(s.rules.All)
	q := &repairQuota{demands: make([]int64, rules), cuts: make([]int64, rules), offenders: s.ttls.offenders}
	var demand int64
	for _, r := range s.rules.All {
		if !r.Repairs() {
			continue
		}
		counts := s.ttls.counts[r.Index]
		q.cuts[r.Index] = s.cutsPastTypoGuard(r)
		q.demands[r.Index] = counts.missing + min(counts.long, q.cuts[r.Index])
		for _, c := range cliffs[r] {
			q.demands[r.Index] += c.Keys
		}
		demand += q.demands[r.Index]
	}
	allowed := s.allowance().repairs
	q.shares = fairShares(q.demands, allowed)
	if demand > 0 {
		q.spare = min(max(allowed-demand, 0), demand+repairsInPipeline)
	}
	return q
}

// cutsPastTypoGuard returns how many of a rule's TTLs may be cut.
func (s *scan) cutsPastTypoGuard(r *rule.Rule) int64 {
	counts, percent := s.ttls.counts[r.Index], r.TTL.MaxCutPercent
	share := s.ttls.offenders[r.Index].share(counts.long, counts.read)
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
