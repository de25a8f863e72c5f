package connlimit

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
)

type connKey struct{}

// Serve is server.Serve within the limits. It replaces the server's Handler and ConnContext. The handler is
// called only once a request's body has arrived, or has failed to.
func Serve(server *http.Server, on net.Listener, limits Limits) error {
	handler := server.Handler
	server.ConnContext = func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) }
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body != http.NoBody {
			r = withWholeBody(w, r, limits.BodyBytes)
		}
		c := r.Context().Value(connKey{}).(*conn)
		c.beginServing()
		defer c.endServing()
		handler.ServeHTTP(w, r)
	})
	return server.Serve(&listener{Listener: on, limits: limits, charges: map[*conn]int64{}})
}

// withWholeBody returns the request with its body in memory, followed by the error that ended it, if any did.
func withWholeBody(w http.ResponseWriter, r *http.Request, most int64) *http.Request {
	content, err := io.ReadAll(io.LimitReader(r.Body, most+1))
	if err != nil || int64(len(content)) > most {
		w.Header().Set("Connection", "close") // Otherwise the server would wait for the rest before it answers.
	}
	whole := *r
	whole.Body = &body{*bytes.NewReader(content), err}
	return &whole
}

type body struct {
	content bytes.Reader
	err     error
}

func (b *body) Read(p []byte) (int, error) {
	if b.content.Len() == 0 && b.err != nil {
		return 0, b.err
	}
	return b.content.Read(p)
}

func (*body) Close() error { return nil }
