package redisconn_test

import (
	"context"
	"io"
	"runtime"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/redisconn"
	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = Describe("Shared memory", func() {
	// It has 64 MiB for replies, and its heap is crowded at 128 MiB.
	var memory *redisconn.Memory
	var settings redisconn.Settings
	BeforeEach(func() {
		memory = redisconn.NewMemory(256 << 20)
		settings = mock(answers{"CLUSTER SLOTS": slots("127.0.0.1", 600), "KEYS": fixture.Say("*30000\r\n" + strings.Repeat("+a\r\n", 30000)), "GET": func(w io.Writer, args []string) {
			mebibytes, _ := strconv.Atoi(args[1])
			fixture.Say(fixture.Bulk(strings.Repeat("x", mebibytes<<20)))(w, nil)
		}})
		runtime.GC()
	})

	type user struct {
		ctx      context.Context
		settings redisconn.Settings
		// read asks for a reply of so many MiB.
		read func(mebibytes int) error
	}
	join := func() user {
		ctx, account := memory.Open(context.Background())
		own := settings
		own.Account = account
		client := own.Node(own.Addresses[0])
		DeferCleanup(account.Close)
		DeferCleanup(client.Close)
		return user{ctx, own, func(mebibytes int) error {
			defer runtime.GC()
			return client.Get(ctx, strconv.Itoa(mebibytes)).Err()
		}}
	}

	It("stops the user that holds the most to make room for a smaller one, and refuses a larger", func() {
		largest, large, small, larger := join(), join(), join(), join()
		Expect(largest.read(26)).To(Succeed())
		Expect(large.read(25)).To(Succeed())
		Expect(larger.read(27)).To(MatchError(redisconn.ErrMemory))
		Expect(largest.ctx.Err()).NotTo(HaveOccurred())

		Expect(small.read(15)).To(Succeed())
		Expect(context.Cause(largest.ctx)).To(MatchError(redisconn.ErrMemory))
		Expect(large.read(25)).To(Succeed())
	})

	It("gets a reply's room back with the next reply, and when the user leaves", func() {
		for range 3 {
			staying, leaving := join(), join()
			Expect(staying.read(22)).To(Succeed())
			Expect(staying.read(0)).To(Succeed())
			Expect(leaving.read(22)).To(Succeed())
			leaving.settings.Account.Close()
			DeferCleanup(func() { Expect(staying.ctx.Err()).NotTo(HaveOccurred()) })
		}
	})

	It("charges once for a Cluster's masters", func() {
		first, second := join(), join()
		for range 2 {
			Expect(redisconn.Target{Settings: first.settings, Cluster: true}.Masters(first.ctx)).To(HaveLen(600))
		}
		Expect(redisconn.Target{Settings: second.settings, Cluster: true}.Masters(second.ctx)).Error().To(MatchError(redisconn.ErrMemory))
	})

	It("stops a user that has been sent many long strings, or a long list, once the heap is crowded, and no other", func() {
		heavy, lister, light := join(), join(), join()
		for range 40 {
			Expect(heavy.read(1)).To(Succeed())
		}
		kept := make([]byte, 130<<20)
		runtime.GC()
		client := lister.settings.Node(settings.Addresses[0])
		defer client.Close()
		Expect(client.Keys(lister.ctx, "*").Err()).To(MatchError(redisconn.ErrMemory))
		Expect(heavy.read(2)).To(MatchError(redisconn.ErrMemory))
		Expect(light.read(2)).To(Succeed())
		runtime.KeepAlive(kept)
	})
})
