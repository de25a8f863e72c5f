package facts

import (
	"strings"
	"time"
)

// Shard is one server, or whatever else holds a part of the keys.
type Shard struct {
	Identity
	Engine
	// Info is the server's latest INFO, or empty, with InfoErr saying why.
	Info    Info
	InfoErr error
	// Config holds those of the settings that scans depend on which the server would tell.
	Config    map[string]string
	ConfigErr error
	// TouchErr is why reading lengths counts as using a key, if it does.
	TouchErr error

	SlowLog SlowLog
	Access  Access
	// EvictableChange is how much more memory is in keys with a TTL than when the keys were measured.
	EvictableChange int64
}

// LazyExpiry reports whether the server is known to free expired keys in the background.
func (s *Shard) LazyExpiry() bool { return s.Config["lazyfree-lazy-expire"] == "yes" }

// EvictsKeysWithTTL reports whether a key can be evicted once it has a TTL, and not before.
func (s *Shard) EvictsKeysWithTTL() bool {
	return s.Info.Int("maxmemory") > 0 && strings.HasPrefix(s.Info["maxmemory_policy"], "volatile-")
}

// Identity says which server an address leads to.
type Identity struct {
	// ID is the server's run_id, the same under every address. For a server with none of its own it is the address.
	ID      string `json:"id"`
	Address string `json:"address"`
	// Version is such as "redis 8.8.0" or "valkey 9.1.0".
	Version string `json:"version,omitempty"`
	Replica bool   `json:"replica,omitempty"`
	// KeysAtLogin is the size of the database, or 0 if INFO does not say.
	KeysAtLogin int64 `json:"-"`
}

// Engine says how far a server's answers about a key can be trusted.
type Engine struct {
	// Known is true if INFO identifies Redis or Valkey. Other engines imitate MEMORY USAGE, and cap its samples or
	// leave out values that are on disk.
	Known bool
	// ExactMemory is true if MEMORY USAGE does not sample.
	ExactMemory bool
	// UnknownModule is true if a module is loaded that may not report the memory of its keys.
	UnknownModule bool
	// FieldTTLs is true if the fields of a hash can have TTLs.
	FieldTTLs bool
	// KeepsKeysizes is true if INFO has the keysizes section, which is a bare heading while there are no keys.
	// Some services answer for any section that way, but they leave it out of a plain INFO.
	KeepsKeysizes bool
}

// SlowLog holds the entries of a server's slow log that the policy calls slow.
type SlowLog struct {
	Entries []SlowCommand
	// Err is why there may be more.
	Err error
}

// SlowCommand is one run of a command. Of its arguments, only the first key is kept. Command is safe to show.
type SlowCommand struct {
	Time         time.Time
	Duration     time.Duration
	Command, Key string
}

// Access says who may use a server.
type Access struct {
	NoPassword bool
	// Allowed names the commands that stall or empty a server, which its default user may run. Enabled names those
	// that exist, though who may run them is not known.
	Allowed, Enabled []string
	// Err is why there may be more.
	Err error
}
