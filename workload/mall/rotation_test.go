package mall_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
)

// logins declares the specs about the program's Redis password. It is called where the program is built.
func logins(program func() string) {
	const user = "mall"
	locked := fixture.RedisConfig{Password: "for-the-admin"}

	// cached waits until a product is read into Redis, which takes a login on each of the mall's kinds of connection.
	cached := func(p *process, exists func(key string) int64, id int64) {
		GinkgoHelper()
		p.awaitRedis()
		Eventually(func() int64 {
			Expect(p.get("/api/products/%d", id)).To(hasStatus(200))
			return exists(fmt.Sprint("product:", id))
		}).Should(BeEquivalentTo(1))
	}

	DescribeTable("follows its password file, and sells while the file is behind", func(start func() (url string, masters []*fixture.Redis)) {
		s, file := newSite(sqliteFile()), filepath.Join(GinkgoT().TempDir(), "password")
		url, masters := start()
		s.redis.Addr = url
		accept := func(password string) {
			for _, master := range masters {
				master.SetLogin(user, password)
			}
		}
		exists := func(key string) (count int64) {
			for _, master := range masters {
				count += master.Client.Exists(ctx, key).Val() // A node that lacks the slot answers with an error.
			}
			return count
		}
		accept("token-1")
		Expect(os.WriteFile(file, []byte("token-1"), 0o400)).To(Succeed())
		GinkgoT().Setenv("REDIS_USERNAME", user)
		p := s.launch(program(), "--password-file", file, "--demo").ready()
		cached(p, exists, 1001)

		accept("token-2")
		Eventually(p.Output).Should(ContainSubstring("WRONGPASS"))
		Expect(p.buy(1001, 1).StockLeft).To(BeEquivalentTo(99))
		p.setPrice(1001, 7)
		Expect(p.price(1001)).To(BeEquivalentTo(7))

		Expect(renameio.WriteFile(file, []byte("token-2"), 0o400)).To(Succeed())
		cached(p, exists, 1002)
		Expect(p.price(1001)).To(BeEquivalentTo(7))
		Expect(p.withSession().buy(1001, 1).StockLeft).To(BeEquivalentTo(98))
		// The lab logs in by itself for MONITOR.
		Expect(p.call("POST", "", "/api/scenarios/hot?naive=true")).To(hasStatus(200))
		Expect(p.Output()).NotTo(ContainSubstring("token-"))
	},
		Entry("on one server", func() (string, []*fixture.Redis) {
			server := fixture.StartRedis(GinkgoTB(), locked)
			return server.Addr, []*fixture.Redis{server}
		}),
		Entry("on a Cluster", func() (string, []*fixture.Redis) {
			cluster := fixture.StartCluster(GinkgoTB(), locked, locked)
			return cluster.Masters[0].Addr, cluster.Masters
		}),
		Entry("through a Sentinel", func() (string, []*fixture.Redis) {
			group := fixture.StartSentinel(GinkgoTB(), locked, fixture.RedisConfig{})
			return group.Sentinel.Addr + "?master_name=" + fixture.MasterName, []*fixture.Redis{group.Master}
		}),
	)

	It("follows a change of user that comes with the password", func() {
		s, dir := newSite(sqliteFile()), GinkgoT().TempDir()
		s.redis = fixture.StartRedis(GinkgoTB(), locked)
		exists := func(key string) int64 { return s.redis.Client.Exists(ctx, key).Val() }
		store := func(name, value string) {
			Expect(renameio.WriteFile(filepath.Join(dir, name), []byte(value), 0o400)).To(Succeed())
		}
		s.redis.SetLogin("blue", "token-1")
		store("username", "blue")
		store("password", "token-1")
		p := s.launch(program(), "--username-file", filepath.Join(dir, "username"), "--password-file", filepath.Join(dir, "password"), "--demo").ready()
		cached(p, exists, 1001)

		s.redis.SetLogin("green", "token-2")
		store("username", "green")
		store("password", "token-2")
		Expect(s.redis.Client.Do(ctx, "ACL", "DELUSER", "blue").Err()).To(Succeed())
		cached(p, exists, 1002)
	})

	It("takes its password from REDISCLI_AUTH if it has no file", func() {
		s := newSite(sqliteFile())
		s.redis = fixture.StartRedis(GinkgoTB(), locked)
		GinkgoT().Setenv("REDISCLI_AUTH", locked.Password)
		cached(s.launch(program(), "--demo").ready(), func(key string) int64 { return s.redis.Client.Exists(ctx, key).Val() }, 1001)
	})
}
