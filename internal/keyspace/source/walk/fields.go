package walk

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/facts"
	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

const (
	// One round trip lists about this many fields, of each of this many hashes.
	fieldsInPage, hashesInPipeline = 100, 10
	// A hash is read no further than this, which is about a million fields.
	maxFieldPages = 10_000
)

var errManyFields = errors.New("a hash has too many fields to read the TTLs of all")

// hashCursor is a hash whose fields are being read.
type hashCursor struct {
	key    *facts.Key
	cursor string
	pages  int
	// beforeChange is true if the question is whether any field has a TTL, and not whether all have.
	beforeChange bool
}

func (h *hashCursor) done() bool {
	answered := h.key.FieldsWithoutTTL
	if h.beforeChange {
		answered = h.key.FieldsWithTTL
	}
	return answered || h.cursor == firstCursor || h.key.Gone || h.key.TTLErr != nil
}

func (w *Walker) mayHaveFieldTTLs(key *facts.Key) bool {
	return w.plans[key.Rule.Index].fieldTTLs && key.TTL == facts.NoTTL
}

// readFieldTTLs finds out whether the hashes that have no TTL of their own expire field by field.
func (w *Walker) readFieldTTLs(ctx context.Context, keys []facts.Key) error {
	var hashes []*hashCursor
	for i := range keys {
		switch key := &keys[i]; {
		case key.Gone || !w.mayHaveFieldTTLs(key):
		case key.Type == "":
			key.TTLErr = key.LengthErr // It may be a hash.
		case key.Type == facts.Hash:
			hashes = append(hashes, &hashCursor{key: key, cursor: firstCursor, beforeChange: w.plans[key.Rule.Index].Protections})
		}
	}
	for batch := range slices.Chunk(hashes, hashesInPipeline) {
		for len(batch) > 0 {
			if err := w.readFieldPage(ctx, batch); err != nil {
				return err
			}
			batch = slices.DeleteFunc(batch, (*hashCursor).done)
		}
	}
	return nil
}

// readFieldPage lists the next fields of each hash, without their values, and reads their TTLs.
func (w *Walker) readFieldPage(ctx context.Context, hashes []*hashCursor) error {
	var listings, readings []redis.Cmder
	for _, h := range hashes {
		listings = append(listings, redis.NewCmd(ctx, "HSCAN", h.key.Name, h.cursor, "COUNT", fieldsInPage, "NOVALUES"))
	}
	if _, err := w.Node.Read(ctx, listings); err != nil {
		return err
	}
	var read []*facts.Key
	for i, h := range hashes {
		fields, next, err := readPage(listings[i])
		noteFieldError(h.key, "HSCAN", err)
		h.cursor, h.pages = next, h.pages+1
		if h.pages == maxFieldPages && next != firstCursor {
			h.key.TTLErr = errManyFields
		}
		if len(fields) > 0 {
			args := []any{"HTTL", h.key.Name, "FIELDS", len(fields)}
			for _, field := range fields {
				args = append(args, field)
			}
			readings, read = append(readings, redis.NewCmd(ctx, args...)), append(read, h.key)
		}
	}
	if _, err := w.Node.Read(ctx, readings); err != nil {
		return err
	}
	for i, key := range read {
		ttls, err := readTTLs(readings[i].(*redis.Cmd))
		noteFieldError(key, "HTTL", err)
		for _, ttl := range ttls {
			// -2 is a field that has expired since it was listed.
			key.FieldsWithoutTTL = key.FieldsWithoutTTL || ttl == -1
			key.FieldsWithTTL = key.FieldsWithTTL || ttl != -1
			key.LongestFieldTTL = max(key.LongestFieldTTL, time.Duration(min(ttl, int64(longestTTL.Seconds())))*time.Second)
		}
	}
	for _, h := range hashes {
		if h.done() && h.key.TTLErr == nil && !h.key.FieldsWithTTL && !h.key.FieldsWithoutTTL {
			h.key.Gone = true // No field is left.
		}
	}
	return nil
}

// readTTLs reads a reply to HTTL, which has a number for each field.
func readTTLs(command *redis.Cmd) ([]int64, error) {
	const beforeFields = 4
	reply, err := server.As[[]any](command.Result())
	if err != nil {
		return nil, err
	}
	var ttls []int64
	for _, item := range reply {
		if ttl, isNumber := item.(int64); isNumber {
			ttls = append(ttls, ttl)
		}
	}
	if len(ttls) != len(reply) || len(ttls) != len(command.Args())-beforeFields {
		return nil, server.ErrUnknownForm
	}
	return ttls, nil
}

func noteFieldError(key *facts.Key, command string, err error) {
	switch {
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		key.Gone = true
	case err != nil:
		key.TTLErr = server.Refusal(command, err)
	}
}
