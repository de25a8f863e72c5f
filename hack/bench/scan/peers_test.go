package scan

import (
	"errors"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"cacheguard.dev/cacheguard/hack/bench/measure"
	"cacheguard.dev/cacheguard/test/fixture"
)

var (
	keysSampled = regexp.MustCompile(`(?:Sampled|Keys sampled:) (\d+)`)
	groupCount  = regexp.MustCompile(`(?m)^redis_key_group_count\{.*\} (\S+)$`)
)

// redisCLI is a contender that runs redis-cli with the given arguments.
func redisCLI(b *testing.B, k keyspace, args ...string) func() measure.Sample {
	program := fixture.Tool(b, string(fixture.Redis8), "redis-cli")
	args = append([]string{"-h", "127.0.0.1", "-p", strconv.Itoa(k.masters[0].Port)}, args...)
	return func() measure.Sample {
		return k.observe(b, func() int64 {
			output, err := exec.Command(program, args...).CombinedOutput()
			counts := keysSampled.FindAllSubmatch(output, -1)
			if err != nil || counts == nil {
				b.Fatalf("redis-cli: %v\n%s", err, output)
			}
			return parseCount(b, string(counts[len(counts)-1][1]))
		})
	}
}

// exporter is a contender that scrapes redis_exporter, which sums the memory of groups of keys in a script.
func exporter(b *testing.B, k keyspace, batch int) func() measure.Sample {
	const name = "prometheus-redis-exporter"
	addr := fixture.Loopback(fixture.FreePort(b))
	process := fixture.Start(b, exec.Command(fixture.Tool(b, name, name), "--redis.addr", k.addr, "--web.listen-address", addr,
		"--check-key-groups", "^(app):", "--check-keys-batch-size", strconv.Itoa(batch)))
	awaitPage(process, "http://"+addr+"/health")
	return func() measure.Sample {
		return k.observe(b, func() (keys int64) {
			page, err := get("http://" + addr + "/metrics")
			fixture.Check(b, err)
			for _, group := range groupCount.FindAllStringSubmatch(page, -1) {
				keys += parseCount(b, group[1])
			}
			return keys
		})
	}
}

func awaitPage(process *fixture.Process, url string) {
	process.Await(url, func() error {
		_, err := get(url)
		return err
	})
}

func get(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New(response.Status)
	}
	page, err := io.ReadAll(response.Body)
	return string(page), err
}
