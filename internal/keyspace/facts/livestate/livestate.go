// Package livestate recognises the keys of job queues, locks, sessions and caches by their names and types.
// It sends nothing to Redis: where a name is not enough, it says which other keys to look for.
package livestate

import (
	"slices"

	"github.com/dustin/go-humanize"
)

// WhySpared ends the message of a finding about a queue or a lock that an action left alone.
const WhySpared = "queues and locks are changed only under allowLiveState"

// Match is one thing that a key may be.
type Match struct {
	// Client is the library that writes such keys. It is empty for a lock known only by its usual name.
	Client string
	// Live is true for a part of a job queue and for a lock, which actions spare. Sessions, caches and
	// a queue's history are only labelled.
	Live bool
	// Companions are the full names of other keys in the same database. The match holds only if at least
	// one of them exists. If there are none, the key's name and type suffice.
	Companions []string

	role *role
}

// Matches returns what a key may be, most specific first. The first whose companions hold is the answer.
// keyType is as TYPE names it.
func Matches(name, keyType string) []Match {
	var matches []Match
	for _, row := range rowsByType[keyType] {
		if len(row.companions) > 0 && len(name) > maxQueueName {
			continue
		}
		parts, found := row.match(name)
		if !found {
			continue
		}
		match := Match{Client: row.client, Live: row.role.live, role: row.role}
		if len(row.companions) == 0 {
			return append(matches, match)
		}
		for _, template := range row.companions {
			match.Companions = append(match.Companions, companionNames(template, name, parts)...)
		}
		match.Companions = slices.DeleteFunc(match.Companions, func(companion string) bool { return asksFor(matches, companion) })
		if len(match.Companions) > 0 {
			matches = append(matches, match)
		}
	}
	return matches
}

// asksFor reports whether one of the matches has the companion. A later match could never win by it.
func asksFor(matches []Match, companion string) bool {
	return slices.ContainsFunc(matches, func(m Match) bool { return slices.Contains(m.Companions, companion) })
}

// Describe says what the key is, and what to do in place of changing it: "Celery queue, 17,001 jobs waiting:
// look for stopped workers". length is the key's number of elements, or 0 if that was not measured.
func (m Match) Describe(length int64) string {
	if m.role == nil {
		return m.Client
	}
	text := m.role.name
	if m.Client != "" {
		text = m.Client + " " + text
	}
	switch {
	case m.role.jobsAre == "" || length <= 0:
	case length == 1:
		text += ", 1 job " + m.role.jobsAre
	default:
		text += ", " + humanize.Comma(length) + " jobs " + m.role.jobsAre
	}
	if m.role.cure != "" {
		text += ": " + m.role.cure
	}
	return text
}
