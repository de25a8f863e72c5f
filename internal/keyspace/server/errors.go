package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/internal/keyspace/keyname"
)

// The replies with which a server says that it cannot serve at all, or that its keys are moving.
var unavailable = []string{"LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK", "NOAUTH", "WRONGPASS", "DENIED"}

// Unreadable is the error for a reply that says nothing that the scan can use, and holds why. It counts as a refusal.
type Unreadable string

func (u Unreadable) Error() string { return string(u) }

// ErrUnknownForm is the error for a reply that is valid in the protocol, but not for its command.
const ErrUnknownForm = Unreadable("it is not in the form that Redis gives")

// Refused reports whether err is a working server's refusal of one command.
func Refused(err error) bool {
	if errors.As(err, new(Unreadable)) {
		return true
	}
	var reply redis.Error
	if !errors.As(err, &reply) || errors.Is(err, redis.Nil) {
		return false
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	return !slices.Contains(unavailable, code) && !redis.IsMaxClientsError(err)
}

// Fatal reports whether err means that the connection or the server has failed.
func Fatal(err error) bool { return err != nil && !errors.Is(err, redis.Nil) && !Refused(err) }

// KeyDenied reports whether err is an ACL's refusal of the key, and not of the command.
func KeyDenied(err error) bool {
	text := err.Error()
	return strings.Contains(text, "NOPERM") && !strings.Contains(text, "permissions to run")
}

// Refusal returns a refusal of a command as text that is safe to show anywhere. Servers echo arguments,
// and cut them short where masking would no longer recognise a token, so echoes are dropped.
func Refusal(command string, err error) error {
	if errors.As(err, new(Unreadable)) {
		return fmt.Errorf("the reply to %s could not be read (%w)", command, err)
	}
	text, _, _ := strings.Cut(err.Error(), ", with args beginning")
	if KeyDenied(err) {
		text = "NOPERM the ACL user has no access to the key"
	}
	return fmt.Errorf("%s was refused (%s)", command, keyname.Printable(text))
}
