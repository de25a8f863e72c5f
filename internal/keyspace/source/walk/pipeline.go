package walk

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

// probe is one command about a key.
type probe struct {
	name string
	// ask appends the command's arguments, or nothing if the key does not need it.
	ask func(args []any, key *facts.Key) []any
	// One of these takes the reply, by the form that it should have.
	number func(*facts.Key, int64)
	text   func(*facts.Key, string)
	list   func(*facts.Key, []any)
	refuse func(*facts.Key, error)
	// nullIfGone is true if the reply for a key that does not exist is null.
	nullIfGone bool
}

// answer passes a reply on, unless it has another form than it should.
func (p *probe) answer(key *facts.Key, reply any) error {
	if number, fits := reply.(int64); fits && p.number != nil {
		p.number(key, number)
	} else if text, fits := reply.(string); fits && p.text != nil {
		p.text(key, text)
	} else if list, fits := reply.([]any); fits && p.list != nil {
		p.list(key, list)
	} else {
		return server.ErrUnknownForm
	}
	return nil
}

// The most arguments that a probe has.
const maxArguments = 5

// pipeline is one round trip of probes. Its commands are used again by the next, because making and
// collecting them would otherwise cost the client as much as answering them costs the server.
type pipeline struct {
	commands []redis.Cmder
	asked    []asked
	// By their number of arguments: every command made so far, and how many are in use.
	made [maxArguments + 1][]*redis.Cmd
	used [maxArguments + 1]int
}

type asked struct {
	key   *facts.Key
	probe *probe
}

var pipelines = sync.Pool{New: func() any { return new(pipeline) }}

func (p *pipeline) add(key *facts.Key, probe *probe, args []any) {
	n := len(args)
	if p.used[n] == len(p.made[n]) {
		p.made[n] = append(p.made[n], redis.NewCmd(context.Background(), make([]any, n)...))
	}
	command := p.made[n][p.used[n]]
	p.used[n]++
	copy(command.Args(), args)
	p.commands, p.asked = append(p.commands, command), append(p.asked, asked{key, probe})
}

// release leaves nothing in the commands that a later scan could take for an answer, or that holds a name.
func (p *pipeline) release() {
	for _, command := range p.commands {
		clear(command.Args())
		command.(*redis.Cmd).SetVal(nil)
		command.SetErr(nil)
	}
	clear(p.asked)
	p.commands, p.asked, p.used = p.commands[:0], p.asked[:0], [maxArguments + 1]int{}
	pipelines.Put(p)
}

// runProbes puts the probes of all the keys in one pipeline, and returns its cost.
func (w *Walker) runProbes(ctx context.Context, keys []facts.Key, probes ...probe) (time.Duration, error) {
	p := pipelines.Get().(*pipeline)
	defer p.release()
	args := make([]any, 0, maxArguments)
	for n := range probes {
		probe := &probes[n]
		refusal, blocked := w.blocked.Load(probe.name)
		for i := range keys {
			key := &keys[i]
			if key.Gone {
				continue
			}
			args = probe.ask(args[:0], key)
			if len(args) > 0 && blocked {
				probe.refuse(key, refusal.(error))
			} else if len(args) > 0 {
				p.add(key, probe, args)
			}
		}
	}
	cost, err := w.Node.Read(ctx, p.commands)
	if err != nil {
		return 0, err
	}
	for i, command := range p.commands {
		key, probe := p.asked[i].key, p.asked[i].probe
		reply, err := command.(*redis.Cmd).Result()
		if err == nil || errors.Is(err, redis.Nil) && !probe.nullIfGone {
			err = probe.answer(key, reply)
		}
		switch {
		case err == nil:
		case errors.Is(err, redis.Nil), redis.HasErrorPrefix(err, "WRONGTYPE"), redis.HasErrorPrefix(err, "no such key"):
			key.Gone = true
		case probe.name == "":
			probe.refuse(key, server.Refusal(facts.LengthCommand(key.Type), err))
		default:
			refusal := server.Refusal(probe.name, err)
			probe.refuse(key, refusal)
			if !server.KeyDenied(err) && !errors.Is(err, server.ErrUnknownForm) {
				w.blocked.Store(probe.name, refusal)
			}
		}
	}
	return cost, nil
}
