//go:build e2e

package e2e_test

import (
	"regexp"
	"strconv"
	"strings"
	"text/template"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

const postgresImage = "postgres:18-alpine"

// server is a pod that runs a shell script, behind a Service of the same name.
type server struct {
	Name, Image, Script string
	Port                int
	// Secret, if set, is mounted at /secret.
	Secret string
}

func redisImage() string {
	return regexp.MustCompile(`image: (\S+)`).FindStringSubmatch(read("config/demo/redis.yaml"))[1]
}

func (n namespace) start(s server) {
	GinkgoHelper()
	var manifest strings.Builder
	Expect(template.Must(template.ParseFiles("test/e2e/testdata/server.yaml")).Execute(&manifest, s)).To(Succeed())
	n.apply(manifest.String())
	n.rolledOut(s.Name)
}

func (n namespace) startRedis() {
	GinkgoHelper()
	n.apply(read("config/demo/redis.yaml"))
	n.rolledOut("redis")
}

func (n namespace) startPostgres() {
	GinkgoHelper()
	run("hack/cluster.sh", "public", postgresImage)
	n.start(server{Name: "postgres", Image: postgresImage, Port: 5432, Script: `
		initdb --no-sync --username mall --auth trust db
		echo 'host all all all trust' >>db/pg_hba.conf
		exec postgres -D db -h '*' -k /scratch -F`})
	n.secret("mall-db", map[string]string{"url": "postgres://mall@postgres:5432/postgres"})
}

func (n namespace) exec(deployment string, command ...string) string {
	GinkgoHelper()
	return n.kubectl(append([]string{"exec", "deploy/" + deployment, "--"}, command...)...)
}

func (n namespace) redis(command ...string) string {
	GinkgoHelper()
	return n.exec("redis", append([]string{"redis-cli", "-e"}, command...)...)
}

func (n namespace) ttl(key string) int {
	GinkgoHelper()
	seconds, err := strconv.Atoi(n.redis("TTL", key))
	Expect(err).NotTo(HaveOccurred())
	return seconds
}

// bigHash is the command that writes a hash of 20,000 fields.
func bigHash(key string) []string {
	return []string{"EVAL", "for i=1,20000 do redis.call('HSET',KEYS[1],i,i) end", "1", key}
}

// fetch makes a request from inside the cluster, so through DNS and the Service's own address.
func (n namespace) fetch(url string) (string, error) {
	return n.try("", "exec", "deploy/redis", "--", "timeout", "10", "wget", "-qO-", url)
}

// awaitCached reads a product through a mall's Service until Redis holds it. One read may not do: for a second
// after a late connection or a slow reply, the mall rightly answers from its database alone.
func (n namespace) awaitCached(service, id string, redisFlags ...string) (product string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		var err error
		product, err = n.fetch("http://" + service + "/api/products/" + id)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(n.redis(append(redisFlags, "EXISTS", "product:"+id)...)).To(Equal("1"))
	}).Should(Succeed())
	return product
}
