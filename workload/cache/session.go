package cache

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"cacheguard.dev/cacheguard/workload/internal/bounded"
	"cacheguard.dev/cacheguard/workload/internal/replication"
)

const (
	heartbeatEvery = 200 * time.Millisecond
	probeEvery     = 500 * time.Millisecond
	// silenceLimit is how long a connection may say nothing before it is replaced.
	silenceLimit    = 3 * time.Second
	trackingChannel = "__redis__:invalidate"
)

var (
	errConnectionLost = errors.New("the connection was lost")
	errMasterChanged  = errors.New("another server is now the master")
)

// session is one connection on which a master reports changes and answers heartbeats.
type session struct {
	*link
	ctx    context.Context
	end    context.CancelCauseFunc
	dialed atomic.Bool

	// trackingOn is set while connecting.
	trackingOn bool
}

// listen holds a session until it fails. For each answered heartbeat it calls beat, with the instant
// of its sending and whether the master reports every change.
func listen(ctx context.Context, l *link, beat func(sent time.Duration, tracking bool)) error {
	s := &session{link: l}
	s.ctx, s.end = context.WithCancelCause(ctx)
	client := redis.NewClient(s.options())
	pubsub := client.Subscribe(s.ctx)
	var helpers sync.WaitGroup
	defer func() {
		s.end(nil)
		helpers.Wait()
		pubsub.Close()
		client.Close()
	}()
	// One at a time, because an ACL may allow one and not the other.
	for _, channel := range []string{s.channel, trackingChannel} {
		if err := pubsub.Subscribe(s.ctx, channel); err != nil {
			return err
		}
	}
	helpers.Go(func() {
		for pubsub.Ping(s.ctx, strconv.FormatInt(int64(clock()), 10)) == nil && bounded.Sleep(s.ctx, heartbeatEvery) {
			continue
		}
	})
	helpers.Go(s.probe)
	return s.receive(pubsub, beat)
}

// options reach the same server as the caller's client does, in RESP2, where reports are ordinary messages.
func (s *session) options() *redis.Options {
	o := s.master.Options()
	return &redis.Options{
		Network: o.Network, Addr: o.Addr, DB: o.DB, Username: o.Username, Password: o.Password,
		CredentialsProvider: o.CredentialsProvider, CredentialsProviderContext: o.CredentialsProviderContext,
		StreamingCredentialsProvider: o.StreamingCredentialsProvider,
		Dialer:                       s.dial, OnConnect: s.prepare, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, PipelinePoolSize: -1, ReadTimeout: silenceLimit + s.grace,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

// dial connects once. go-redis would replace a broken connection unnoticed, and reports would be missed.
func (s *session) dial(ctx context.Context, network, address string) (net.Conn, error) {
	if s.dialed.Swap(true) {
		s.end(errConnectionLost)
		return nil, errConnectionLost
	}
	conn, err := s.master.Options().Dialer(ctx, network, address)
	if err == nil {
		context.AfterFunc(s.ctx, func() { conn.Close() })
	}
	return conn, err
}

// prepare turns client tracking on, where the server allows that.
func (s *session) prepare(ctx context.Context, conn *redis.Conn) error {
	if onConnect := s.master.Options().OnConnect; onConnect != nil {
		if err := onConnect(ctx, conn); err != nil {
			return err
		}
	}
	info, err := conn.Info(ctx, "replication").Result()
	if err != nil && !isReply(err) {
		return err
	}
	s.history.Store(replication.History(info))
	id, err := conn.ClientID(ctx).Result()
	if err == nil {
		err = conn.Do(ctx, "CLIENT", "TRACKING", "ON", "REDIRECT", id, "BCAST", "PREFIX", s.prefix).Err()
	}
	s.trackingOn = err == nil
	if isReply(err) {
		return nil
	}
	return err
}

func (s *session) receive(pubsub *redis.PubSub, beat func(time.Duration, bool)) error {
	tracking, refusals := false, 0
	for {
		received, err := pubsub.ReceiveTimeout(s.ctx, silenceLimit+s.grace)
		switch {
		case s.ctx.Err() != nil:
			return context.Cause(s.ctx)
		case errors.Is(err, os.ErrDeadlineExceeded):
			return err
		case isReply(err):
			// The two subscriptions are optional. Heartbeats are not.
			if refusals++; refusals > 2 {
				return err
			}
		case err != nil:
			// The connection stands, so this is the report of a flush, whose null go-redis does not expect.
			s.flushed()
		}
		switch m := received.(type) {
		case *redis.Subscription:
			tracking = tracking || s.trackingOn && m.Channel == trackingChannel
		case *redis.Pong:
			if sent, err := strconv.ParseInt(m.Payload, 10, 64); err == nil {
				beat(time.Duration(sent), tracking)
			}
		case *redis.Message:
			if m.Channel == s.channel {
				s.changed(m.Payload, true)
			}
			for _, key := range m.PayloadSlice {
				s.changed(key, false)
			}
		}
	}
}

// probe ends the session when the caller's client has moved to another master. After a Sentinel
// failover the former one may go on answering heartbeats, while it hears of no write.
// It also marks the link mute for as long as that client gets no answer.
func (s *session) probe() {
	for bounded.Sleep(s.ctx, probeEvery) {
		switch err := s.confirm(s.ctx, maxStale+s.grace); {
		case errors.Is(err, errMasterChanged):
			s.end(err)
		case err != nil && !isReply(err):
			s.mute.Store(true)
		case s.mute.Load():
			s.distrust()
			s.mute.Store(false)
		}
	}
}
