package walk

import (
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/rule"
)

func (w *Walker) memory() question {
	var samples int64
	if w.Node.Known && !w.Node.ExactMemory {
		samples = surveySamples
	}
	return question{
		name: "MEMORY USAGE",
		ask: func(args []any, key *rule.Key) []any {
			switch {
			case !w.plans[key.Rule.Index].Size:
				return args
			case samples > 0:
				return append(args, "MEMORY", "USAGE", &key.Name, "SAMPLES", surveySamples)
			}
			return append(args, "MEMORY", "USAGE", &key.Name)
		},
		answer: func(key *rule.Key, reply *redis.Cmd) {
			setMemory(key, reply, samples)
			key.Untrusted = !w.Node.Known
		},
		refuse: func(key *rule.Key, err error) { key.BytesErr = err },
	}
}

func setMemory(key *rule.Key, reply *redis.Cmd, samples int64) {
	key.Bytes, _ = reply.Int64()
	key.Samples = samples
	// An answer too small to hold the samples has covered every element.
	if key.Bytes < samples*rule.MinSampleBytes || key.Length > 0 && key.Length <= samples {
		key.Samples = 0
	}
}

func (w *Walker) ttl() question {
	var now time.Time
	return question{
		name: "PTTL",
		ask:  func(args []any, key *rule.Key) []any { return when(args, w.plans[key.Rule.Index].TTL, key, "PTTL") },
		answer: func(key *rule.Key, reply *redis.Cmd) {
			if now.IsZero() {
				now = time.Now()
			}
			millis, _ := reply.Int64()
			key.TTL, key.ReadAt = time.Duration(min(millis, longestTTL.Milliseconds()))*time.Millisecond, now
			key.Gone = key.Gone || key.TTL < rule.NoTTL
		},
		refuse: func(key *rule.Key, err error) { key.TTLErr = err },
	}
}

func (w *Walker) frequency() question {
	return question{
		name: "OBJECT FREQ",
		ask: func(args []any, key *rule.Key) []any {
			return when(args, w.plans[key.Rule.Index].Frequency, key, "OBJECT", "FREQ")
		},
		answer: func(key *rule.Key, reply *redis.Cmd) { key.Frequency, _ = reply.Int64() },
		refuse: func(key *rule.Key, err error) { key.FrequencyErr = err },
	}
}

func (w *Walker) keyType() question {
	return question{
		name: "TYPE",
		ask:  func(args []any, key *rule.Key) []any { return when(args, key.Type == "", key, "TYPE") },
		answer: func(key *rule.Key, reply *redis.Cmd) {
			key.Type, _ = reply.Text()
			key.Gone = key.Type == "none"
			if key.ModuleType() {
				key.Samples = 0 // Nothing better than the module's own figure can be had.
				key.Untrusted = key.Untrusted || w.Node.UnknownModule
			}
		},
		refuse: func(key *rule.Key, err error) { key.LengthErr = err },
	}
}

// length has no name, because its command depends on the type and each can be blocked alone.
func (w *Walker) length() question {
	return question{
		ask: func(args []any, key *rule.Key) []any {
			command := rule.LengthCommand(key.Type)
			return when(args, command != "" && w.mayBeBig(key), key, command)
		},
		answer: func(key *rule.Key, reply *redis.Cmd) {
			if key.Length, _ = reply.Int64(); key.Elements() <= key.Samples {
				key.Samples = 0
			}
		},
		refuse: func(key *rule.Key, err error) { key.LengthErr = err },
	}
}

// closerSamples returns how many elements a second MEMORY USAGE should visit, or 0 if none is needed.
func closerSamples(key *rule.Key) int64 {
	switch limited := key.Rule.Limits.MaxSize > 0; {
	case key.Samples == 0 || key.Length == 0 || !limited && !key.Big() && key.Bytes <= suspectBytes:
		return 0
	case key.Length <= totalsSamples || limited && !key.TooLong() && (key.Length <= rule.MaxSamples || !key.TooLarge()):
		return rule.MaxSamples
	case !key.TooLong() && key.TooLarge():
		return 0 // The figure in hand is the proof.
	}
	return estimateSamples
}

var closerMemory = question{
	name: "MEMORY USAGE",
	ask: func(args []any, key *rule.Key) []any {
		if samples := closerSamples(key); samples > 0 {
			return append(args, "MEMORY", "USAGE", &key.Name, "SAMPLES", samples)
		}
		return args
	},
	answer: func(key *rule.Key, reply *redis.Cmd) { setMemory(key, reply, closerSamples(key)) },
	refuse: func(key *rule.Key, err error) { key.BytesErr = err },
}

func (w *Walker) groups() question {
	return question{
		name: "XINFO GROUPS",
		ask: func(args []any, key *rule.Key) []any {
			mayChange := w.plans[key.Rule.Index].Protections || key.Rule.Unlinks() && key.Big()
			return when(args, key.Type == rule.Stream && mayChange, key, "XINFO", "GROUPS")
		},
		answer: func(key *rule.Key, reply *redis.Cmd) {
			groups, _ := reply.Slice()
			key.Groups = int64(len(groups))
		},
		refuse: func(key *rule.Key, err error) { key.GroupsErr = err },
	}
}

// when appends a command whose last argument is the key, if it is needed. A pointer to the name, unlike
// the name, becomes an argument without an allocation.
func when(args []any, needed bool, key *rule.Key, words ...any) []any {
	if !needed {
		return args
	}
	return append(append(args, words...), &key.Name)
}
