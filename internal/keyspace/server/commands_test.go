package server_test

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/server"
)

func TestServer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Server")
}

var _ = DescribeTable("A command's keys", func(args, keys []string) {
	commands := server.Commands{"mset": {FirstKeyPos: 1, LastKeyPos: -1, StepCount: 2}, "get": {FirstKeyPos: 1, LastKeyPos: 1, StepCount: 1}, "auth": {}}
	Expect(commands.Keys(args)).To(Equal(keys))
},
	Entry("skip values", []string{"MSET", "a", "1", "b", "2"}, []string{"a", "b"}),
	Entry("are none for a command without keys", []string{"AUTH", "secret"}, nil),
	Entry("are none for an unknown command", []string{"X", "secret"}, nil),
	Entry("are none for a line that was cut", []string{"GET"}, nil))
