package redisconn

import (
	"context"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"
	"syscall"
	"unicode"

	"github.com/redis/go-redis/v9"
)

// ErrCredentials matches, with errors.Is, an error that only other credentials can mend.
var ErrCredentials = errors.New("the credentials were refused")

// failure is an error from go-redis, reworded for the person who must mend it.
type failure struct {
	message string
	cause   error
}

func (f *failure) Error() string { return f.message }
func (f *failure) Unwrap() error { return f.cause }

// Explain rewords an error from the node at addr to name the likely cause, and removes any password.
func (s Settings) Explain(ctx context.Context, addr string, err error) error {
	return s.explain(ctx, "Redis at "+addr, err)
}

func (s Settings) explain(ctx context.Context, subject string, err error) error {
	if ctx.Err() != nil {
		err = context.Cause(ctx)
		return &failure{subject + ": " + err.Error(), err}
	}
	message := printable(withoutArguments(err.Error()))
	var netErr net.Error
	switch {
	case isCredentialsError(err) && s.Anonymous():
		message, err = "it needs a password, and none was given", errors.Join(ErrCredentials, err)
	case isCredentialsError(err):
		message, err = "it refused the credentials: "+message, errors.Join(ErrCredentials, err)
	case errors.As(err, new(x509.UnknownAuthorityError)):
		message += "; give the CA that signed it"
	case errors.As(err, new(x509.HostnameError)):
		message += "; give the name that it holds as the server name"
	case errors.As(err, new(*net.DNSError)):
	case errors.As(err, &netErr) && netErr.Timeout():
		message = "no answer within " + s.timeout().String() + s.tlsHint()
	case errors.Is(err, syscall.ECONNREFUSED):
		message = "connection refused; check the address, and that the server runs"
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		message = "it closed the connection" + s.tlsHint()
	}
	return &failure{subject + ": " + message, err}
}

func (s Settings) tlsHint() string {
	switch {
	case s.TLS == nil:
		return "; check that it is up, and whether it needs TLS"
	case len(s.TLS.Certificates) == 0:
		return "; check that it is up and speaks TLS, and whether it needs a client certificate"
	default:
		return "; check that it is up, speaks TLS and trusts the client certificate"
	}
}

// aboutAuth matches the general errors with which old servers, proxies and a renamed AUTH refuse a login.
var aboutAuth = regexp.MustCompile(`(?i)^ERR .*\b(auth|password)\b`)

func isCredentialsError(err error) bool {
	var reply redis.Error
	return redis.IsAuthError(err) || errors.As(err, &reply) && aboutAuth.MatchString(reply.Error())
}

// isRefusedCommand reports whether the server is there and let us in, but does not offer a command.
func isRefusedCommand(err error) bool {
	var reply redis.Error
	return errors.As(err, &reply) && !isCredentialsError(err) && !redis.IsMaxClientsError(err) &&
		(redis.IsPermissionError(err) || strings.HasPrefix(reply.Error(), "ERR"))
}

// withoutArguments cuts the echo from Redis's reply to an unknown command, which for AUTH is the password.
func withoutArguments(message string) string {
	message, _, _ = strings.Cut(message, ", with args beginning with")
	return message
}

// printable bounds a message that may quote a server, and leaves nothing in it that a terminal would obey.
func printable(message string) string {
	const longest = 600
	if len(message) > longest {
		message = message[:longest] + "..."
	}
	return strings.Map(func(r rune) rune {
		if r == unicode.ReplacementChar || !unicode.IsPrint(r) {
			return '?'
		}
		return r
	}, message)
}
