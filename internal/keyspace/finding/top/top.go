// Package top keeps the worst few of any number of items.
package top

import (
	"container/heap"
	"slices"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

// Score ranks an item by its first number, and by each later one if those before are equal.
type Score [3]int64

// Compare returns -1, 0 or 1 as s is lower than, equal to or higher than other.
func (s Score) Compare(other Score) int { return slices.Compare(s[:], other[:]) }

// List keeps the items with the highest scores, each ID once.
type List[T any] struct {
	limit   int
	entries entries[T]
	kept    map[facts.ID]T
}

// New returns a List that keeps up to limit items.
func New[T any](limit int) *List[T] { return &List[T]{limit: limit, kept: map[facts.ID]T{}} }

// Get returns the item with an ID, if it is kept.
func (t *List[T]) Get(id facts.ID) (T, bool) {
	item, kept := t.kept[id]
	return item, kept
}

// Offer builds and keeps an item if its score is among the highest and its ID is new. It returns the item that made
// room, if any.
func (t *List[T]) Offer(id facts.ID, score Score, build func() T) (displaced T) {
	full := len(t.entries) >= t.limit
	if t.limit <= 0 || full && score.Compare(t.entries[0].score) <= 0 {
		return displaced
	}
	if _, kept := t.kept[id]; kept {
		return displaced
	}
	if full {
		lowest := heap.Pop(&t.entries).(entry[T])
		delete(t.kept, lowest.id)
		displaced = lowest.item
	}
	t.kept[id] = build()
	heap.Push(&t.entries, entry[T]{id, score, t.kept[id]})
	return displaced
}

// Items returns the kept items, highest score first.
func (t *List[T]) Items() []T {
	sorted := slices.SortedFunc(slices.Values(t.entries), func(a, b entry[T]) int { return b.score.Compare(a.score) })
	items := make([]T, len(sorted))
	for i, e := range sorted {
		items[i] = e.item
	}
	return items
}

type entry[T any] struct {
	id    facts.ID
	score Score
	item  T
}

// entries is a heap with the lowest score first.
type entries[T any] []entry[T]

func (e entries[T]) Len() int           { return len(e) }
func (e entries[T]) Less(i, j int) bool { return e[i].score.Compare(e[j].score) < 0 }
func (e entries[T]) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *entries[T]) Push(item any)     { *e = append(*e, item.(entry[T])) }

func (e *entries[T]) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}
