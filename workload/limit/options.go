package limit

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"cacheguard.dev/cacheguard/workload/internal/option"
)

// Algorithm is a way to count requests.
type Algorithm int

const (
	// SlidingWindow holds the limit over every stretch of the period's length.
	SlidingWindow Algorithm = iota
	// FixedWindow counts from a client's first request to the end of the period, then starts again.
	FixedWindow
)

// By says whose requests are counted together.
type By int

const (
	// ByClientIP counts each IPv4 address, and each IPv6 /64, apart.
	ByClientIP By = iota
	// ByGlobal counts everybody together.
	ByGlobal
	// ByHeader counts each value of Rule.Header apart, and requests without it by their address.
	ByHeader
)

// Rule is one limit, shared by every replica that has a rule of the same name.
type Rule struct {
	// Name appears in response headers, in metrics and in the key rate:<name>:<client>.
	Name string
	// Paths are the URL paths that Middleware limits, each with everything below it. None means all.
	Paths []string
	// Requests is how many requests one client may make in each period.
	Requests int
	// Per is the period, from 100ms to 24h.
	Per       time.Duration
	Algorithm Algorithm
	By        By
	// Header names the client, with ByHeader.
	Header string
}

// Options configure a Limiter. The zero value limits nothing.
type Options struct {
	// Rules are the limits. A request must pass every rule whose paths match.
	Rules []Rule
	// TrustedProxies are the peers whose X-Forwarded-For header is believed.
	TrustedProxies []netip.Prefix
	// Timeout is how long Redis may take before the replica counts alone. The default is 1s.
	Timeout time.Duration
	// Registerer receives the metrics. Nil means none. Update ignores it.
	Registerer prometheus.Registerer
	// Logger is told when Redis is lost and found. The default is slog's. Update ignores it.
	Logger *slog.Logger
}

var ruleName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

func (o Options) validate() error {
	if err := option.AtLeast("Timeout", o.Timeout, 0); err != nil {
		return fmt.Errorf("limit: %w", err)
	}
	for i, proxy := range o.TrustedProxies {
		if !proxy.IsValid() {
			return fmt.Errorf("limit: TrustedProxies[%d] is not a valid prefix", i)
		}
	}
	seen := map[string]bool{}
	for _, rule := range o.Rules {
		if err := rule.validate(); err != nil {
			return fmt.Errorf("limit: rule %q: %w", rule.Name, err)
		}
		if seen[rule.Name] {
			return fmt.Errorf("limit: two rules are named %q", rule.Name)
		}
		seen[rule.Name] = true
	}
	return nil
}

func (r Rule) validate() error {
	switch {
	case !ruleName.MatchString(r.Name):
		return errors.New("the name must be 1 to 63 letters, digits, '_', '.' and '-'")
	case r.Algorithm != SlidingWindow && r.Algorithm != FixedWindow:
		return errors.New("the algorithm must be SlidingWindow or FixedWindow")
	case r.By < ByClientIP || r.By > ByHeader:
		return errors.New("clients must be told apart ByClientIP, ByGlobal or ByHeader")
	case (r.By == ByHeader) != (r.Header != ""):
		return errors.New("a Header goes with ByHeader: set both or neither")
	}
	for _, path := range r.Paths {
		if !strings.HasPrefix(path, "/") || strings.Contains(path, "*") {
			return fmt.Errorf("the path %q must start with / and hold no wildcard", path)
		}
	}
	return cmp.Or(option.Between("Requests", r.Requests, 1, maxRequests), option.Between("Per", r.Per, 100*time.Millisecond, 24*time.Hour))
}
