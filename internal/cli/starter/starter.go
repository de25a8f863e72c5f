// Package starter writes a first manifest for a keyspace. It only reports, and its comments say what was seen.
package starter

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/internal/keyspace/executor"
	"cacheguard.dev/cacheguard/internal/keyspace/report/tally"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/words"
)

const (
	maxPrefixes = 40
	// A prefix is taken for a cache, whose keys should all expire, if this share of them does.
	cachePercent = 90
	maxSizeLimit = 512 << 30
	day          = 24 * time.Hour
)

// ttlLimits are the values that max is rounded up to.
var ttlLimits = []time.Duration{time.Hour, 6 * time.Hour, day, 7 * day, 30 * day, 90 * day, 365 * day}

// Manifest returns a valid manifest for the keys that profiles describe, largest prefix first.
func Manifest(name string, settings redisconn.Settings, profiles []tally.Profile) ([]byte, error) {
	var out bytes.Buffer
	fmt.Fprintf(&out, `# A starter policy from cacheguard suggest. It only reports.
# Try it with cacheguard scan -f FILE. To act on a prefix, add action: Unlink to its bigKey,
# or base and action: Repair to its ttl.
apiVersion: %s
kind: %s
metadata:
  name: %s
spec:
`, v1alpha1.GroupVersion, v1alpha1.Kind, quote(name))
	writeRedis(&out, name, settings)
	written := 0
	for _, profile := range profiles {
		if profile.Prefix == "" || !utf8.ValidString(profile.Prefix) || written == maxPrefixes {
			continue
		}
		written++
		if written == 1 {
			out.WriteString("  prefixes:\n")
		}
		writePrefix(&out, profile)
	}
	out.WriteString("  # hotKeys: {}  # Needs Redis 8.6; on other servers, {source: Monitor}.\n")
	_, err := manifest.Read(bytes.NewReader(out.Bytes()))
	return out.Bytes(), err
}

func writeRedis(out *bytes.Buffer, name string, s redisconn.Settings) {
	var addresses []string
	for _, addr := range s.Addresses {
		addresses = append(addresses, quote(addr))
	}
	if s.Socket() == "" {
		fmt.Fprintf(out, "  redis:\n    addresses: [%s]\n", strings.Join(addresses, ", "))
	} else {
		// No host has a name under .invalid, so this policy cannot reach another server by mistake.
		fmt.Fprintf(out, "  redis:\n    addresses: [\"redis.invalid:6379\"]  # A manifest names no socket: write host:port here, or scan with --redis %s\n", quote(s.URL()))
	}
	if len(s.AddressMap) > 0 {
		out.WriteString("    addressMap:\n")
	}
	for _, from := range slices.Sorted(maps.Keys(s.AddressMap)) {
		fmt.Fprintf(out, "      %s: %s\n", quote(from), quote(s.AddressMap[from]))
	}
	if s.Database != 0 {
		fmt.Fprintf(out, "    database: %d\n", s.Database)
	}
	if s.Timeout > redisconn.DefaultTimeout {
		fmt.Fprintf(out, "    timeout: %s\n", v1alpha1.Duration(min(s.Timeout, time.Minute)))
	}
	if s.CurrentPassword() != "" {
		fmt.Fprintf(out, "    secretRef: %s  # For the operator. The CLI reads %s.\n", secretRef(name, "auth"), redisconn.PasswordEnv)
	}
	if s.TLS != nil {
		var fields []string
		if s.TLS.RootCAs != nil || len(s.TLS.Certificates) > 0 {
			fields = append(fields, "secretRef: "+secretRef(name, "tls"))
		}
		if s.TLS.ServerName != "" {
			fields = append(fields, "serverName: "+quote(s.TLS.ServerName))
		}
		fmt.Fprintf(out, "    tls: {%s}\n", strings.Join(fields, ", "))
	}
	if s.MasterName != "" {
		fmt.Fprintf(out, "    sentinel:\n      masterName: %s\n", quote(s.MasterName))
		if s.SentinelPassword != "" {
			fmt.Fprintf(out, "      secretRef: %s\n", secretRef(name, "sentinel"))
		}
	}
}

func writePrefix(out *bytes.Buffer, p tally.Profile) {
	seen := words.Plural(p.Keys, "key")
	if p.Bytes > 0 {
		seen += fmt.Sprintf(", %s, the largest %s", words.Bytes(p.Bytes), words.Bytes(p.MaxBytes))
	}
	fmt.Fprintf(out, "    - prefix: %s  # %s\n", quote(p.Prefix), seen)

	oftenBig := p.BigKeys > executor.TypoAllowance && executor.LooksMistyped(p.BigKeys, p.Keys, 1)
	if limits := v1alpha1.DefaultBigKey(); oftenBig && p.Bytes > 0 {
		fmt.Fprintf(out, "      bigKey: {maxSize: %s}  # Large keys are usual here: %s exceed the default limits.\n",
			v1alpha1.Size(min(2*p.P99Bytes, maxSizeLimit)), phrase.Percent(p.BigKeys, p.Keys))
	} else {
		fields := fmt.Sprintf("maxStringSize: %s, maxHashFields: %d, maxElements: %d", limits.MaxStringSize, limits.MaxHashFields, limits.MaxElements)
		if p.MaxUnlimitedBytes > phrase.HeavyBytes {
			fields += ", maxSize: " + v1alpha1.Size(phrase.HeavyBytes).String()
		}
		fmt.Fprintf(out, "      bigKey: {%s}\n", fields)
	}

	expiring := phrase.Percent(p.WithTTL, p.Keys) + " have a TTL"
	if p.WithTTL*100 < p.Keys*cachePercent {
		fmt.Fprintf(out, "      # ttl: {}  # %s. Uncomment this if all should.\n", expiring)
		return
	}
	fmt.Fprintf(out, "      ttl: {%s}  # %s, the longest %s.\n", ttlLimit(p.MaxTTL), expiring, phrase.Span(p.MaxTTL))
}

// ttlLimit leaves room above the longest TTL seen, which is what remained of a longer one.
func ttlLimit(longest time.Duration) string {
	for _, limit := range ttlLimits {
		if longest <= limit/2 {
			return "max: " + v1alpha1.Duration(limit).String()
		}
	}
	return ""
}

func secretRef(name, suffix string) string { return "{name: " + quote(name+"-"+suffix) + "}" }

// quote relies on Go's escapes for valid UTF-8 all being YAML's too.
func quote(text string) string { return strconv.Quote(text) }
