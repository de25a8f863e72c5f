package server

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

var (
	// Another engine that calls itself Redis gives itself away by a field such as dragonfly_version.
	knownVersions = []string{"redis_version", "valkey_version", "gcc_version"}
	// The modules of Redis and Valkey themselves, which report the memory of their keys or have none.
	knownModules = []string{"vectorset", "ReJSON", "json", "bf", "timeseries", "search", "lua", "RedisCompat"}
	moduleName   = regexp.MustCompile(`(?m)^module:name=([^,]*)`)
)

// engineOf judges a server by the name and version that it gives, and by its reply to INFO, which may be empty.
// The reply's text is for the modules, which all have one field name.
func engineOf(name, version string, info facts.Info, reply string) facts.Engine {
	engine := facts.Engine{Known: version != "" && info["mem_allocator"] != ""}
	for field := range info {
		if strings.HasSuffix(field, "_version") && !slices.Contains(knownVersions, field) {
			engine.Known = false
		}
	}
	for _, module := range moduleName.FindAllStringSubmatch(reply, -1) {
		if !slices.Contains(knownModules, module[1]) {
			engine.UnknownModule = true
		}
	}
	engine.ExactMemory = engine.Known && name == "redis" && atLeast(version, 8, 4)
	engine.FieldTTLs = name == "redis" && atLeast(version, 7, 4) || name == "valkey" && atLeast(version, 9, 0)
	engine.KeepsKeysizes = info.HasKeysizes() || engine.Known && strings.Contains(reply, "# Keysizes")
	return engine
}

// atLeast reports whether a version such as "8.4.1" is major.minor or later.
func atLeast(version string, major, minor int) bool {
	var has [2]int
	_, _ = fmt.Sscanf(version, "%d.%d", &has[0], &has[1]) // A part that is no number stays 0.
	return slices.Compare(has[:], []int{major, minor}) >= 0
}
