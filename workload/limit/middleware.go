package limit

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// match is a rule that applies to a request, with the client's bucket under it.
type match struct {
	rule   *rule
	bucket *bucket
	result result
}

// Middleware answers 429 to requests that are over a limit, and passes the others to next. Responses on
// limited paths carry RateLimit and RateLimit-Policy for the rule that has the fewest requests left.
func (l *Limiter) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var buffer [4]match
		matches, c := buffer[:0], l.config.Load()
		for _, r := range c.rules {
			if r.covers(request.URL.Path) {
				matches = append(matches, match{rule: r, bucket: l.bucket(r, c.identify(r, request))})
			}
		}
		if len(matches) > 0 {
			r, decision := decideAll(matches)
			r.writeHeaders(w.Header(), decision)
			if !decision.Allowed {
				r.refused.Inc()
				r.writeRefusal(w, decision)
				return
			}
		}
		next.ServeHTTP(w, request)
	})
}

// decideAll takes a permit from every rule or from none, and returns the decision that matters most.
func decideAll(matches []match) (*rule, Decision) {
	for _, m := range matches[1:] {
		if decision, refused := m.bucket.cachedRefusal(); refused {
			return m.rule, decision
		}
	}
	tightest := &matches[0]
	for i := range matches {
		m := &matches[i]
		m.result = m.bucket.take()
		if !m.result.Allowed {
			for _, earlier := range matches[:i] {
				earlier.bucket.refund(earlier.result)
			}
			return m.rule, m.result.Decision
		}
		if m.result.Remaining < tightest.result.Remaining {
			tightest = m
		}
	}
	for _, m := range matches {
		m.rule.allowed.Inc()
	}
	return tightest.rule, tightest.result.Decision
}

// covers looks at the path both as sent and as cleaned, because routers differ in which they serve.
func (r *rule) covers(sent string) bool {
	return len(r.paths) == 0 || r.coversExactly(sent) || r.coversExactly(path.Clean(sent))
}

func (r *rule) coversExactly(requested string) bool {
	return slices.ContainsFunc(r.paths, func(p string) bool {
		rest, ok := strings.CutPrefix(requested, p)
		return ok && (rest == "" || rest[0] == '/')
	})
}

func (r *rule) writeHeaders(header http.Header, decision Decision) {
	text := append(make([]byte, 0, 96), '"')
	text = append(append(text, r.name...), `";r=`...)
	text = append(strconv.AppendInt(text, int64(decision.Remaining), 10), ";t="...)
	text = strconv.AppendInt(text, seconds(decision.Reset), 10)
	header["Ratelimit"] = []string{string(text)}
	header["Ratelimit-Policy"] = r.policy
}

// writeRefusal answers with an RFC 9457 problem. A rule's name holds nothing that JSON would escape.
func (r *rule) writeRefusal(w http.ResponseWriter, decision Decision) {
	wait := max(seconds(decision.Reset), 1)
	w.Header().Set("Retry-After", strconv.FormatInt(wait, 10))
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(http.StatusTooManyRequests)
	fmt.Fprintf(w, `{"type":"about:blank","title":"Too Many Requests","status":429,`+
		`"detail":"The limit \"%s\" allows %d requests in %g s. Try again in %d s."}`+"\n", r.name, r.requests, r.per.Seconds(), wait)
}

// seconds rounds up, so that a client which waits that long has waited long enough.
func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }
