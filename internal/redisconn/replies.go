package redisconn

import (
	"bytes"
	"errors"
	"fmt"
)

// The limits on what a server may send. go-redis allocates whatever a reply announces, before it arrives.
const (
	// maxReplyCost bounds the replies to one command or pipeline: their bytes, and elementCost for each element.
	maxReplyCost = 32 << 20
	// elementCost covers the largest value into which go-redis decodes an element of a list or map.
	elementCost = 128
	// maxElements, in one list or map, is four times the largest page that a scan asks for, and two for each
	// slot of a Cluster.
	maxElements = 32 << 10
	maxDepth    = 32
	maxLine     = 64 << 10
)

// What a scan may keep after it has read a reply: any string over longString, and about keptPerName for each
// name in its largest page.
const longString, keptPerName = 16 << 10, 1 << 10

var (
	errTooLarge = fmt.Errorf("its reply is over the limit of %d MiB once decoded, or of %d elements in a list", maxReplyCost>>20, maxElements)
	errTooDeep  = fmt.Errorf("its reply is nested over %d levels deep", maxDepth)
	errLongLine = fmt.Errorf("its reply has a line of over %d KiB", maxLine>>10)
	errNotRESP  = errors.New("its reply is not in Redis's protocol")
)

// replyMeter follows a stream of RESP2 or RESP3 replies, in pieces of any size, and keeps none of it.
// The zero value is at the start of a reply.
type replyMeter struct {
	// cost is the memory that the replies will take once decoded, and kept what a scan may keep because of
	// them. Both count what has been announced, and are the caller's to reset.
	cost, kept int
	// widest is the most elements that a list or map has had.
	widest int

	// body is how many bytes of a string are still to come.
	body int
	// line is the length so far of an unfinished line, and start holds enough of it to read a header.
	line  int
	start [24]byte
	// open holds how many elements each unfinished list or map still lacks.
	open  [maxDepth]int32
	depth int
}

// add takes the next piece of the stream. After an error the stream cannot be followed.
func (m *replyMeter) add(piece []byte) error {
	for len(piece) > 0 {
		if m.body > 0 {
			skipped := min(m.body, len(piece))
			m.body, piece = m.body-skipped, piece[skipped:]
			continue
		}
		end := bytes.IndexByte(piece, '\n')
		if end < 0 {
			return m.extendLine(piece)
		}
		line := piece[:end+1]
		piece = piece[end+1:]
		if m.line > 0 || len(line) > maxLine {
			if err := m.extendLine(line); err != nil {
				return err
			}
			line, m.line = m.start[:min(m.line, len(m.start))], 0
		} else {
			m.cost += len(line)
		}
		if err := m.element(line); err != nil {
			return err
		}
		if m.cost > maxReplyCost {
			return errTooLarge
		}
	}
	return nil
}

func (m *replyMeter) extendLine(part []byte) error {
	copy(m.start[min(m.line, len(m.start)):], part)
	m.line, m.cost = m.line+len(part), m.cost+len(part)
	if m.line > maxLine {
		return errLongLine
	}
	return nil
}

// element takes the first line of a reply, or of an element of one.
func (m *replyMeter) element(line []byte) error {
	switch line[0] {
	case '+', '-', ':', '_', ',', '#', '(':
		m.finishElement()
		return nil
	case '$', '=', '!':
		return m.stringHeader(line)
	case '*', '~', '>', '%', '|':
		return m.collectionHeader(line)
	}
	return errNotRESP
}

func (m *replyMeter) stringHeader(line []byte) error {
	length, err := announced(line)
	if err != nil {
		return err
	}
	if line[0] == '!' && length > maxLine {
		return errLongLine
	}
	if length >= 0 {
		m.body = length + len("\r\n")
		m.cost += m.body
	}
	if length > longString {
		m.kept += length
	}
	m.finishElement()
	return nil
}

func (m *replyMeter) collectionHeader(line []byte) error {
	elements, err := announced(line)
	if err != nil {
		return err
	}
	elements = max(elements, 0)
	switch line[0] {
	case '%':
		elements *= 2
	case '|':
		elements = 2*elements + 1 // Attributes come before the element that they describe.
		if elements == 1 {
			m.cost += elementCost
			return nil
		}
	}
	switch {
	case elements == 0:
		m.finishElement()
	case elements > maxElements:
		return errTooLarge
	case m.depth == maxDepth:
		return errTooDeep
	default:
		m.open[m.depth] = int32(elements)
		m.depth, m.cost = m.depth+1, m.cost+elements*elementCost
		m.kept, m.widest = m.kept+max(elements-m.widest, 0)*keptPerName, max(m.widest, elements)
	}
	return nil
}

// finishElement counts an element against its collection, which may then be finished too.
func (m *replyMeter) finishElement() {
	for ; m.depth > 0; m.depth-- {
		m.open[m.depth-1]--
		if m.open[m.depth-1] > 0 {
			return
		}
	}
}

// announced returns the length in a header such as "$12\r\n", which is -1 for a null.
func announced(header []byte) (int, error) {
	digits, whole := bytes.CutSuffix(header[1:], []byte("\r\n"))
	if whole && string(digits) == "-1" {
		return -1, nil
	}
	length := 0
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, errNotRESP
		}
		length = 10*length + int(digit-'0')
		if length > maxReplyCost {
			return 0, errTooLarge
		}
	}
	if !whole || len(digits) == 0 || len(digits) > len("9223372036854775807") {
		return 0, errNotRESP
	}
	return length, nil
}
