package keyspace_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/test/fixture"
)

// startEndless starts a server that says it has 1,000 keys, and answers each SCAN with what page returns.
func startEndless(page func(cursor, count int) (next int, names []string)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(listener.Close)
	bulk := func(text string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text) }
	answer := func(args []string) string {
		switch strings.ToUpper(args[0]) {
		case "INFO":
			return bulk("redis_version:8.8.0\r\nrun_id:" + strings.Repeat("e", 40) + "\r\nrole:master\r\ncluster_enabled:0\r\n")
		case "DBSIZE":
			return ":1000\r\n"
		case "SCAN":
			cursor, _ := strconv.Atoi(args[1])
			count, _ := strconv.Atoi(args[3])
			next, names := page(cursor, count)
			for i := range names {
				names[i] = bulk(names[i])
			}
			return fmt.Sprintf("*2\r\n%s*%d\r\n%s", bulk(strconv.Itoa(next)), len(names), strings.Join(names, ""))
		case "PING":
			return "+PONG\r\n"
		}
		return "-ERR unknown command\r\n"
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				requests := bufio.NewReader(conn)
				for args := readWords(requests); len(args) > 0; args = readWords(requests) {
					_, _ = io.WriteString(conn, answer(args)) // If this fails, so does the next read.
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// readWords reads a command whose arguments hold no spaces. It returns nothing once the connection has ended.
func readWords(requests io.Reader) []string {
	var count, length int
	if _, err := fmt.Fscanf(requests, "*%d\n", &count); err != nil {
		return nil
	}
	args := make([]string, count)
	for i := range args {
		if _, err := fmt.Fscanf(requests, "$%d\n%s\n", &length, &args[i]); err != nil {
			return nil
		}
	}
	return args
}

var _ = DescribeTable("A scan whose cursor never returns to 0 ends as incomplete", func(page func(int, int) (int, []string), cause string) {
	bounded, cancel := context.WithTimeout(ctx, fixture.Patience)
	defer cancel()
	result, err := keyspace.Scan(bounded, at(startEndless(page)), policy(`prefixes: [{prefix: "", ignore: true}]`), keyspace.Options{})
	Expect(err).To(HaveOccurred())
	Expect(keyspace.Judge(result.Report)).To(And(
		HaveField("Reason", keyspace.ReasonScanIncomplete), saying("cursor does not return to 0"), saying(cause)))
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
