package mall_test

import (
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall/store"
)

var _ = Describe("A database's location", func() {
	// open puts the test's own PostgreSQL in the place of SERVER, and works in an empty folder.
	open := func(location string) error {
		host, port, _ := strings.Cut(postgres.Addr, ":")
		GinkgoT().Setenv("PGHOST", host)
		GinkgoT().Setenv("PGPORT", port)
		GinkgoT().Chdir(GinkgoT().TempDir())
		db, err := store.Open(ctx, strings.ReplaceAll(location, "SERVER", postgres.Addr), store.Options{PoolSize: 2, PoolWait: fixture.Patience})
		if err != nil {
			return err
		}
		return db.Close()
	}

	DescribeTable("is refused without its password, and becomes no file", func(location string) {
		Expect(open(location)).To(MatchError(And(ContainSubstring("database URL is not valid"), Not(ContainSubstring("hunter2")))))
		Expect(os.ReadDir(".")).To(BeEmpty())
	},
		EntryDescription("%q"),
		Entry(nil, "u:hunter2@SERVER/x"), Entry(nil, "u:hunter2@SERVER"), Entry(nil, "//u:hunter2@SERVER/x"), Entry(nil, "u:hunter2@shop.db"),
		Entry(nil, "u/hunter2@localhost"), Entry(nil, "u:hunter2@tcp(SERVER)/x"), Entry(nil, "SERVER:x:u:hunter2"), Entry(nil, "SERVER/x"),
		Entry(nil, "postgress://u:hunter2@SERVER/x?sslmode=disable"), Entry(nil, "postgres//u:hunter2@SERVER/x"),
		Entry(nil, "postgres:/u:hunter2@SERVER/x?sslmode=disable"), Entry(nil, "mysql://u:hunter2@SERVER/x?tls=true"),
		Entry(nil, "jdbc:postgresql://SERVER/x?user=u&password=hunter2"), Entry(nil, `"postgres://u:hunter2@SERVER/x?sslmode=disable"`),
		Entry(nil, "DATABASE_URL=postgres://u:hunter2@SERVER/x"), Entry(nil, "postgres://postgres://u:hunter2@SERVER/x"),
		Entry(nil, "postgres://u:a@hunter2@SERVER/x"), Entry(nil, "postgres://localhost:1/hunter2@SERVER/x"),
		Entry(nil, "postgres://localhost:1/x?hunter2=a@SERVER/x"), Entry(nil, "postgres://u:hunter2%zz@SERVER/x"),
		Entry(nil, "postgres://u%3Ahunter2@SERVER/x"), Entry(nil, "postgres://SERVER/x&password=hunter2"),
		Entry(nil, "postgres://SERVER/x?user=u;password=hunter2"), Entry(nil, "postgres://SERVER/x password=hunter2"),
		Entry(nil, "Host=localhost;Username=u;Password=hunter2"), Entry(nil, "Server=localhost;Pwd=hunter2"),
		Entry(nil, "host=localhost;user=u;password=hunter2"), Entry(nil, "user=u,password=hunter2"),
		Entry(nil, "user=u password=a hunter2"), Entry(nil, "user= password=hunter2"), Entry(nil, `{"password": "hunter2"}`),
	)

	It("is not shown if it may be a password alone", func() {
		Expect(open("a/hunter2")).To(MatchError(And(ContainSubstring("SQLite file"), Not(ContainSubstring("hunter2")))))
	})

	DescribeTable("leads to PostgreSQL", func(edit func(url string) string) {
		Expect(open(edit(newPostgres()))).To(Succeed())
		Expect(os.ReadDir(".")).To(BeEmpty())
	},
		Entry("with space around it, as in many a Secret", func(url string) string { return " " + url + "\n" }),
		Entry("with its scheme in capitals", func(url string) string { return strings.Replace(url, "postgres:", "PostgreSQL:", 1) }),
		Entry("with symbols in its password", func(url string) string { return strings.Replace(url, "@", ":a%40%2F:=;b@", 1) }),
		Entry("with an @ in a parameter", func(url string) string { return url + "&password=a@b&application_name=mall@1" }),
		Entry("as keywords", func(url string) string {
			name, _, _ := strings.Cut(url[strings.LastIndex(url, "/")+1:], "?")
			return "user=postgres password='a:b@c://' dbname=" + name
		}),
	)

	DescribeTable("leads to a SQLite file", func(name string) {
		Expect(open(name)).To(Succeed())
		Expect(name).To(BeARegularFile())
	}, EntryDescription("%q"), Entry(nil, "shop"), Entry(nil, "my shop.db"), Entry(nil, "shop@2.db"), Entry(nil, "12:30.sqlite"), Entry(nil, "./env=a:b@c"))
})
