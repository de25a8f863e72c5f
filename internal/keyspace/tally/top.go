package tally

import (
	"container/heap"
	"hash/maphash"
	"slices"
)

var seed = maphash.MakeSeed()

// ID stands for a key's name, which can be too long to keep.
type ID uint64

// IDOf returns the ID of a name.
func IDOf(name string) ID { return ID(maphash.String(seed, name)) }

// Score ranks an item by its first number, and by each later one if those before are equal.
type Score [3]int64

// Compare returns -1, 0 or 1 as s is lower than, equal to or higher than other.
func (s Score) Compare(other Score) int { return slices.Compare(s[:], other[:]) }

// Top keeps the items with the highest scores, each ID once.
type Top[T any] struct {
	limit   int
	entries entries[T]
	kept    map[ID]T
}

// NewTop returns a Top that keeps up to limit items.
func NewTop[T any](limit int) *Top[T] { return &Top[T]{limit: limit, kept: map[ID]T{}} }

// Get returns the item with an ID, if it is kept.
func (t *Top[T]) Get(id ID) (T, bool) {
	item, kept := t.kept[id]
	return item, kept
}

// Offer builds and keeps an item if its score is among the highest. It returns the item that made room, if any.
func (t *Top[T]) Offer(id ID, score Score, build func() T) (displaced T) {
	if _, kept := t.kept[id]; kept || t.limit <= 0 {
		return displaced
	}
	if len(t.entries) == t.limit {
		if score.Compare(t.entries[0].score) <= 0 {
			return displaced
		}
		lowest := heap.Pop(&t.entries).(entry[T])
		delete(t.kept, lowest.id)
		displaced = lowest.item
	}
	t.kept[id] = build()
	heap.Push(&t.entries, entry[T]{id, score, t.kept[id]})
	return displaced
}

// Items returns the kept items, highest score first.
func (t *Top[T]) Items() []T {
	sorted := slices.SortedFunc(slices.Values(t.entries), func(a, b entry[T]) int { return b.score.Compare(a.score) })
	items := make([]T, len(sorted))
	for i, e := range sorted {
		items[i] = e.item
	}
	return items
}

type entry[T any] struct {
	id    ID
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
