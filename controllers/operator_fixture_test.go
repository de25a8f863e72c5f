package controllers_test

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"cacheguard.dev/cacheguard/controllers"
)

const mallImage = "cacheguard:test"

var electionRules = []rbacv1.PolicyRule{
	{APIGroups: []string{"coordination.k8s.io"}, Resources: []string{"leases"}, Verbs: []string{"get", "create", "update"}},
	{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: []string{"create", "patch"}},
}

// operator is a manager that runs in the test's process, with a record of what it asks of the API server.
type operator struct {
	log  *gbytes.Buffer
	stop func()

	lock      sync.Mutex
	writes    []string
	intercept interceptor
}

// interceptor stands between the operator and the API server. It calls send to let a request through.
type interceptor func(request *http.Request, send func() (*http.Response, error)) (*http.Response, error)

func startOperator() *operator {
	GinkgoHelper()
	return startOperatorWith(controllers.Options{MallImage: mallImage})
}

// startLeader starts an operator that needs a lease in the spec's namespace.
func startLeader() *operator {
	GinkgoHelper()
	grant("operator", namespace, electionRules...)
	return startOperatorWith(controllers.Options{Lease: named("leader")})
}

func startOperatorWith(options controllers.Options) *operator {
	GinkgoHelper()
	o := &operator{log: gbytes.NewBuffer()}
	config := rest.CopyConfig(k8s.operator.Config())
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) { return o.roundTrip(next, request) })
	})
	options.Metrics.BindAddress = "0"
	options.Logger = logr.FromSlogHandler(slog.NewJSONHandler(o.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	running, cancel := context.WithCancel(ctx)
	mgr, err := controllers.NewManager(running, config, options)
	Expect(err).NotTo(HaveOccurred())
	ended := make(chan error, 1)
	go func() { ended <- mgr.Start(running) }()
	o.stop = sync.OnceFunc(func() {
		cancel()
		err := <-ended
		GinkgoWriter.Print(o.logged())
		Expect(err).To(Or(Succeed(), MatchError("leader election lost")))
		Expect(o.logged()).NotTo(ContainSubstring("is forbidden: User"), "the role lacks a right")
	})
	DeferCleanup(o.stop)
	return o
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func (o *operator) roundTrip(next http.RoundTripper, request *http.Request) (*http.Response, error) {
	o.lock.Lock()
	if request.Method != http.MethodGet {
		o.writes = append(o.writes, request.Method+" "+request.URL.Path)
	}
	intercept := o.intercept
	o.lock.Unlock()
	send := func() (*http.Response, error) { return next.RoundTrip(request) }
	if intercept == nil {
		return send()
	}
	return intercept(request, send)
}

func (o *operator) interceptWith(intercept interceptor) {
	o.lock.Lock()
	defer o.lock.Unlock()
	o.intercept = intercept
}

// written lists every request so far but the reads, whether or not it changed anything.
func (o *operator) written() []string {
	o.lock.Lock()
	defer o.lock.Unlock()
	return slices.Clone(o.writes)
}

// settle waits until the operator has stopped writing, and returns what it wrote.
func (o *operator) settle() []string {
	GinkgoHelper()
	var writes []string
	Eventually(func(g Gomega) {
		writes = o.written()
		g.Consistently(o.written).WithTimeout(400 * time.Millisecond).Should(Equal(writes))
	}).Should(Succeed())
	return writes
}

func (o *operator) logged() string { return string(o.log.Contents()) }

// scans counts the full scans that have ended. Each is logged a moment after its status is stored.
func (o *operator) scans() int { return strings.Count(o.logged(), `"scope":"full"`) }

// series returns the metrics of the spec's namespace, keyed as name{label=value,...} without that namespace.
func series() map[string]float64 { return seriesIn(namespace) }

func seriesIn(namespace string) map[string]float64 {
	GinkgoHelper()
	families, err := metrics.Registry.Gather()
	Expect(err).NotTo(HaveOccurred())
	values := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			var labels []string
			for _, label := range metric.GetLabel() {
				labels = append(labels, label.GetName()+"="+label.GetValue())
			}
			if i := slices.Index(labels, "namespace="+namespace); i >= 0 {
				name := family.GetName() + "{" + strings.Join(slices.Delete(labels, i, i+1), ",") + "}"
				values[name] = metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			}
		}
	}
	return values
}

func named(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }
