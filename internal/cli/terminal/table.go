package terminal

import (
	"fmt"
	"math"
	"strings"
)

// With less room than this, a row's note goes below it.
const narrowestNote = 24

// widestCell is the most that a cell widens its column. A longer one gets a line of its own, so that a key
// can still be copied whole.
func (p *Printer) widestCell() int { return min(max(p.width/4, 20), 48) }

type cell struct {
	text  string
	tone  tone
	right bool
}

func left(t tone, text string) cell  { return cell{text: inert(text), tone: t} }
func right(t tone, text string) cell { return cell{text: inert(text), tone: t, right: true} }

// A row is cells in columns, then a note that wraps.
type row struct {
	cells []cell
	note  string
}

func rowLimit(usual int, all bool) int {
	if all {
		return math.MaxInt32
	}
	return usual
}

// firstRows prints a table of at most limit rows, and says how many it left out.
func (p *Printer) firstRows(rows []row, limit int) {
	p.table(rows[:min(limit, len(rows))])
	if len(rows) > limit {
		p.paragraph(indent, faint, fmt.Sprintf("and %d more (--all)", len(rows)-limit))
	}
}

// table aligns rows that have equally many cells. A column with no text takes no room.
func (p *Printer) table(rows []row) {
	if len(rows) == 0 {
		return
	}
	widths := make([]int, len(rows[0].cells))
	for _, r := range rows {
		for i, c := range r.cells {
			if width(c.text) <= p.widestCell() {
				widths[i] = max(widths[i], width(c.text))
			}
		}
	}
	for _, r := range rows {
		p.row(r, widths)
	}
}

func (p *Printer) row(r row, widths []int) {
	line, used := indent, len(indent)
	for i, c := range r.cells {
		if width(c.text) > p.widestCell() {
			p.text.WriteString(indent + p.paint(c.tone, c.text) + "\n")
			c.text = ""
		}
		if widths[i] == 0 {
			continue
		}
		if padding := strings.Repeat(" ", widths[i]-width(c.text)); c.right {
			line += padding + p.paint(c.tone, c.text) + gap
		} else {
			line += p.paint(c.tone, c.text) + padding + gap
		}
		used += widths[i] + len(gap)
	}
	if room := p.width - used; room < min(narrowestNote, width(r.note)) {
		p.text.WriteString(strings.TrimRight(line, " ") + "\n")
		p.paragraph(indent+indent, plain, r.note)
		return
	}
	for _, part := range wrap(inert(r.note), max(p.width-used, 1)) {
		p.text.WriteString(strings.TrimRight(line+part, " ") + "\n")
		line = strings.Repeat(" ", used)
	}
}
