package walk

import (
	"time"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

func (w *Walker) memory() probe {
	var samples int64
	if w.Node.Known && !w.Node.ExactMemory {
		samples = firstSamples
	}
	return probe{
		name: "MEMORY USAGE",
		ask: func(args []any, key *facts.Key) []any {
			switch {
			case !w.plans[key.Rule.Index].Size:
				return args
			case samples > 0:
				return append(args, "MEMORY", "USAGE", &key.Name, "SAMPLES", firstSamples)
			}
			return append(args, "MEMORY", "USAGE", &key.Name)
		},
		number: func(key *facts.Key, bytes int64) {
			setMemory(key, bytes, samples)
			key.Untrusted = !w.Node.Known
		},
		refuse: func(key *facts.Key, err error) { key.BytesErr = err },
		// On another engine, TYPE tells whether the key has gone.
		nullIfGone: w.Node.Known,
	}
}

func setMemory(key *facts.Key, bytes, samples int64) {
	key.Bytes, key.Samples = bytes, samples
	// An answer too small to hold the samples has covered every element.
	if key.Bytes < samples*facts.MinSampleBytes || key.Length > 0 && key.Length <= samples {
		key.Samples = 0
	}
}

func (w *Walker) ttl() probe {
	var now time.Time
	return probe{
		name: "PTTL",
		ask:  func(args []any, key *facts.Key) []any { return when(args, w.plans[key.Rule.Index].TTL, key, "PTTL") },
		number: func(key *facts.Key, millis int64) {
			if now.IsZero() {
				now = w.Clock.Now()
			}
			key.TTL, key.ReadAt = time.Duration(min(millis, longestTTL.Milliseconds()))*time.Millisecond, now
			key.Gone = key.Gone || key.TTL < facts.NoTTL
		},
		refuse: func(key *facts.Key, err error) { key.TTLErr = err },
	}
}

func (w *Walker) frequency() probe {
	return probe{
		name: "OBJECT FREQ",
		ask: func(args []any, key *facts.Key) []any {
			return when(args, w.plans[key.Rule.Index].frequency, key, "OBJECT", "FREQ")
		},
		number:     func(key *facts.Key, frequency int64) { key.Frequency = frequency },
		refuse:     func(key *facts.Key, err error) { key.FrequencyErr = err },
		nullIfGone: true,
	}
}

func (w *Walker) keyType() probe {
	return probe{
		name: "TYPE",
		ask:  func(args []any, key *facts.Key) []any { return when(args, key.Type == "", key, "TYPE") },
		text: func(key *facts.Key, keyType string) {
			key.Type, key.Gone = keyType, keyType == "none"
			if key.ModuleType() {
				key.Samples = 0 // Nothing better than the module's own figure can be had.
				key.Untrusted = key.Untrusted || w.Node.UnknownModule
			}
		},
		refuse: func(key *facts.Key, err error) { key.LengthErr = err },
	}
}

// length has no name, because its command depends on the type and each can be blocked alone.
func (w *Walker) length() probe {
	return probe{
		ask: func(args []any, key *facts.Key) []any {
			command := facts.LengthCommand(key.Type)
			return when(args, command != "" && w.mayBeBig(key), key, command)
		},
		number: func(key *facts.Key, length int64) {
			key.Length = length
			if key.Elements() <= key.Samples {
				key.Samples = 0
			}
		},
		refuse: func(key *facts.Key, err error) { key.LengthErr = err },
	}
}

// preciseSamples returns how many elements a second MEMORY USAGE should visit, or 0 if none is needed.
func preciseSamples(key *facts.Key) int64 {
	switch limited := key.Rule.Limits.MaxSize > 0; {
	case key.Samples == 0 || key.Length == 0 || !limited && !key.Big() && key.Bytes <= remeasureBytes:
		return 0
	case key.Length <= totalsSamples || limited && !key.TooLong() && (key.Length <= facts.MaxSamples || !key.TooLarge()):
		return facts.MaxSamples
	case !key.TooLong() && key.TooLarge():
		return 0 // The figure in hand is the proof.
	}
	return estimateSamples
}

var preciseMemory = probe{
	name: "MEMORY USAGE",
	ask: func(args []any, key *facts.Key) []any {
		if samples := preciseSamples(key); samples > 0 {
			return append(args, "MEMORY", "USAGE", &key.Name, "SAMPLES", samples)
		}
		return args
	},
	number:     func(key *facts.Key, bytes int64) { setMemory(key, bytes, preciseSamples(key)) },
	refuse:     func(key *facts.Key, err error) { key.BytesErr = err },
	nullIfGone: true,
}

func (w *Walker) groups() probe {
	return probe{
		name: "XINFO GROUPS",
		ask: func(args []any, key *facts.Key) []any {
			return when(args, key.Type == facts.Stream && key.MeasuredForChange, key, "XINFO", "GROUPS")
		},
		list:   func(key *facts.Key, groups []any) { key.Groups = int64(len(groups)) },
		refuse: func(key *facts.Key, err error) { key.GroupsErr = err },
	}
}

// when appends a command whose last argument is the key, if it is needed. A pointer to the name, unlike
// the name, becomes an argument without an allocation.
func when(args []any, needed bool, key *facts.Key, words ...any) []any {
	if !needed {
		return args
	}
	return append(append(args, words...), &key.Name)
}
