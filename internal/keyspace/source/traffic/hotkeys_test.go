package traffic

import (
	"bufio"
	"encoding/json"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

func TestHot(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Hot keys")
}

// reply builds what go-redis returns for a RESP reply, from the same shape in JSON.
func reply(text string) any {
	var decoded any
	_ = json.Unmarshal([]byte(text), &decoded) // Text that is not JSON stands for a nil reply.
	var convert func(any) any
	convert = func(value any) any {
		switch value := value.(type) {
		case float64:
			return int64(value)
		case []any:
			for i := range value {
				value[i] = convert(value[i])
			}
		}
		return value
	}
	return convert(decoded)
}

const twoSeconds = `[["tracking-active", 0, "collection-start-time-unix-ms", 5, "collection-duration-ms", 2000,
"all-commands-all-slots-us", 1000, "net-bytes-all-commands-all-slots", 1000,
"by-cpu-time-us", ["costly", 600, "busy", 300], "by-net-bytes", ["busy", 400, "costly", 10]]]`

var limits = v1alpha1.HotKeys{MaxRequestsPerSecond: 1000, MaxBytesPerSecond: 1 << 20}

var _ = Describe("A HOTKEYS run", func() {
	It("does not take a few costly requests for many", func() {
		r, err := parseRun(reply(twoSeconds))
		Expect(err).NotTo(HaveOccurred())
		Expect(r.judge(20_000, limits)).To(ConsistOf(And(HaveField("Name", "busy"), HaveField("Message", HavePrefix("about 3000 requests")))))
	})

	It("is unusable in any other form", func() {
		for _, text := range []string{`null`, `[]`, `[["key", "a", "qps", 5]]`} {
			Expect(parseRun(reply(text))).Error().To(BeAssignableToTypeOf(unusable{}))
		}
	})
})

var _ = Describe("A MONITOR sample", func() {
	commands := server.Commands{"set": {FirstKeyPos: 1, LastKeyPos: 1, StepCount: 1}}
	count := func(text string) (map[string]int64, error) {
		seen := requestCounts{counts: map[string]int64{}}
		return seen.counts, seen.count(bufio.NewReaderSize(strings.NewReader(text), maxLine), commands, 0)
	}
	const set = `+1.5 [0 lua] "set" "a" "v"` + "\r\n"

	It("counts one database's keys, and reads nothing into long values", func() {
		counts, err := count(set + `+1.5 [1 [::1]:5] "SET" "b" "v"` + "\r\n" + `+1.5 [0 [::1]:5] "SET" "a" "` + strings.Repeat("x", maxLine) + set)
		Expect(err).To(MatchError(io.EOF))
		Expect(counts).To(Equal(map[string]int64{"a": 2}))
	})

	It("ends when it is full", func() {
		Expect(count(strings.Repeat(set, maxRequests+5))).To(Equal(map[string]int64{"a": maxRequests}))
	})
})

func FuzzParseRun(f *testing.F) {
	f.Add(twoSeconds)
	f.Add(`[["collection-start-time-unix-ms", 1, "by-net-bytes", [1, "a", "b"]]]`)
	f.Fuzz(func(t *testing.T, text string) {
		if r, err := parseRun(reply(text)); err == nil {
			NewWithT(t).Expect(len(r.judge(1e6, limits))).To(BeNumerically("<=", len(r.cpu.keys)+len(r.net.keys)))
		}
	})
}

func FuzzParseRequest(f *testing.F) {
	f.Add("a\xff\"] \"\\\n")
	f.Add(`+1 [0 x] "GET" "a`)
	f.Fuzz(func(t *testing.T, text string) {
		parseRequest([]byte(text))
		name := text[:min(len(text), keyname.MaxShown/4)]
		database, args := parseRequest([]byte(`+1.5 [3 unix:/run/redis] "GET" "` + keyname.Show(name, false) + "\"\r\n"))
		NewWithT(t).Expect([]any{database, args}).To(Equal([]any{3, []string{"GET", name}}))
	})
}
