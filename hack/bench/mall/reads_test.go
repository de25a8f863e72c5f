package mall_test

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"cacheguard.dev/cacheguard/hack/bench/mall/peers"
	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/workload/mall/catalog"
)

const (
	catalogue = 100_000
	anyID     = "/api/products/{n}"
	// flushSeconds is how often the mall writes views to the database, and so how long a round of reads lasts.
	flushSeconds = 5
)

func BenchmarkMallReads(b *testing.B) {
	table, s := measure.NewTable(b, "Product reads over HTTP, on PostgreSQL"), onPostgres(b, catalogue)
	urls := s.startPeers("", peers.Textbook, peers.RueidisAside, peers.GoRedisCache)
	compare := func(b *testing.B, name string, l load, ours func() measure.Sample) measure.Sample {
		contenders := []func() measure.Sample{ours}
		for _, url := range urls {
			contenders = append(contenders, l.against(b, url, flushSeconds))
		}
		m := measure.Medians(contenders...)
		table.Ratio(name, "/s", m[0]["rate"], "a constant", m[1]["rate"], measure.AtLeast(0.9))
		table.Ratio("", "/s", m[0]["rate"], peers.Textbook, m[2]["rate"], measure.AtLeast(3))
		table.Ratio("", "/s", m[0]["rate"], peers.RueidisAside, m[3]["rate"], measure.AtLeast(1.7))
		table.Ratio("", "/s", m[0]["rate"], peers.GoRedisCache, m[4]["rate"], measure.Target{})
		return m[0]
	}
	counting := func(b *testing.B, l load) measure.Sample {
		before := s.commands()
		sample := l.send(b, s.url, flushSeconds)
		sample["commands"] = (s.commands() - before) / sample["requests"]
		return sample
	}

	b.Run("hot", func(b *testing.B) {
		l := load{path: "/api/products/1"}
		ours := compare(b, "One hot product", l, func() measure.Sample { return counting(b, l) })
		table.Figure("Redis commands per hot read", "", ours["commands"], measure.AtMost(0.01))
	})
	b.Run("zipf", func(b *testing.B) {
		s.warm(urls[1:])
		l := load{path: anyID, zipf: catalogue}
		ours := compare(b, "A Zipf mix of 100,000", l, func() measure.Sample {
			defer s.awaitViews()
			l.send(b, s.url, flushSeconds) // So that the round pays for one whole flush.
			return counting(b, l)
		})
		table.Figure("Redis commands per read of the mix", "", ours["commands"], measure.Target{})
	})
}

// warm puts the whole catalogue in every cache of the mall and of the peers.
func (s *site) warm(peerURLs []string) {
	pipe := s.redis.Client.Pipeline()
	for id := int64(1); id <= catalogue; id++ {
		for _, design := range []string{peers.Textbook, peers.RueidisAside, peers.GoRedisCache} {
			pipe.Set(ctx, design+":"+strconv.FormatInt(id, 10), document(id), time.Hour)
		}
	}
	must(pipe.Exec(ctx))(s.b)
	for _, url := range peerURLs {
		sweep := load{path: anyID, count: 1, upTo: catalogue}.against(s.b, url, 1)
		for read := 0.0; read < catalogue; {
			read += sweep()["requests"]
		}
	}
	for first := 0; first < 2*catalogue; first += 100 { // The second read of a product brings it in process.
		ids := make([]string, 100)
		for i := range ids {
			ids[i] = strconv.Itoa(first%catalogue + i + 1)
		}
		s.call(http.MethodGet, "/api/products?ids="+strings.Join(ids, ","), "")
	}
}

func BenchmarkMallCold(b *testing.B) {
	const million = 1_000_000
	table := measure.NewTable(b, "A million products")
	rebuild := func(name string, s *site) {
		exists := func(key string) func() bool {
			return func() bool { return s.redis.Client.Exists(ctx, key).Val() == 1 }
		}
		took := measure.Medians(func() measure.Sample {
			must(s.redis.Client.Del(ctx, catalog.FilterKey).Result())(s.b)
			s.await("a rebuild", exists(catalog.FilterKey+":draft:{"+catalog.FilterKey+"}"))
			started := time.Now()
			s.await("its end", exists(catalog.FilterKey))
			defer s.awaitFilter()
			return measure.Sample{"time": time.Since(started).Seconds()}
		})[0]["time"]
		table.Figure("Rebuilding the Bloom filter from "+name, "s", took, measure.Target{})
	}

	b.Run("postgres", func(b *testing.B) {
		s := onPostgres(b, million)
		urls := s.startPeers(peers.Textbook, peers.RueidisAside)
		compare := func(name string, l load) {
			ours := l.against(b, s.url, 1)
			m := measure.Medians(func() measure.Sample { defer s.awaitViews(); return ours() }, l.against(b, urls[0], 1), l.against(b, urls[1], 1))
			table.Ratio(name, "/s", m[0]["rate"], peers.Textbook, m[1]["rate"], measure.Target{})
			table.Ratio("", "/s", m[0]["rate"], peers.RueidisAside, m[2]["rate"], measure.Target{})
		}
		compare("Reads of products in no cache", load{path: anyID, count: 2})
		compare("Reads of ids that do not exist", load{path: anyID, count: million + 1, status: http.StatusNotFound})
		rebuild("PostgreSQL", s)
	})
	b.Run("sqlite", func(b *testing.B) { rebuild("SQLite", onSQLite(b, million)) })
}
