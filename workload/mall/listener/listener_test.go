package listener_test

import (
	"crypto/rand"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/workload/mall/listener"
)

func TestListener(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	RunSpecs(t, "listener")
}

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func later(call func([]byte) (int, error), p []byte) <-chan error {
	result := make(chan error, 1)
	go func() { _, err := call(p); result <- err }()
	return result
}

const moment = 50 * time.Millisecond

var _ = Describe("A connection", func() {
	var l net.Listener
	var client net.Conn
	BeforeEach(func() {
		l = must(listener.Listen(fixture.Loopback(0)))
		client = must(net.Dial("tcp", l.Addr().String()))
		DeferCleanup(func() { l.Close(); client.Close() })
	})
	accept := func() net.Conn {
		server := must(l.Accept())
		DeferCleanup(server.Close)
		return server
	}

	It("ends a waiting read when the deadline is brought forward, and reads again once it is lifted", func() {
		server := accept()
		Expect(server.SetDeadline(time.Now().Add(time.Hour))).To(Succeed())
		read := later(server.Read, make([]byte, 1))
		Consistently(read).ShouldNot(Receive())
		Expect(server.SetReadDeadline(time.Unix(1, 0))).To(Succeed())
		Eventually(read).Should(Receive(MatchError(os.ErrDeadlineExceeded)))
		must(client.Write([]byte("a")))
		Expect(server.Read(make([]byte, 1))).Error().To(MatchError(os.ErrDeadlineExceeded))
		Expect(server.SetReadDeadline(time.Time{})).To(Succeed())
		Expect(server.Read(make([]byte, 1))).To(Equal(1))
	})

	It("reads past a deadline that was put off, and no longer than the new one", func() {
		server := accept()
		Expect(server.SetReadDeadline(time.Now().Add(moment))).To(Succeed())
		Eventually(later(server.Read, make([]byte, 1))).Should(Receive(MatchError(os.ErrDeadlineExceeded)))
		deadline := time.Now().Add(4 * moment)
		Expect(server.SetReadDeadline(deadline)).To(Succeed())
		Eventually(later(server.Read, make([]byte, 1))).Should(Receive(MatchError(os.ErrDeadlineExceeded)))
		Expect(time.Now()).To(BeTemporally(">=", deadline))
	})

	It("writes each byte once when its deadline is put off in mid-write", func() {
		server, sent := accept(), make([]byte, 32<<20)
		must(rand.Read(sent))
		Expect(server.SetWriteDeadline(time.Now().Add(time.Hour))).To(Succeed())
		written := later(server.Write, sent)
		received := make([]byte, len(sent))
		must(io.ReadFull(client, received[:1]))
		Expect(server.SetWriteDeadline(time.Now().Add(20 * moment))).To(Succeed())
		Expect(server.SetWriteDeadline(time.Time{})).To(Succeed())
		Consistently(written, 22*moment).ShouldNot(Receive())
		must(io.ReadFull(client, received[1:]))
		Eventually(written).Should(Receive(Succeed()))
		Expect(string(received) == string(sent)).To(BeTrue())

		Expect(server.SetWriteDeadline(time.Now().Add(moment))).To(Succeed())
		Eventually(later(server.Write, sent)).Should(Receive(MatchError(os.ErrDeadlineExceeded)))
	})

	DescribeTable("is closed by an HTTP server's timeouts", func(server *http.Server, request string) {
		server.Handler = http.NotFoundHandler()
		go func() { _ = server.Serve(l) }()
		DeferCleanup(server.Close)
		_, _ = io.WriteString(client, request) // On a slow machine the server has closed it already.
		Expect(client.SetDeadline(time.Now().Add(fixture.Patience))).To(Succeed())
		_, err := io.ReadAll(client)
		Expect(err).To(Or(Succeed(), MatchError(syscall.ECONNRESET)))
	},
		Entry("in mid-header", &http.Server{ReadTimeout: moment, IdleTimeout: time.Hour}, "GET / HTTP/1.1\r\nHost: a\r\n\r\nGET / HTTP/1.1\r\n"),
		Entry("when idle", &http.Server{ReadTimeout: time.Hour, IdleTimeout: moment}, "GET / HTTP/1.1\r\nHost: a\r\n\r\n"),
	)
})
