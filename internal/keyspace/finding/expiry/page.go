package expiry

import (
	"math"
	"slices"
)

const (
	ticksInPage = 1024
	// A list of this many keys takes half as much as a counter for each tick.
	listedKeys = ticksInPage / 4
)

// page counts the keys that are due in each of its ticks. TTLs that are spread over weeks touch thousands of
// pages, so it takes little memory while it holds few keys, and about a byte for each tick at most.
type page struct {
	// listed holds the tick of each key, in order, until there are listedKeys. Then counts takes over.
	listed []uint16
	counts *[ticksInPage]uint8
	// excess holds what is too much for a tick's counter.
	excess map[uint16]int64
}

func (p *page) count(tick uint16) int64 {
	if p.counts == nil {
		first, found := slices.BinarySearch(p.listed, tick)
		if !found {
			return 0
		}
		after, _ := slices.BinarySearch(p.listed, tick+1)
		return int64(after - first)
	}
	if p.counts[tick] == math.MaxUint8 {
		return math.MaxUint8 + p.excess[tick]
	}
	return int64(p.counts[tick])
}

func (p *page) add(tick uint16) {
	if len(p.listed) == listedKeys {
		listed := p.listed
		p.listed, p.counts = nil, new([ticksInPage]uint8)
		for _, earlier := range listed {
			p.add(earlier)
		}
	}
	switch {
	case p.counts == nil:
		place, _ := slices.BinarySearch(p.listed, tick)
		p.listed = slices.Insert(p.listed, place, tick)
	case p.counts[tick] < math.MaxUint8:
		p.counts[tick]++
	case p.excess == nil:
		p.excess = map[uint16]int64{tick: 1}
	default:
		p.excess[tick]++
	}
}

// remove takes a key from a tick that has one.
func (p *page) remove(tick uint16) {
	switch {
	case p.counts == nil:
		place, _ := slices.BinarySearch(p.listed, tick)
		p.listed = slices.Delete(p.listed, place, place+1)
	case p.excess[tick] > 0:
		p.excess[tick]--
	default:
		p.counts[tick]--
	}
}

// ticks returns the ticks that have keys, in order.
func (p *page) ticks() []uint16 {
	ticks := slices.Compact(slices.Clone(p.listed))
	for tick := uint16(0); p.counts != nil && tick < ticksInPage; tick++ {
		if p.counts[tick] > 0 {
			ticks = append(ticks, tick)
		}
	}
	return ticks
}
