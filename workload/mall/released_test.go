package mall_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/workload/internal/replication"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

// What the released mall was given when testdata/released was recorded.
const (
	lamp, torch, soldOut int64 = 1001, 1002, 1003

	guestKey       = "the guest's order"
	releasedPolicy = "rateLimits: [{name: daily, paths: [/api/session/check-in], requests: 3, per: 24h}]"
)

// recording is a file redis.json: the keys that the released mall left, and what its shopper knew.
type recording struct {
	At     time.Time
	Cookie string
	// The ids of the orders. Guest and Queued have no session, and Queued's sale is still in the stream.
	Guest, Paid, Cancelled, Unpaid, Queued, Overdue int64

	Keys []recordedKey
}

type recordedKey struct {
	Name string
	TTL  time.Duration
	Dump []byte
}

func (s *site) releasedFile(name string) string {
	if filepath.IsAbs(s.options.Database) {
		return filepath.Join("testdata", "released", "sqlite", name)
	}
	return filepath.Join("testdata", "released", "postgres", name)
}

// restoreReleased fills an empty site as if the released mall had stopped a moment ago: every time and date
// moves on by the recording's age, and nothing else changes.
func (s *site) restoreReleased() (recorded recording) {
	Expect(json.Unmarshal(must(os.ReadFile(s.releasedFile("redis.json"))), &recorded)).To(Succeed())
	now := time.Now()
	millis, days := now.Sub(recorded.At).Milliseconds(), store.Day(now)-store.Day(recorded.At)

	db := s.restoreDatabase()
	defer db.Close()
	for _, column := range [][2]string{{"orders", "pay_by"}, {"outbox", "changed_at"}, {"view_batches", "counted_at"}} {
		must(db.Exec(fmt.Sprintf("UPDATE %s SET %s = %[2]s + $1 WHERE %[2]s > 0", column[0], column[1]), millis))
	}
	must(db.Exec("UPDATE sales SET day = day + $1", days))

	for _, key := range recorded.Keys {
		name := strings.Replace(key.Name, recorded.At.Format(time.DateOnly), now.UTC().Format(time.DateOnly), 1)
		Expect(s.redis.Client.Restore(ctx, name, key.TTL, string(key.Dump)).Err()).To(Succeed())
		s.moveOn(name, millis, days)
	}
	return recorded
}

// restoreDatabase returns a connection that has migrated nothing.
func (s *site) restoreDatabase() *sql.DB {
	if filepath.IsAbs(s.options.Database) {
		packed := must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(s.releasedFile("mall.db.gz"))))))
		Expect(os.WriteFile(s.options.Database, must(io.ReadAll(packed)), 0o600)).To(Succeed())
		return s.connect()
	}
	loader := s.connect() // The dump leaves its connection without a search path.
	defer loader.Close()
	must(loader.Exec(string(must(os.ReadFile(s.releasedFile("mall.sql"))))))
	return s.connect()
}

var unixMillis = regexp.MustCompile(`\b\d{13}\b`)

// moveOn shifts the times within a key.
func (s *site) moveOn(key string, millis, days int64) {
	client := s.redis.Client
	switch kind, _, _ := strings.Cut(key, ":"); {
	case kind == "rate" || kind == "ledger":
		for field, value := range must(client.HGetAll(ctx, key).Result()) {
			must(client.HSet(ctx, key, field, unixMillis.ReplaceAllStringFunc(value, func(old string) string {
				return strconv.FormatInt(must(strconv.ParseInt(old, 10, 64))+millis, 10)
			})).Result())
		}
	case kind == "session" && strings.HasSuffix(key, "}"):
		must(client.HIncrBy(ctx, key, "firstDay", days).Result())
	case key == "queue:delay:{unpaid}":
		for _, job := range must(client.ZRangeWithScores(ctx, key, 0, -1).Result()) {
			must(client.ZAdd(ctx, key, redis.Z{Member: job.Member, Score: job.Score + float64(millis)}).Result())
		}
	case kind == "bf":
		// A filter is believed only on the master that built it, and this server stands for that one.
		must(client.SetRange(ctx, key, int64(len("bloom1 ")), replication.ID(must(client.Info(ctx, "replication").Result()))).Result())
	}
}
