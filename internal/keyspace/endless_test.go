package keyspace_test

import (
	"context"
	"fmt"
	"io"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/test/fixture"
)

// startEndless starts a server that says it has 1,000 keys, and answers each SCAN with what page returns.
func startEndless(page func(cursor, count int) (next int, names []string)) string {
	return fixture.StartMock(GinkgoTB(), map[string]fixture.Answer{
		"INFO":   fixture.Say(fixture.Bulk("redis_version:8.8.0\r\nrole:master\r\ncluster_enabled:0\r\n")),
		"DBSIZE": fixture.Say(":1000\r\n"),
		"SCAN": func(w io.Writer, args []string) {
			cursor, _ := strconv.Atoi(args[1])
			count, _ := strconv.Atoi(args[3])
			next, names := page(cursor, count)
			for i := range names {
				names[i] = fixture.Bulk(names[i])
			}
			fixture.Say(fixture.Array(fixture.Bulk(strconv.Itoa(next)), fixture.Array(names...)))(w, args)
		},
	})
}

var _ = DescribeTable("A scan whose cursor never returns to 0 ends as incomplete", func(page func(int, int) (int, []string), cause string) {
	bounded, cancel := context.WithTimeout(ctx, fixture.Patience)
	defer cancel()
	result, err := tryScan(bounded, at(startEndless(page)), policy(`prefixes: [{prefix: "", ignore: true}]`), keyspace.Options{})
	Expect(err).To(HaveOccurred())
	Expect(report.Judge(result.Report)).To(And(
		HaveField("Reason", v1alpha1.ReasonScanIncomplete), saying("cursor does not return to 0"), saying(cause)))
},
	Entry("if it stays the same", func(int, int) (int, []string) { return 7, []string{"a"} }, "the cursor 7 keeps coming back"),
	Entry("if it goes round", func(cursor, _ int) (int, []string) { return cursor%50 + 1, nil }, "keeps coming back"),
	Entry("if it is ever new, with empty pages", func(cursor, _ int) (int, []string) { return cursor + 1, nil }, "listed 0 names"),
	Entry("if it is ever new, with ever new names", func(cursor, count int) (int, []string) {
		names := make([]string, count)
		for i := range names {
			names[i] = fmt.Sprint("key:", cursor, ":", i)
		}
		return cursor + 1, names
	}, "in a database of 1,000 keys"))
