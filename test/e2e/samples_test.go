//go:build e2e

package e2e_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("The samples", func() {
	var ns namespace
	BeforeEach(func() { ns = newNamespace() })

	It("are all applied by a spec", func() {
		Expect(filepath.Glob("config/samples/*")).To(ConsistOf(HaveSuffix("/shop.yaml"), HaveSuffix("/audit.yaml"),
			HaveSuffix("/sentinel.yaml"), HaveSuffix("/cluster-tls.yaml"), HaveSuffix("/postgres.yaml")))
	})

	It("audit the Redis of the guard's namespace, not the operator's, and change nothing", func() {
		own := namespace(operatorNamespace)
		own.startRedis()
		DeferCleanup(func() { own.kubectl("delete", "-f", "config/demo/redis.yaml", "--wait=false") })
		own.redis("MSET", "a", "1", "b", "2")
		ns.startRedis()
		ns.redis(bigHash("orders:all")...)

		ns.apply(read("config/samples/audit.yaml"))
		ns.await("Scanned", "audit")
		Expect(ns.status("audit").LastScan).To(And(HaveField("Keys", int64(1)),
			HaveField("Findings", ContainElement(finding("orders:all", v1alpha1.OutcomeReported)))))
		Expect(ns.redis("HLEN", "orders:all")).To(Equal("20000"))
		Expect(ns.field("{.items[*].metadata.name}", "deployments")).To(Equal("redis"))
	})

	It("find the master through Sentinel", func() {
		ns.secret("redis-auth", map[string]string{"password": "for-the-master"})
		ns.start(server{Name: "redis-sentinel", Image: redisImage(), Port: 26379, Script: `
			redis-server --requirepass for-the-master &
			until redis-cli -e -a for-the-master SET session:forever 1; do sleep 0.1; done
			echo "sentinel monitor main $POD_IP 6379 1" >sentinel.conf
			echo "sentinel auth-pass main for-the-master" >>sentinel.conf
			exec redis-server sentinel.conf --sentinel --protected-mode no`})

		ns.apply(read("config/samples/sentinel.yaml"))
		ns.await("Scanned", "sentinel")
		Expect(ns.status("sentinel").LastScan.Findings).To(ContainElement(
			And(HaveField("Kind", v1alpha1.KindMissingTTL), HaveField("Key", "session:forever"))))
	})

	It("enforce on every master of a TLS Cluster", func() {
		authority := fixture.NewCA(GinkgoTB())
		issued := authority.Issue("redis-cluster." + string(ns) + ".svc")
		ns.secret("redis-auth", map[string]string{"password": "for-the-cluster"})
		ns.secret("redis-tls", map[string]string{"ca.crt": read(authority.CertFile), "tls.crt": read(issued.CertFile), "tls.key": read(issued.KeyFile)})
		const cli = "redis-cli --tls --cacert /secret/ca.crt --cert /secret/tls.crt --key /secret/tls.key -a for-the-cluster --no-auth-warning"
		ns.start(server{Name: "redis-cluster", Image: redisImage(), Port: 6379, Secret: "redis-tls", Script: `
			for port in 6379 6380 6381; do
				redis-server --port 0 --tls-port $port --tls-cluster yes --cluster-enabled yes --cluster-config-file $port.conf \
					--tls-ca-cert-file /secret/ca.crt --tls-cert-file /secret/tls.crt --tls-key-file /secret/tls.key --requirepass for-the-cluster &
				until ` + cli + ` -p $port PING; do sleep 0.1; done
			done
			` + cli + ` --cluster create $POD_IP:6379 $POD_IP:6380 $POD_IP:6381 --cluster-yes
			wait`})
		cluster := func(command ...string) (string, error) {
			return ns.try("", append(append([]string{"exec", "deploy/redis-cluster", "--"}, strings.Fields(cli+" -c -e")...), command...)...)
		}
		// These hash tags fall on the first, second and third master.
		for _, tag := range []string{"{b}", "{c}", "{a}"} {
			Eventually(func() (string, error) { return cluster(bigHash("cache:" + tag)...) }).Should(BeEmpty())
		}
		Expect(cluster("SET", "cache:small", "1")).To(Equal("OK"))

		ns.apply(read("config/samples/cluster-tls.yaml"))
		ns.await("Scanned", "cluster-tls")
		Expect(ns.status("cluster-tls").LastScan).To(And(HaveField("Unlinked", int64(3)), HaveField("Repaired", int64(1))))
		Expect(cluster("EXISTS", "cache:{a}")).To(Equal("0"))
		Expect(cluster("TTL", "cache:small")).To(WithTransform(strconv.Atoi, BeNumerically("~", 3900, 420)))
	})

	It("run three replicas on PostgreSQL, which drop no request through a policy edit and a rollout", func() {
		ns.startRedis()
		ns.startPostgres()
		ns.apply(read("config/samples/postgres.yaml"))
		ns.await("Ready", "store")
		Expect(ns.field("{.status.readyReplicas}", "deploy/store-mall")).To(Equal("3"))
		Eventually(func() string { return ns.field("{.status.disruptionsAllowed}", "pdb/store-mall") }).Should(Equal("1"))

		const product = `{"name": "lamp", "priceCents": 100, "stock": 5}`
		products := "http://" + ns.forward("service/store-mall", 80) + "/api/products"
		Expect(call(http.MethodPost, products, product, "").Status).To(Equal(http.StatusUnauthorized))
		token := ns.kubectl("get", "secret", "store-mall-admin", "-o", "go-template={{.data.token | base64decode}}")
		created := call(http.MethodPost, products, product, token)
		Expect(created.Status).To(Equal(http.StatusCreated), created.Body)

		Expect(ns.rescan("store").KeyFindings).To(BeZero(), "the sample allows for the mall's own keys")

		stop := ns.load("http://store-mall" + created.Header.Get("Location"))
		ns.apply(edit(read("config/samples/postgres.yaml"), "base: 5m", "base: 6m"))
		ns.await("Ready", "store")
		before := strings.Fields(ns.mallPods("{.metadata.uid}"))
		ns.kubectl("rollout", "restart", "deploy/store-mall")
		ns.rolledOut("store-mall")
		Eventually(func() []string { return strings.Fields(ns.mallPods("{.metadata.uid}")) }).Should(
			And(HaveLen(3), Not(ContainElement(BeElementOf(before)))))
		answered, failed := stop()
		AddReportEntry("Requests during the rollout", answered)
		Expect(failed).To(BeEmpty())
		Expect(answered).To(BeNumerically(">", 100))
	})
})

// load reads a URL again and again from inside the cluster, until stop is called or a bound is reached.
func (n namespace) load(url string) (stop func() (answered int, failures string)) {
	n.exec("redis", "sh", "-c", fmt.Sprintf(`(
		for i in $(seq 20000); do
			[ "$(redis-cli EXISTS load:stop)" = 1 ] && break
			if problem=$(timeout 10 wget -qO /dev/null %s 2>&1); then redis-cli INCR load:answered; else redis-cli APPEND load:failures "$problem;"; fi
			sleep 0.01
		done) </dev/null >/dev/null 2>&1 &`, url))
	return func() (int, string) {
		n.redis("SET", "load:stop", "1")
		answered, _ := strconv.Atoi(n.redis("GET", "load:answered"))
		return answered, n.redis("GET", "load:failures")
	}
}
