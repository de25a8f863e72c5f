package page

import (
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/words"
)

const (
	maxTiles = 40
	hues     = 8
	// aspect is the treemap's width over its height, as in page.css.
	aspect = 3.0
)

type rect struct{ X, Y, Width, Height float64 }

// A tile is one prefix of the treemap. Its rect is in percent of the whole.
type tile struct {
	rect
	v1alpha1.PrefixReport
	Hue int
}

// treemap lays out the prefixes that use memory, which a report lists largest first.
func treemap(report v1alpha1.Report) []tile {
	var tiles []tile
	var total float64
	for i, prefix := range report.Prefixes {
		if prefix.Bytes <= 0 {
			break
		}
		total += float64(prefix.Bytes)
		if i < maxTiles {
			tiles = append(tiles, tile{PrefixReport: prefix, Hue: i % hues})
			continue
		}
		rest := &tiles[maxTiles-1]
		rest.Prefix = words.Count(int64(i-maxTiles+2)) + " more prefixes"
		rest.Keys, rest.Bytes, rest.BigKeys = rest.Keys+prefix.Keys, rest.Bytes+prefix.Bytes, rest.BigKeys+prefix.BigKeys
	}
	areas := make([]float64, len(tiles))
	for i, t := range tiles {
		areas[i] = aspect * float64(t.Bytes) / total
	}
	for i, r := range squarify(areas, rect{Width: aspect, Height: 1}) {
		tiles[i].rect = rect{100 * r.X / aspect, 100 * r.Y, 100 * r.Width / aspect, 100 * r.Height}
	}
	return tiles
}

// squarify fills free with rectangles of these areas. It lays a strip along the shorter side, and ends
// the strip when one more rectangle would make its least square one worse.
func squarify(areas []float64, free rect) []rect {
	var rects []rect
	for len(areas) > 0 {
		side, n := min(free.Width, free.Height), 1
		for n < len(areas) && worstRatio(areas[:n+1], side) <= worstRatio(areas[:n], side) {
			n++
		}
		depth, along, upright := sum(areas[:n])/side, 0.0, free.Width >= free.Height
		for _, area := range areas[:n] {
			if upright {
				rects = append(rects, rect{free.X, free.Y + along, depth, area / depth})
			} else {
				rects = append(rects, rect{free.X + along, free.Y, area / depth, depth})
			}
			along += area / depth
		}
		if upright {
			free.X, free.Width = free.X+depth, free.Width-depth
		} else {
			free.Y, free.Height = free.Y+depth, free.Height-depth
		}
		areas = areas[n:]
	}
	return rects
}

func worstRatio(areas []float64, side float64) (worst float64) {
	depth := sum(areas) / side
	for _, area := range areas {
		worst = max(worst, depth*depth/area, area/(depth*depth))
	}
	return worst
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
