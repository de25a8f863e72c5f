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

// Refused reports whether err is a working server's refusal of one command.
func Refused(err error) bool {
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
	text, _, _ := strings.Cut(err.Error(), ", with args beginning")
	if KeyDenied(err) {
		text = "NOPERM the ACL user has no access to the key"
	}
	return fmt.Errorf("%s was refused (%s)", command, Printable(text))
}

// Printable escapes, masks and bounds text that a server chose.
func Printable(text string) string { return keyname.Shorten(keyname.Show(text, true)) }
