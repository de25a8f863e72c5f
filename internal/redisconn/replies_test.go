package redisconn

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// randomReply writes a valid reply of any RESP2 or RESP3 type, and returns how many elements are inside it.
func randomReply(random *rand.Rand, out *strings.Builder, depth int) (elements int) {
	kinds := "+-:_,#($=!nN*~>%|"
	if depth == 6 {
		kinds = kinds[:12]
	}
	switch kind := kinds[random.IntN(len(kinds))]; kind {
	case 'n':
		out.WriteString("$-1\r\n")
	case 'N':
		out.WriteString("*-1\r\n")
	case '$', '=', '!':
		body := strings.Repeat("*99999999999\r\n", 5)[:random.IntN(70)] // It must not be taken for a header.
		fmt.Fprintf(out, "%c%d\r\n%s\r\n", kind, len(body), body)
	case '*', '~', '>', '%', '|':
		count := random.IntN(4)
		fmt.Fprintf(out, "%c%d\r\n", kind, count)
		count = map[byte]int{'*': count, '~': count, '>': count, '%': 2 * count, '|': 2*count + 1}[kind]
		for range count {
			elements += 1 + randomReply(random, out, depth+1)
		}
	default:
		fmt.Fprintf(out, "%c%s\r\n", kind, strings.Repeat("9", random.IntN(40)))
	}
	return elements
}

func addInPieces(random *rand.Rand, meter *replyMeter, stream []byte) (err error) {
	for len(stream) > 0 && err == nil {
		n := 1 + random.IntN(min(len(stream), 1<<random.IntN(10)))
		err, stream = meter.add(stream[:n]), stream[n:]
	}
	return err
}

func TestValidRepliesCostTheirBytesAndElementsHoweverTheyAreSplit(t *testing.T) {
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var stream strings.Builder
		elements := randomReply(random, &stream, 0) + randomReply(random, &stream, 0)
		var meter replyMeter
		err := addInPieces(random, &meter, []byte(stream.String()))
		if want := stream.Len() + elements*elementCost; err != nil || meter.cost != want || meter.depth+meter.body+meter.line != 0 {
			t.Fatalf("%q: %v; want cost %d and no unfinished reply, got %+v", stream.String(), err, want, meter)
		}
	}
}

func FuzzSplittingChangesNoVerdict(f *testing.F) {
	for _, stream := range []string{"%1\r\n+modules\r\n*99999999999\r\n", "*2\r\n$1\r\na\r\n|1\r\n:1\r\n_\r\n#t\r\n", "$000000000000000000000001\r\n", "\n"} {
		f.Add([]byte(stream), uint64(1))
	}
	f.Fuzz(func(t *testing.T, stream []byte, seed uint64) {
		var whole, split replyMeter
		wholeErr, splitErr := whole.add(stream), addInPieces(rand.New(rand.NewPCG(seed, 0)), &split, stream)
		if (wholeErr == nil) != (splitErr == nil) || wholeErr == nil && (whole.cost != split.cost || whole.depth != split.depth) {
			t.Fatalf("whole: %v, %+v; split: %v, %+v", wholeErr, whole, splitErr, split)
		}
	})
}

// BenchmarkReplyMeter measures what the limits add to each key of a scan: its name, its size and its TTL.
func BenchmarkReplyMeter(b *testing.B) {
	const keys = 1000
	page := []byte(fmt.Sprintf("*2\r\n$6\r\n123456\r\n*%d\r\n", keys) + strings.Repeat("$19\r\nsession:01234567890\r\n", keys) +
		strings.Repeat(":104\r\n", keys) + strings.Repeat(":3599000\r\n", keys))
	for b.Loop() {
		var meter replyMeter
		if err := meter.add(page); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/keys, "ns/key")
}
