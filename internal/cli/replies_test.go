package cli_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
)

var _ = DescribeTable("scan exits with 2 and names the limit when a server announces", func(command, reply string) {
	addr := fixture.StartMock(GinkgoTB(), map[string]fixture.Answer{command: fixture.Say(reply)})
	Expect(cacheguard("scan", "--redis", "redis://"+addr+"?timeout=1m")).To(failWith(2, "over the limit of 32 MiB"))
},
	Entry("billions of elements", "HELLO", "%1\r\n+modules\r\n*99999999999\r\n"),
	Entry("a string of 1 GiB", "INFO", "$1073741824\r\n"),
	Entry("billions of keys", "SCAN", "*2\r\n$1\r\n0\r\n*99999999999\r\n"),
)
