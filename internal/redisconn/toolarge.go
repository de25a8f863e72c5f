package redisconn

import "errors"

// ReplyTooLarge reports whether a connection failed because a reply was over the limit. A smaller request on a
// new connection may succeed.
func ReplyTooLarge(err error) bool { return errors.Is(err, errTooLarge) }
