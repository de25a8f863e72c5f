package lab_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/source"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/internal/scanpolicy"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall"
	"cacheguard.dev/cacheguard/workload/policy"
)

func TestLab(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "lab")
}

// shop is a demo mall under a copy of the sample policy.
type shop struct {
	*httptest.Server
	policyFile string
	policy     *policy.Watcher
	contract   routers.Router
}

func samplePolicy() string {
	return filepath.Join(fixture.Root(GinkgoTB()), "config", "samples", "shop.yaml")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func at(addr string) redisconn.Settings {
	return redisconn.Settings{Addresses: []string{addr}, Timeout: fixture.Patience}
}

func startRedis() *fixture.Redis { return fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{}) }

func startShop(settings redisconn.Settings) *shop {
	GinkgoHelper()
	return startShopOn(filepath.Join(GinkgoT().TempDir(), "mall.db"), settings)
}

func startShopOn(database string, settings redisconn.Settings) *shop {
	GinkgoHelper()
	ctx, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	dir, log := GinkgoT().TempDir(), slog.New(slog.NewTextHandler(GinkgoWriter, nil))
	s := &shop{policyFile: filepath.Join(dir, "guard.yaml")}
	// No spec should see the rate limit's window end, or be refused for waiting on the database's pool.
	patient := strings.NewReplacer("per: 1m", "per: 1h", "demo: true", "demo: true\n    pool: {wait: 1m}")
	Expect(os.WriteFile(s.policyFile, []byte(patient.Replace(string(must(os.ReadFile(samplePolicy()))))), 0o644)).To(Succeed())
	s.policy = must(policy.Watch(ctx, s.policyFile, policy.Options{Logger: log}))
	client := must(redisconn.Discover(ctx, settings)).Client()
	DeferCleanup(client.Close)
	m := must(mall.Start(ctx, mall.Options{
		Redis: client, Database: database, Demo: true, RedisTimeout: fixture.Patience, Logger: log, Policy: s.policy,
	}))
	DeferCleanup(m.Close)
	s.Server = httptest.NewServer(m)
	DeferCleanup(s.Close)
	_, _, document := s.raw(must(http.NewRequest(http.MethodGet, s.URL+"/api/openapi.yaml", nil)))
	s.contract = must(legacy.NewRouter(must(openapi3.NewLoader().LoadFromData(document))))
	return s
}

func (s *shop) raw(request *http.Request) (int, http.Header, []byte) {
	GinkgoHelper()
	response, err := s.Client().Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode, response.Header, must(io.ReadAll(response.Body))
}

// call sends a request, checks the answer against the OpenAPI document, and decodes it.
func (s *shop) call(method, path, body string, answer any) int {
	GinkgoHelper()
	request := must(http.NewRequest(method, s.URL+path, strings.NewReader(body)))
	status, header, text := s.raw(request)
	route, _, err := s.contract.FindRoute(request)
	Expect(err).NotTo(HaveOccurred())
	Expect(openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
		Status:                 status, Header: header, Body: io.NopCloser(bytes.NewReader(text)),
	})).To(Succeed())
	Expect(json.Unmarshal(text, answer)).To(Succeed())
	return status
}

type answer[R any] struct {
	Result R
	Millis float64
	Check  []string
	Detail string
}

// play runs one side of a scenario, once.
func play[R any](s *shop, scenario, naive string) (a answer[R]) {
	GinkgoHelper()
	status := s.call(http.MethodPost, "/api/scenarios/"+scenario+"?naive="+naive, "", &a)
	Expect(status).To(Equal(http.StatusOK), a.Detail)
	return a
}

// scan does what the operator would under the sample policy.
func scan(ctx context.Context, server *fixture.Redis, options keyspace.Options) v1alpha1.Report {
	GinkgoHelper()
	spec := must(manifest.Load(samplePolicy())).Spec
	spec.HotKeys, spec.Scan.MaxCPUPercent = nil, 100
	return must(keyspace.Scan(ctx, source.Walk(at(server.Addr)), scanpolicy.Of(spec), options)).Report
}
