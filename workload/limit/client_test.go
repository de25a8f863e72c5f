package limit_test

import (
	"net/http"
	"net/netip"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/workload/limit"
)

// proxied trusts 10.0.0.0/8 and fd00::/8.
var proxied, _ = limit.New(nil, limit.Options{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8")}})

func clientIP(peer string, forwarded ...string) string {
	return proxied.ClientIP(&http.Request{RemoteAddr: peer, Header: http.Header{"X-Forwarded-For": forwarded}}).String()
}

var _ = DescribeTable("ClientIP", func(want, peer string, forwarded ...string) {
	Expect(clientIP(peer, forwarded...)).To(Equal(want))
},
	Entry("ignores the header of an untrusted peer", "192.0.2.1", "192.0.2.1:1", "192.0.2.9"),
	Entry("is the proxy when that forwards nobody", "10.0.0.1", "10.0.0.1:1"),
	Entry("skips a chain of proxies", "192.0.2.1", "10.0.0.1:1", "192.0.2.9, 192.0.2.1,10.0.0.2 , fd00::1"),
	Entry("reads repeated headers as one list", "192.0.2.1", "10.0.0.1:1", "192.0.2.9", "192.0.2.1", "10.0.0.2,"),
	Entry("is the first hop when all are trusted", "10.0.0.3", "10.0.0.1:1", "10.0.0.3, 10.0.0.2"),
	Entry("stops at a hop that is no address", "10.0.0.2", "10.0.0.1:1", "192.0.2.9, unknown, 10.0.0.2"),
	Entry("drops a port", "192.0.2.1", "10.0.0.1:1", "192.0.2.1:5000"),
	Entry("drops brackets", "2001:db8::1", "10.0.0.1:1", "[2001:db8::1]"),
	Entry("reads IPv4 written as IPv6", "192.0.2.1", "[::ffff:10.0.0.1]:1", "::ffff:192.0.2.1"),
	Entry("drops a zone", "fe80::1", "[fd00::1%eth0]:1", "fe80::1%eth0"),
	Entry("is no address for a Unix socket", "invalid IP", "@", "192.0.2.9"),
)

// Whatever a client writes in the header, it is known by the address that the first trusted proxy saw.
func FuzzClientIP(f *testing.F) {
	for _, seed := range []string{"", ",", "10.0.0.9", "192.0.2.9, 10.0.0.9", "[::1]:80", "\"a,b\"", "fe80::1%", " ,\t,", "[", "::ffff:10.0.0.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		g := NewWithT(t)
		g.Expect(clientIP("192.0.2.1:1", written)).To(Equal("192.0.2.1"))
		g.Expect(clientIP("10.0.0.1:1", written+", 192.0.2.1, 10.0.0.2")).To(Equal("192.0.2.1"))
		g.Expect(clientIP("10.0.0.1:1", written, "192.0.2.1")).To(Equal("192.0.2.1"))
		addr, err := netip.ParseAddr(clientIP("10.0.0.1:1", written))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(addr).To(Equal(addr.Unmap().WithZone("")))
	})
}
