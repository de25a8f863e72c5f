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
	Entry("keeps a path of plain words", "page:/products/home-garden/v2/1001", "page:/products/home-garden/v2/1001"),
	Entry("shortens a path with a token in it", "page:/reset/9f86d081884c7d65", "page:/reset*"),
	Entry("shortens base64 with slashes", "t:QmFzZS/BzaXh0e/BmbLVyIQ==", "t:QmFzZS*"),
	Entry("shortens a passphrase", "t:/correct-horse-battery-staple", "t:/corre*"),
	Entry("is escaped", "a\"\\\n\x1b\xff é", `a\"\\\n\x1b\xff \xc3\xa9`))

var _ = It("A masked key ends with the start of its SHA-256, and no other does", func() {
	Expect(keyname.Key("s:0123456789abcdefghij", true)).To(Equal("s:012345*#fd56e63b2f74"))
	Expect(keyname.Key("s:0123456789abcdefghij", false)).To(Equal("s:0123456789abcdefghij"))
	Expect(keyname.Key("s:1", true)).To(Equal("s:1"))
})

func FuzzShow(f *testing.F) {
	for _, name := range []string{"", "p:\xff\x1b[2J", "session:" + strings.Repeat("a", 40), strings.Repeat("<\\", 700), strings.Repeat("\x00", 300)} {
		f.Add(name)
	}
	printable, token := regexp.MustCompile(`^[ -~]*$`), regexp.MustCompile(`[A-Za-z0-9_+/=%-]{20,}`)
	f.Fuzz(func(t *testing.T, name string) {
		g := NewWithT(t)
		for _, mask := range []bool{false, true} {
			shown := keyname.Key(name, mask)
			g.Expect(printable.MatchString(shown)).To(BeTrue())
			g.Expect(len(shown)).To(BeNumerically("<=", keyname.MaxShown))
			raw, err := strconv.Unquote(`"` + shown + `"`)
			g.Expect(err).NotTo(HaveOccurred())
			if mask {
				for _, run := range token.FindAllString(raw, -1) {
					g.Expect(run).To(MatchRegexp(`^([a-z_-]{0,16}|v?[0-9]{1,10})(/([a-z_-]{0,16}|v?[0-9]{0,10}))+$`), "only a path stays whole")
				}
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
