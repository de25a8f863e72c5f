package scans

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = It("gives a guard whose scans are short a turn while new and slow ones have taken all of theirs", func(ctx context.Context) {
	runner := NewRunner(status.Writer{}, nil, nil, client.ObjectKey{}, logr.Discard())
	for range turns {
		runner.turns[neverScanned] <- struct{}{}
		runner.turns[queueAfter(time.Minute)] <- struct{}{}
	}
	end, err := runner.takeTurn(ctx, queueAfter(time.Second))
	Expect(err).NotTo(HaveOccurred())
	end()
}, NodeTimeout(fixture.Patience))
