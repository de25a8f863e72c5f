package scans

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/keyspace"
	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = It("gives a guard whose scans are short a turn while new and slow ones have taken all of theirs", func(ctx context.Context) {
	runner := NewRunner(status.Writer{}, nil, redisconn.NewMemory(512<<20), client.ObjectKey{}, logr.Discard())
	for range turns {
		runner.turns[neverScanned] <- struct{}{}
		runner.turns[queueAfter(time.Minute)] <- struct{}{}
	}
	end, err := runner.takeTurn(ctx, queueAfter(time.Second))
	Expect(err).NotTo(HaveOccurred())
	end()
}, NodeTimeout(fixture.Patience))

var _ = It("holds a long scan back until there is memory for it, and never a short one", func(ctx context.Context) {
	memory := redisconn.NewMemory(64 << 20)
	runner := NewRunner(status.Writer{}, nil, memory, client.ObjectKey{}, logr.Discard())
	large, small := []keyspace.Server{{KeysAtLogin: fewKeys + 1}}, []keyspace.Server{{KeysAtLogin: fewKeys}}
	var free func()
	for range memory.LongScans() {
		var err error
		free, err = runner.awaitRoom(ctx, neverScanned, large)
		Expect(err).NotTo(HaveOccurred())
	}
	Expect(runner.awaitRoom(ctx, neverScanned, small)).Error().NotTo(HaveOccurred())
	for q, masters := range map[queue][]keyspace.Server{shortScans: large, longScans: small} {
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		Expect(runner.awaitRoom(brief, q, masters)).Error().To(MatchError(context.DeadlineExceeded))
		cancel()
	}
	free()
	Expect(runner.awaitRoom(ctx, longScans, large)).Error().NotTo(HaveOccurred())
}, NodeTimeout(fixture.Patience))
