package keyname_test

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

func TestKeyname(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Key names")
}

var _ = DescribeTable("A masked name", func(name, shown string) {
	Expect(keyname.Show(name, true)).To(Equal(shown))
},
	Entry("keeps a run of 19", "s:0123456789abcdefghi", "s:0123456789abcdefghi"),
	Entry("shortens a run of 20", "s:0123456789abcdefghij:cart", "s:012345*:cart"),
	Entry("shortens a UUID", "{123e4567-e89b-12d3-a456-426614174000}", "{123e45*}"),
	Entry("shortens each part of a JWT", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0NTY3ODkwIn0", "eyJhbG*.eyJzdW*"),
	Entry("is escaped", "a\"\\\n\x1b\xff é", `a\"\\\n\x1b\xff \xc3\xa9`))

func FuzzShow(f *testing.F) {
	for _, name := range []string{"", "p:\xff\x1b[2J", "session:" + strings.Repeat("a", 40), strings.Repeat("<\\", 700), strings.Repeat("\x00", 300)} {
		f.Add(name)
	}
	printable, token := regexp.MustCompile(`^[ -~]*$`), regexp.MustCompile(`[A-Za-z0-9_+/=%-]{20}`)
	f.Fuzz(func(t *testing.T, name string) {
		g := NewWithT(t)
		for _, mask := range []bool{false, true} {
			shown := keyname.Show(name, mask)
			g.Expect(printable.MatchString(shown)).To(BeTrue())
			g.Expect(len(shown)).To(BeNumerically("<=", keyname.MaxShown))
			raw, err := strconv.Unquote(`"` + shown + `"`)
			g.Expect(err).NotTo(HaveOccurred())
			if mask {
				g.Expect(token.MatchString(raw)).To(BeFalse())
			} else if len(name) <= keyname.MaxShown/4 {
				g.Expect(raw).To(Equal(name))
			}
			short := keyname.Shorten(shown)
			_, err = strconv.Unquote(`"` + short + `"`)
			g.Expect(err).NotTo(HaveOccurred(), "an escape was split")
			g.Expect(json.Marshal(short)).To(WithTransform(func(b []byte) int { return len(b) }, BeNumerically("<=", keyname.MaxShort+2)))
		}
	})
}
