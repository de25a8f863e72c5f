package scans

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/metrics"
	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

func TestScans(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "Scans")
}

// fakeClock stands still until a spec moves it, and tells of each timer that is set.
type fakeClock struct {
	*clocktesting.FakeClock
	timers chan time.Duration
}

func newFakeClock() fakeClock {
	return fakeClock{clocktesting.NewFakeClock(time.Now().Truncate(time.Second)), make(chan time.Duration, 1000)}
}

func (c fakeClock) NewTimer(d time.Duration) clock.Timer {
	timer := c.FakeClock.NewTimer(d)
	c.timers <- d
	return timer
}

// nextWait waits until the next timer is set, and returns its length.
func (c fakeClock) nextWait() (wait time.Duration) {
	GinkgoHelper()
	Eventually(c.timers).Should(Receive(&wait))
	return wait
}

// skipWaits lets the next few timers run out, one after another, and returns their lengths in seconds.
func (c fakeClock) skipWaits(count int) (seconds []float64) {
	GinkgoHelper()
	for range count {
		wait := c.nextWait()
		c.Step(wait)
		seconds = append(seconds, wait.Seconds())
	}
	return seconds
}

// operator is a Runner that holds its lease, with a fake clock and an API server in memory. The specs of package
// controllers cover the real API server; these need to hold single requests and to move the time.
type operator struct {
	*Runner
	ctx    context.Context
	clock  fakeClock
	api    client.Client
	events *events.FakeRecorder
	lease  *coordinationv1.Lease
	// beforeWrite, if set, is called with each status that is about to be written.
	beforeWrite func(v1alpha1.CacheGuardStatus)
}

func newOperator() *operator {
	GinkgoHelper()
	scheme := runtime.NewScheme()
	Expect(v1alpha1.AddToScheme(scheme)).To(Succeed())
	Expect(coordinationv1.AddToScheme(scheme)).To(Succeed())
	ctx, cancel := context.WithCancel(context.Background())
	DeferCleanup(cancel)
	op := &operator{ctx: ctx, clock: newFakeClock(), events: events.NewFakeRecorder(100), lease: &coordinationv1.Lease{
		Namespace: "system", Name: "leader", Spec: coordinationv1.LeaseSpec{HolderIdentity: new("this")},
	}}
	op.api = fake.NewClientBuilder().WithScheme(scheme).WithObjects(op.lease).WithStatusSubresource(&v1alpha1.CacheGuard{}).
		WithIndex(&v1alpha1.CacheGuard{}, peers.Index, func(guard client.Object) []string { return peers.Indexed(guard.(*v1alpha1.CacheGuard)) }).
		WithInterceptorFuncs(interceptor.Funcs{SubResourceUpdate: op.writeStatus}).Build()
	op.Runner = NewRunner(Options{
		Status: status.Writer{Client: op.api, Live: op.api, Events: op.events}, Metrics: metrics.New(op.api, op.clock),
		Memory: redisconn.NewMemory(512 << 20), Lease: client.ObjectKeyFromObject(op.lease), Logger: GinkgoLogr, Clock: op.clock,
	})
	Expect(op.Runner.lease.noteElected(op.ctx)).To(Succeed())
	return op
}

func (op *operator) writeStatus(ctx context.Context, api client.Client, _ string, guard client.Object, options ...client.SubResourceUpdateOption) error {
	if op.beforeWrite != nil {
		op.beforeWrite(guard.(*v1alpha1.CacheGuard).Status)
	}
	return api.Status().Update(ctx, guard, options...)
}

func (op *operator) loseLease() {
	GinkgoHelper()
	op.lease.Spec.HolderIdentity = new("another")
	Expect(op.api.Update(op.ctx, op.lease)).To(Succeed())
}

// newGuard returns a guard of the Redis at addr, which unlinks hashes of over 100 fields under "big:" at full speed.
func newGuard(name, addr string) *v1alpha1.CacheGuard {
	GinkgoHelper()
	guard, err := manifest.Read(strings.NewReader(fmt.Sprintf(`
apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata: {namespace: shop, name: %s}
spec:
  redis: {addresses: [%q], timeout: 1m}
  scan: {interval: 1h, maxCPUPercent: 100, maxUnlinksPerHour: 1000}
  prefixes: [{prefix: "big:", bigKey: {maxElements: 100, action: Unlink, maxUnlinkPercent: 100}}]`, name, addr)))
	Expect(err).NotTo(HaveOccurred())
	return guard
}

// startWorker stores a guard with its status, and returns its worker, set up but not running.
func (op *operator) startWorker(guard *v1alpha1.CacheGuard) *worker {
	GinkgoHelper()
	wanted := guard.Status
	Expect(op.api.Create(op.ctx, guard)).To(Succeed())
	guard.Status = wanted
	Expect(op.api.Status().Update(op.ctx, guard)).To(Succeed())
	w := op.newWorker(guard)
	w.setUp(op.ctx, guard)
	return w
}

func (op *operator) newWorker(guard *v1alpha1.CacheGuard) *worker {
	w := newWorker(op.Runner, client.ObjectKeyFromObject(guard), assignment{uid: guard.UID, generation: guard.Generation})
	w.inbox.setPassword("")
	return w
}

// runJob has a worker scan and publish.
func (op *operator) runJob(w *worker, j *job) *outcome {
	GinkgoHelper()
	o := w.scan(op.ctx, j)
	Expect(w.publish(op.ctx, o)).To(Succeed())
	return o
}

// stored returns the status that the API server has for a worker's guard.
func (op *operator) stored(w *worker) v1alpha1.CacheGuardStatus {
	GinkgoHelper()
	var guard v1alpha1.CacheGuard
	Expect(op.api.Get(op.ctx, w.key, &guard)).To(Succeed())
	return guard.Status
}

// noRedis is the address for guards that never connect.
const noRedis = "127.0.0.1:1"

// startRedis starts Redis 7, which has no histograms to watch, with so many big keys.
func startRedis(bigKeys int) *fixture.Redis {
	GinkgoHelper()
	redis := fixture.StartRedis(GinkgoTB(), fixture.RedisConfig{Flavor: fixture.Redis7})
	for i := range bigKeys {
		addHash(redis, fmt.Sprint("big:", i), 101)
	}
	return redis
}

func addHash(redis *fixture.Redis, key string, fields int) {
	GinkgoHelper()
	var values []any
	for i := range fields {
		values = append(values, i, "value")
	}
	Expect(redis.Client.HSet(context.Background(), key, values...).Err()).To(Succeed())
}

// inBackground runs work in a goroutine, and returns the channel that gets its result.
func inBackground[T any](work func() T) <-chan T {
	result := make(chan T, 1)
	go func() {
		defer GinkgoRecover()
		result <- work()
	}()
	return result
}
