package executor

import (
	"cmp"
	"slices"

	"cacheguard.dev/cacheguard/internal/keyspace/match"
)

// quota says how many changes each rule may still make with one action in this scan.
type quota struct {
	shares []int64
	// spare is for any rule's keys that are written between two passes.
	spare int64
}

// newQuota splits what a budget has left among the rules' demands: equally, but that what a small demand leaves goes to
// the larger ones.
func newQuota(demands []int64, left int64) quota {
	order := make([]int, len(demands))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(demands[a], demands[b]) })
	shares := make([]int64, len(demands))
	for served, i := range order {
		shares[i] = min(demands[i], left/int64(len(order)-served))
		left -= shares[i]
	}
	return quota{shares: shares}
}

func (q *quota) left(r *match.Rule) int64 { return q.shares[r.Index] + q.spare }

func (q *quota) total() int64 { return sum(q.shares) + q.spare }

// take counts a change that will be sent.
func (q *quota) take(r *match.Rule) {
	if q.shares[r.Index] > 0 {
		q.shares[r.Index]--
	} else {
		q.spare--
	}
}

// mustShare reports whether several rules compete for a budget that is too small for them.
func mustShare(demands []int64, left int64) bool {
	return left > 0 && sum(demands) > left && sum(demands) > slices.Max(demands)
}

func sum(counts []int64) (total int64) {
	for _, n := range counts {
		total += n
	}
	return total
}
