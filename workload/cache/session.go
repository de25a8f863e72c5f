package cache

import (
	"context"
	"errors"
	"net"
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
	// silenceLimit is how long a connection may be silent before it is replaced.
	silenceLimit    = 3 * time.Second
	trackingChannel = "__redis__:invalidate"
)

var (
	errConnectionLost = errors.New("the connection was lost")
	errSilent         = errors.New("nothing came on the connection for " + silenceLimit.String())
	errMasterChanged  = errors.New("another server is now the master")
)

// session is one connection on which a master reports changes and answers heartbeats.
type session struct {
	*link
	ctx    context.Context
	end    context.CancelCauseFunc
	dialed atomic.Bool
	// lastHeard is the instant of the last thing received, or of subscribing.
	lastHeard atomic.Int64

	// trackingOn is set while connecting.
	trackingOn bool
}

// runSession holds a session until it fails. For each answered heartbeat it calls onHeartbeat, with the instant
// of its sending and whether the master reports every change.
func runSession(ctx context.Context, l *link, onHeartbeat func(sent time.Duration, tracking bool)) error {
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
	s.lastHeard.Store(int64(s.now()))
	s.extendCommandsWork()
	helpers.Go(s.probe)
	helpers.Go(func() { s.sendHeartbeats(pubsub) })
	return s.receive(pubsub, onHeartbeat)
}

// sendHeartbeats puts the time in each PING, which Redis sends back. It ends a session that has gone silent.
func (s *session) sendHeartbeats(pubsub *redis.PubSub) {
	for {
		now := s.now()
		err := pubsub.Ping(s.ctx, strconv.FormatInt(int64(now), 10))
		if err != nil {
			s.end(err)
		} else if now-time.Duration(s.lastHeard.Load()) > silenceLimit {
			s.end(errSilent)
		}
		if !bounded.Sleep(s.ctx, heartbeatEvery) {
			return
		}
	}
}

// options reach the same server as the caller's client does, in RESP2, where reports are ordinary messages.
func (s *session) options() *redis.Options {
	o := s.master.Options()
	return &redis.Options{
		Network: o.Network, Addr: o.Addr, DB: o.DB, Username: o.Username, Password: o.Password,
		CredentialsProvider: o.CredentialsProvider, CredentialsProviderContext: o.CredentialsProviderContext,
		StreamingCredentialsProvider: o.StreamingCredentialsProvider,
		Dialer:                       s.dial, OnConnect: s.prepare, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, PipelinePoolSize: -1, ReadTimeout: silenceLimit,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
}

// dial connects once. go-redis would replace a broken connection unnoticed, and reports would be missed.
func (s *session) dial(ctx context.Context, network, address string) (net.Conn, error) {
	again := s.dialed.Swap(true)
	if again {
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
	s.replicationID.Store(replication.ID(info))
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

func (s *session) receive(pubsub *redis.PubSub, onHeartbeat func(time.Duration, bool)) error {
	tracking, refusals := false, 0
	for {
		received, err := pubsub.Receive(s.ctx)
		s.lastHeard.Store(int64(s.now()))
		switch {
		case s.ctx.Err() != nil:
			return context.Cause(s.ctx)
		case isReply(err):
			// The two subscriptions are optional. Heartbeats are not.
			refusals++
			if refusals > 2 {
				return err
			}
		case err != nil:
			// A broken connection would have ended the session in dial. So this is the report of a flush, which
			// holds a null that go-redis cannot parse.
			s.onFlush()
		}
		switch m := received.(type) {
		case *redis.Subscription:
			tracking = tracking || s.trackingOn && m.Channel == trackingChannel
		case *redis.Pong:
			if sent, err := strconv.ParseInt(m.Payload, 10, 64); err == nil {
				onHeartbeat(time.Duration(sent), tracking)
			}
		case *redis.Message:
			if m.Channel == s.channel {
				s.onChange(m.Payload, true)
			}
			for _, key := range m.PayloadSlice {
				s.onChange(key, false)
			}
		}
	}
}

// probe checks the master through the caller's client, to learn whether that client's commands work. It ends
// the session when the client has moved to another master: after a Sentinel failover the former one may go on
// answering heartbeats, while it gets no writes to report.
func (s *session) probe() {
	for bounded.Sleep(s.ctx, probeEvery) {
		switch err := s.checkMaster(s.ctx, maxStale); {
		case errors.Is(err, errMasterChanged):
			s.end(err)
		case err == nil || isReply(err):
			if !s.commandsWork(s.now()) {
				s.distrust()
			}
			s.extendCommandsWork()
		case errors.Is(err, context.DeadlineExceeded):
			// commandsWorkUntil has run out with the probe's time limit.
		default:
			s.commandsWorkUntil.Store(0)
		}
	}
}

// extendCommandsWork leaves time for the next probe to be sent and answered.
func (s *session) extendCommandsWork() {
	s.commandsWorkUntil.Store(int64(s.now() + probeEvery + maxStale))
}
