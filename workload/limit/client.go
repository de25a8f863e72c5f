package limit

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/workload/internal/keyname"
)

// client is whoever a rule counts as one: an address or a name.
type client struct {
	addr netip.Addr
	name string
}

var globalClient = client{name: "all"}

const (
	// One subscriber usually holds a whole /64, and can send from any address in it.
	ipv6Bits = 64
	// Longer names are hashed, which bounds the length of a key.
	maxNameBytes = 64
)

func clientByAddress(addr netip.Addr) client {
	if !addr.IsValid() {
		return client{name: "unknown"}
	}
	if addr.Is6() {
		addr = netip.PrefixFrom(addr, ipv6Bits).Masked().Addr()
	}
	return client{addr: addr}
}

func clientByName(name string) client {
	if len(name) > maxNameBytes || !keyname.FitsCount(name) {
		return clientByHash(name)
	}
	return client{name: name}
}

func clientByHash(name string) client {
	sum := sha256.Sum256([]byte(name))
	return client{name: hex.EncodeToString(sum[:16])}
}

// String returns the client's part of its key.
func (c client) String() string {
	switch {
	case c.addr.Is4():
		return c.addr.String()
	case c.addr.Is6():
		return netip.PrefixFrom(c.addr, ipv6Bits).String()
	}
	return c.name
}

func (c *config) identify(r *rule, request *http.Request) client {
	switch r.by {
	case ByGlobal:
		return globalClient
	case ByHeader:
		// The value is often a credential, and key names are widely readable.
		if values := request.Header[r.header]; len(values) > 0 && values[0] != "" {
			return clientByHash(values[0])
		}
	}
	return clientByAddress(c.clientIP(request))
}

// ClientIP returns the address that a request came from: the peer's, or if the peer is a trusted proxy, the
// last address in X-Forwarded-For that is not one. It is the zero Addr if the peer has no IP address.
func (l *Limiter) ClientIP(request *http.Request) netip.Addr {
	return l.config.Load().clientIP(request)
}

func (c *config) clientIP(request *http.Request) netip.Addr {
	addr := parseHop(request.RemoteAddr)
	if !c.trusts(addr) {
		return addr
	}
	// Each proxy appends its peer, so all that lies left of the first untrusted address may be
	// forged by the client.
	for _, line := range slices.Backward(request.Header["X-Forwarded-For"]) {
		for line != "" {
			comma := strings.LastIndexByte(line, ',')
			hop := strings.Trim(line[comma+1:], " \t")
			line = line[:max(comma, 0)]
			if hop == "" {
				continue
			}
			earlier := parseHop(hop)
			if !earlier.IsValid() {
				return addr
			}
			addr = earlier
			if !c.trusts(addr) {
				return addr
			}
		}
	}
	return addr
}

func (c *config) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(c.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(addr) })
}

// parseHop reads an address with or without a port, in its one canonical form.
func parseHop(text string) netip.Addr {
	withPort, err := netip.ParseAddrPort(text)
	addr := withPort.Addr()
	if err != nil {
		addr, _ = netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	}
	return addr.Unmap().WithZone("")
}
