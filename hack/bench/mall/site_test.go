// Package mall_test measures the mall over HTTP, and the workload packages in process, against their peers.
package mall_test

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

var ctx = context.Background()

const (
	adminToken = "benchmark"
	fullStock  = 1_000_000_000
	// The policy has every request counted, under a limit that none reaches.
	policy = `apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata: {name: shop}
spec:
  redis: {addresses: ["redis:6379"]}
  rateLimits: [{name: ip, requests: 100000000, per: 1m}]
`
)

// site is the real mall program, on a Redis and a database that peers may share with it.
type site struct {
	b             *testing.B
	redis         *fixture.Redis
	database      string
	db            *sql.DB
	url, adminURL string
}

func onPostgres(b *testing.B, products int) *site {
	return newSite(b, "pgx", fixture.StartPostgres(b).NewDatabase(), products)
}

func onSQLite(b *testing.B, products int) *site {
	return newSite(b, "sqlite", filepath.Join(b.TempDir(), "mall.db"), products)
}

func newSite(b *testing.B, driver, database string, products int) *site {
	s := &site{b: b, redis: fixture.StartRedis(b, fixture.RedisConfig{}), database: database}
	fixture.Check(b, must(store.Open(ctx, database, store.Options{PoolSize: 1}))(b).Close())
	s.db = must(sql.Open(driver, database))(b)
	b.Cleanup(func() { s.db.Close() })
	must(s.db.Exec(fmt.Sprintf(`WITH RECURSIVE n (id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < %d)
		INSERT INTO products (id, name, price_cents, stock) SELECT id, 'item ' || id, 100, %d FROM n`, products, fullStock)))(b)
	if driver == "pgx" {
		must(s.db.Exec("VACUUM ANALYZE products"))(b) // Or autovacuum would, in somebody's round.
	}

	file, admin := filepath.Join(b.TempDir(), "guard.yaml"), fixture.Loopback(fixture.FreePort(b))
	fixture.Check(b, os.WriteFile(file, []byte(policy), 0o600))
	s.url = s.serve(fixture.Build(b, "mall"), "--redis", s.redis.URL(), "--database", database, "--policy", file, "--admin-listen", admin)
	s.adminURL = "http://" + admin
	s.awaitFilter()
	return s
}

// startPeers starts the peer program once for each design, and returns their URLs.
func (s *site) startPeers(designs ...string) (urls []string) {
	program := filepath.Join(s.b.TempDir(), "peer")
	if output, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./peer").CombinedOutput(); err != nil {
		s.b.Fatalf("building the peers: %v\n%s", err, output)
	}
	for _, design := range designs {
		urls = append(urls, s.serve(program, "--design", design, "--redis", s.redis.Addr, "--database", s.database+"&pool_max_conns=4"))
	}
	return urls
}

func (s *site) serve(program string, args ...string) (url string) {
	address := fixture.Loopback(fixture.FreePort(s.b))
	command := exec.Command(program, append(args, "--listen", address)...)
	command.Env = append(os.Environ(), "MALL_ADMIN_TOKEN="+adminToken)
	fixture.Start(s.b, command).Await("the first product", func() error {
		body, _, err := call(http.MethodGet, "http://"+address+"/api/products/1", "")
		if err == nil && body != document(1) {
			err = fmt.Errorf("it is %s", body)
		}
		return err
	})
	return "http://" + address
}

func document(id int64) string {
	return fmt.Sprintf(`{"id":%d,"name":"item %[1]d","priceCents":100}`, id)
}

// call makes one request, as the admin.
func call(method, url, body string) (string, http.Header, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", nil, err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusBadRequest {
		err = fmt.Errorf("%s %s: %s", method, url, answer)
	}
	return string(answer), response.Header, err
}

func (s *site) call(method, path, body string) http.Header {
	_, header, err := call(method, s.url+path, body)
	fixture.Check(s.b, err)
	return header
}

// metric returns the sum of the mall's series that start with cacheguard_ and one of the given texts.
func (s *site) metric(starts ...string) (sum float64) {
	page, _, err := call(http.MethodGet, s.adminURL+"/metrics", "")
	fixture.Check(s.b, err)
	for line := range strings.SplitSeq(page, "\n") {
		for _, start := range starts {
			if strings.HasPrefix(line, "cacheguard_"+start) {
				sum += must(strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64))(s.b)
			}
		}
	}
	return sum
}

func (s *site) await(what string, holds func() bool) {
	fixture.Await(s.b, what, func() error {
		if !holds() {
			return context.DeadlineExceeded
		}
		return nil
	})
}

func (s *site) awaitFilter() {
	s.await("the Bloom filter", func() bool { return s.metric("bloom_ready") == 1 })
}

// awaitViews waits until the mall has no views left to write, so that it does not do that in a peer's round.
func (s *site) awaitViews() {
	reads := s.metric(`mall_request_duration_seconds_count{code="200",route="GET /api/products/{id}"}`)
	s.await("the views to reach the database", func() bool {
		if s.redis.Client.Exists(ctx, "views:pending").Val() > 0 {
			return false
		}
		var views float64
		fixture.Check(s.b, s.db.QueryRow("SELECT COALESCE(SUM(total), 0) FROM views").Scan(&views))
		return views >= reads
	})
}

// commands returns how many commands Redis has run, those in scripts included.
func (s *site) commands() float64 {
	stats := must(s.redis.Client.InfoMap(ctx, "stats").Result())(s.b)
	return must(strconv.ParseFloat(stats["Stats"]["total_commands_processed"], 64))(s.b)
}
