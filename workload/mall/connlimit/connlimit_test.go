package connlimit_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall/connlimit"
)

func TestConnLimit(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "connlimit")
}

const (
	get       = "GET / HTTP/1.1\r\nHost: mall\r\n\r\n"
	upload    = "POST / HTTP/1.1\r\nHost: mall\r\nContent-Length: 5\r\n\r\nhel"
	bodyBytes = 16 << 10
)

var _ = Describe("A server with limits", func() {
	var address string
	var holding, open atomic.Int64
	var release chan struct{}
	start := func(connections int, unfinishedBytes int64) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		released := make(chan struct{})
		address, release = listener.Addr().String(), released
		mux := http.NewServeMux()
		mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
			content, err := io.ReadAll(r.Body)
			fmt.Fprint(w, len(content), " ", err)
		})
		mux.HandleFunc("/held", func(w http.ResponseWriter, _ *http.Request) { holding.Add(1); <-released; fmt.Fprint(w, "done") })
		mux.HandleFunc("/endless", func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = w.Write(make([]byte, 1<<20))
			}
		})
		server := &http.Server{Handler: mux, ConnState: func(_ net.Conn, state http.ConnState) {
			open.Add(map[http.ConnState]int64{http.StateNew: 1, http.StateClosed: -1}[state])
		}}
		go func() {
			_ = connlimit.Serve(server, listener, connlimit.Limits{Connections: connections, UnfinishedBytes: unfinishedBytes, BodyBytes: bodyBytes})
		}()
		DeferCleanup(func() {
			Expect(server.Close()).To(Succeed())
			Eventually(open.Load).Should(BeZero())
		})
	}
	send := func(text string) net.Conn {
		conn, err := net.Dial("tcp", address)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(conn.Close)
		Expect(conn.SetDeadline(time.Now().Add(fixture.Patience))).To(Succeed())
		_, _ = io.WriteString(conn, text) // The server may close it meanwhile.
		return conn
	}
	answer := func(conn net.Conn) string {
		GinkgoHelper()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		Expect(err).NotTo(HaveOccurred())
		return string(text)
	}
	expectClosed := func(conn net.Conn) {
		GinkgoHelper()
		_, err := io.Copy(io.Discard, conn)
		Expect(errors.Is(err, os.ErrDeadlineExceeded)).To(BeFalse())
	}

	DescribeTable("makes room for a new client by closing the connection of one", func(text string) {
		start(1, 1<<20)
		slow := send(text)
		Expect(answer(send(get))).To(Equal("0 <nil>"))
		expectClosed(slow)
	},
		Entry("that says nothing", ""),
		Entry("that is idle", get),
		Entry("whose headers never end", "GET / HTTP/1.1\r\nHost: m"),
		Entry("whose body never ends", upload),
		Entry("whose chunks never end", "POST / HTTP/1.1\r\nHost: mall\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n"),
		Entry("that does not read", "GET /endless HTTP/1.1\r\nHost: mall\r\n\r\n"),
	)

	It("lets a request that is being served finish, and then takes the next client", func() {
		start(1, 1<<20)
		served := send("POST /held HTTP/1.1\r\nHost: mall\r\nContent-Length: 2\r\n\r\n{}")
		Eventually(holding.Load).Should(BeEquivalentTo(1))
		next := send(get)
		Consistently(open.Load, 500*time.Millisecond).Should(BeEquivalentTo(1))
		close(release)
		Expect(answer(served)).To(Equal("done"))
		Expect(answer(next)).To(Equal("0 <nil>"))
	})

	DescribeTable("closes the largest unfinished requests, and finishes a small one that came first", func(text string) {
		start(1000, 66<<10)
		small := send(upload)
		for range 50 {
			send(text + strings.Repeat("x", 15<<10))
		}
		Expect(answer(send(get))).To(Equal("0 <nil>"))
		Eventually(open.Load).Should(BeNumerically("<=", 6))
		Expect(io.WriteString(small, "lo")).To(Equal(2))
		Expect(answer(small)).To(Equal("5 <nil>"))
	},
		Entry("in their headers", "GET / HTTP/1.1\r\nHost: mall\r\nCookie: "),
		Entry("in their bodies", "POST / HTTP/1.1\r\nHost: mall\r\nContent-Length: 16000\r\n\r\n"),
	)

	It("serves a long request that has arrived whole, when there is no room for unfinished ones", func() {
		start(10, 1)
		Expect(answer(send("GET / HTTP/1.1\r\nHost: mall\r\nCookie: " + strings.Repeat("x", 12_000) + "\r\n\r\n"))).To(Equal("0 <nil>"))
	})

	It("charges a connection nothing for the requests that it has finished", func() {
		start(1, 32<<10)
		conn := send("")
		for range 20 {
			Expect(io.WriteString(conn, "POST / HTTP/1.1\r\nHost: mall\r\nContent-Length: 16000\r\n\r\n"+strings.Repeat("x", 16000))).Error().NotTo(HaveOccurred())
			Expect(answer(conn)).To(Equal("16000 <nil>"))
		}
	})

	It("answers a body that is too long without waiting for its end, and shows one that is cut short", func() {
		start(10, 1<<20)
		long := send("POST / HTTP/1.1\r\nHost: mall\r\nContent-Length: 100000\r\n\r\n" + strings.Repeat("x", bodyBytes+1))
		Expect(answer(long)).To(Equal("16385 <nil>"))
		short := send(upload)
		Expect(short.(*net.TCPConn).CloseWrite()).To(Succeed())
		Expect(answer(short)).To(Equal("3 unexpected EOF"))
	})
})
