//go:build e2e

package e2e_test

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/test/fixture"
)

// The operator's metrics have a self-signed certificate.
var client = &http.Client{
	Timeout:   fixture.Patience,
	Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
}

// forward runs kubectl port-forward until the spec ends, and returns the local address.
func (n namespace) forward(target string, port int) string {
	GinkgoHelper()
	local := fixture.FreePort(GinkgoTB())
	process := fixture.Start(GinkgoTB(), exec.Command("kubectl", "-n", string(n), "port-forward", target, fmt.Sprintf("%d:%d", local, port)))
	process.Await("the port to be forwarded", func() error {
		if output := process.Output(); !strings.Contains(output, "Forwarding from") {
			return errors.New(output)
		}
		return nil
	})
	return fixture.Loopback(local)
}

type reply struct {
	Status int
	Header http.Header
	Body   string
}

func call(method, url, body, token string) reply {
	GinkgoHelper()
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := client.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	return reply{response.StatusCode, response.Header, string(text)}
}

func get(url string) reply {
	GinkgoHelper()
	return call(http.MethodGet, url, "", "")
}

// refused makes quick requests and counts those that get 429.
func refused(url string, requests int) (count int) {
	GinkgoHelper()
	for range requests {
		got := get(url)
		Expect(got.Status).To(BeElementOf(http.StatusOK, http.StatusTooManyRequests), got.Body)
		if got.Status == http.StatusTooManyRequests {
			Expect(got.Header.Get("Retry-After")).To(MatchRegexp(`^[1-9][0-9]*$`))
			count++
		}
	}
	return count
}
