package keyspace_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/match"
	"cacheguard.dev/cacheguard/test/fixture"
)

// modelKey is a key as the model knows it.
type modelKey struct {
	kind          string
	length, bytes int64
	ttl           time.Duration
	consumed      bool
	// live is true for a lock or a queue, and fieldTTLs for a hash whose fields all expire.
	live, fieldTTLs bool
}

// world is a random keyspace and policy.
type world struct {
	keys    map[string]*modelKey
	spec    v1alpha1.CacheGuardSpec
	foreign []match.ForeignPrefix
}

var modelPrefixes = []string{"", "a", "a:", "a:b:", "a*", "a[b]", "b:", `b\`, "\xc3\xa9"}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// plainlyBig is the length of a string that breaks the default limits.
const plainlyBig = 10<<10 + 1

func newWorld(random *rand.Rand, flavor fixture.Flavor) world {
	w := world{keys: map[string]*modelKey{}, spec: policy()}
	for i := range 20 + random.IntN(120) {
		name := pick(random, modelPrefixes...) + pick(random, "", "b", ":", "\xff\x00") + fmt.Sprint(i)
		key := &modelKey{
			kind:   pick(random, "string", "hash", "list", "set", "zset", "stream"),
			length: pick[int64](random, 1, 2, 9, 10, 11, 49, 50, 51, 200), consumed: random.IntN(3) == 0,
			ttl: pick(random, 0, 30*time.Minute, 5*time.Hour),
		}
		switch special := random.IntN(3) == 0; {
		case special && key.kind == "string":
			name, key.live = name+":lock", true
		case special && key.kind == "list":
			name, key.live = name+":rq:queue:default", true
		case special && key.kind == "hash":
			key.fieldTTLs = flavor != fixture.Redis6 && key.ttl == 0
		case random.IntN(6) == 0 && key.kind == "string":
			key.length = plainlyBig
		}
		w.keys[name] = key
	}
	for _, name := range modelPrefixes {
		prefix := v1alpha1.Prefix{Prefix: name, AllowLiveState: random.IntN(3) == 0}
		act := func(action v1alpha1.Action) v1alpha1.Action {
			if name == "" {
				return v1alpha1.ActionReport
			}
			return pick(random, action, action, v1alpha1.ActionReport)
		}
		if random.IntN(4) > 0 {
			prefix.BigKey = &v1alpha1.BigKey{
				MaxSize: pick[v1alpha1.Size](random, 0, 0, 300, 2000), MaxStringSize: pick[v1alpha1.Size](random, 0, 10, 50),
				MaxHashFields: pick[int32](random, 0, 10, 50), MaxElements: pick[int32](random, 0, 1, 10, 50),
				Action: act(v1alpha1.ActionUnlink), MaxUnlinkPercent: pick[int32](random, 1, 50, 100, 100),
			}
		}
		if random.IntN(2) == 0 {
			prefix.TTL = &v1alpha1.TTL{
				Base: v1alpha1.Duration(time.Hour), Max: v1alpha1.Duration(pick(random, 0, 2*time.Hour)),
				Action: act(v1alpha1.ActionRepair), MaxCutPercent: pick[int32](random, 1, 30, 100),
			}
		}
		switch random.IntN(8) {
		case 0:
			w.spec.Prefixes = append(w.spec.Prefixes, v1alpha1.Prefix{Prefix: name, Ignore: true})
		case 1, 2, 3:
			w.spec.Prefixes = append(w.spec.Prefixes, prefix)
		}
	}
	w.spec.Scan.MaxUnlinksPerHour, w.spec.Scan.DryRun = new(pick[int32](random, 0, 3, 1000, 1000)), random.IntN(8) == 0
	if random.IntN(4) == 0 {
		w.foreign = []match.ForeignPrefix{{Guard: "other", Prefix: pick(random, modelPrefixes...)}}
	}
	return w
}

func (w world) write(r *fixture.Redis) {
	pipe := r.Client.Pipeline()
	pipe.FlushAll(ctx)
	for name, key := range w.keys {
		pipe.Eval(ctx, `local key = KEYS[1]
for i = 1, ARGV[2] do
  redis.call(unpack(({string = {'APPEND', key, 'x'}, hash = {'HSET', key, i, i}, list = {'RPUSH', key, i}, set = {'SADD', key, 'm' .. i},
    zset = {'ZADD', key, i, i}, stream = {'XADD', key, '*', 'f', i}})[ARGV[1]]))
end return 1`, []string{name}, key.kind, key.length)
		if key.consumed = key.consumed && key.kind == "stream"; key.consumed {
			pipe.XGroupCreate(ctx, name, "group", "0")
		}
		for field := int64(1); key.fieldTTLs && field <= key.length; field++ {
			pipe.HExpire(ctx, name, 10*time.Hour, fmt.Sprint(field))
		}
		if key.ttl > 0 {
			pipe.Expire(ctx, name, key.ttl)
		}
	}
	_, err := pipe.Exec(ctx)
	Expect(err).NotTo(HaveOccurred())
}

// stored is a key's value, and its TTL in milliseconds.
type stored struct {
	dump string
	ttl  int64
}

// read returns every key, and notes its exact memory in the model.
func (w world) read(r *fixture.Redis) map[string]stored {
	keys := map[string]stored{}
	for _, row := range do(r, "EVAL", `local rows = {}
for i, key in ipairs(redis.call('KEYS', '*')) do
  -- Lookups finish any rehashing, which would otherwise change a key's memory and its dump later on.
  local lookup = ({hash = 'HEXISTS', set = 'SISMEMBER', zset = 'ZSCORE'})[redis.call('TYPE', key).ok]
  for _ = 1, lookup and 200 or 0 do redis.call(lookup, key, 'absent') end
  rows[i] = {key, redis.call('DUMP', key), redis.call('PTTL', key), redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)}
end return rows`, 0).([]any) {
		row := row.([]any)
		keys[row[0].(string)] = stored{row[1].(string), row[2].(int64)}
		w.keys[row[0].(string)].bytes = row[3].(int64)
	}
	return keys
}

func (w world) governing(name string) (longest *v1alpha1.Prefix) {
	for i, prefix := range w.spec.Prefixes {
		if strings.HasPrefix(name, prefix.Prefix) && (longest == nil || len(prefix.Prefix) > len(longest.Prefix)) {
			longest = &w.spec.Prefixes[i]
		}
	}
	return cmp.Or(longest, &v1alpha1.Prefix{})
}

func (w world) big(name string) bool {
	key, limits := w.keys[name], w.governing(name).BigKey
	if limits == nil {
		return key.length == plainlyBig && !w.governing(name).Ignore
	}
	limit := int64(limits.MaxElements)
	if key.kind == "string" {
		limit = int64(limits.MaxStringSize)
	} else if key.kind == "hash" && limits.MaxHashFields > 0 {
		limit = int64(limits.MaxHashFields)
	}
	return limit > 0 && key.length > limit || limits.MaxSize > 0 && key.bytes > int64(limits.MaxSize)
}

func (w world) changeable(name string) bool {
	key := w.keys[name]
	protected := key.consumed || key.live && !w.governing(name).AllowLiveState || w.foreign != nil && strings.HasPrefix(name, w.foreign[0].Prefix)
	return !w.spec.Scan.DryRun && !protected
}

// share returns how many keys under the same rule as a name offend, and whether that is over a percentage of them.
func (w world) share(name string, offends func(string) bool, percent int32) (offenders int, over bool) {
	keys := 0
	for other := range w.keys {
		if w.governing(other) == w.governing(name) {
			keys++
			if offends(other) {
				offenders++
			}
		}
	}
	return offenders, offenders*100 > keys*int(percent)
}

// unlinkable returns the keys that may go if the budget allows.
func (w world) unlinkable() (names []string) {
	for name, key := range w.keys {
		prefix := w.governing(name)
		if !w.big(name) || prefix.BigKey == nil || prefix.BigKey.Action != v1alpha1.ActionUnlink || !w.changeable(name) {
			continue
		}
		offenders, over := w.share(name, w.big, prefix.BigKey.MaxUnlinkPercent)
		if !over || offenders <= 10 && key.length == plainlyBig {
			names = append(names, name)
		}
	}
	return names
}

// ttlAfter returns the range of a surviving key's TTL, and whether that is a repair.
func (w world) ttlAfter(name string) (shortest, longest time.Duration, repaired bool) {
	ttl, policy := w.keys[name].ttl, w.governing(name).TTL
	switch repairs := policy != nil && policy.Action == v1alpha1.ActionRepair && w.changeable(name); {
	case repairs && ttl == 0 && !w.keys[name].fieldTTLs:
		return time.Hour, 72 * time.Minute, true
	case repairs && policy.Max > 0 && ttl > policy.Max.Std():
		tooLong := func(other string) bool { return w.keys[other].ttl > policy.Max.Std() || w.keys[other].fieldTTLs }
		if _, over := w.share(name, tooLong, policy.MaxCutPercent); !over {
			return 108 * time.Minute, 2 * time.Hour, true
		}
	}
	return ttl, ttl, false
}

var _ = DescribeTable("A scan changes exactly the keys that a simple model permits", func(flavor fixture.Flavor) {
	r := start(flavor)
	var unlinks, repairs int64
	for seed := range uint64(60) {
		By(fmt.Sprint("seed ", seed))
		w := newWorld(rand.New(rand.NewPCG(seed, uint64(slices.Index(fixture.Flavors, flavor)))), flavor)
		w.write(r)
		before := w.read(r)
		unlinkable := w.unlinkable()
		result := scanWith(at(r.Addr), w.spec, keyspace.Options{Foreign: w.foreign})
		after := w.read(r)

		gone := slices.DeleteFunc(slices.Collect(maps.Keys(before)), func(name string) bool { return after[name].dump != "" })
		Expect(unlinkable).To(ContainElements(gone))
		Expect(gone).To(HaveLen(min(len(unlinkable), int(*w.spec.Scan.MaxUnlinksPerHour))))
		goneUnder := map[*v1alpha1.Prefix]int{}
		for _, victim := range gone {
			goneUnder[w.governing(victim)]++
		}
		for _, name := range unlinkable {
			for _, taken := range goneUnder {
				Expect(slices.Contains(gone, name) || taken <= goneUnder[w.governing(name)]+1).To(BeTrue(), "another rule took the budget of %q", name)
			}
		}
		var repaired, bigLeft int64
		for name, now := range after {
			Expect(now.dump).To(Equal(before[name].dump), name)
			shortest, longest, isRepair := w.ttlAfter(name)
			if longest == 0 {
				Expect(now.ttl).To(BeEquivalentTo(-1), name)
			} else {
				Expect(time.Duration(now.ttl)*time.Millisecond).To(And(BeNumerically(">", shortest-fixture.Patience), BeNumerically("<=", longest)), name)
			}
			if isRepair {
				repaired++
			}
			if w.big(name) {
				bigLeft++
			}
			for _, victim := range gone {
				rival := slices.Contains(unlinkable, name) && w.governing(name) == w.governing(victim)
				Expect(rival && w.keys[name].bytes > w.keys[victim].bytes).To(BeFalse(), "%q went before the larger %q", victim, name)
			}
		}
		Expect([]int64{result.Keys, result.Unlinked, result.Repaired}).To(Equal([]int64{int64(len(before)), int64(len(gone)), repaired}))
		if bigKeys := checkNamed(result, v1alpha1.CheckBigKeys); bigLeft == 0 {
			Expect(bigKeys.Result).To(Equal(v1alpha1.CheckPassed))
		} else {
			Expect(bigKeys.Message).To(HavePrefix("%d big key", bigLeft))
		}
		unlinks, repairs = unlinks+result.Unlinked, repairs+repaired
	}
	Expect(min(unlinks, repairs)).To(BeNumerically(">", 20))
}, everyFlavor())
