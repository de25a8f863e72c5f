package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"cacheguard.dev/cacheguard/test/fixture"
)

// process is a program that can be started again on the same ports.
type process struct {
	*fixture.Process
	t            fixture.T
	name         string
	command, env []string
	// metrics and profiles are where it serves those.
	metrics, profiles string
	// heaps are the heap profiles from before the faults and after.
	heaps      map[string][]byte
	formerLogs strings.Builder
}

func newProcess(t fixture.T, name string) *process {
	return &process{t: t, name: name, metrics: fixture.Loopback(fixture.FreePort(t)), heaps: map[string][]byte{}}
}

func (p *process) start() {
	if p.Process != nil {
		p.formerLogs.WriteString(p.Output())
	}
	cmd := exec.Command(p.command[0], p.command[1:]...)
	cmd.Env = append([]string{}, p.env...)
	p.Process = fixture.Start(p.t, cmd)
}

// log returns what all of its lives have printed.
func (p *process) log() string { return p.formerLogs.String() + p.Output() }

// scraper keeps no connection open, which would count as the process's.
var scraper = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: fixture.Patience}

func fetch(url string) ([]byte, error) {
	response, err := scraper.Get(url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// scrape returns a series of each metric, by name.
func (p *process) scrape() (map[string]float64, error) {
	text, err := fetch("http://" + p.metrics + "/metrics")
	values := map[string]float64{}
	for _, match := range series.FindAllSubmatch(text, -1) {
		values[string(match[1])], _ = strconv.ParseFloat(string(match[2]), 64) // Prometheus wrote it.
	}
	return values, err
}

var series = regexp.MustCompile(`(?m)^(\w+)(?:\{.*\})? (\S+)$`)

// collectGarbage has the process do so twice, which empties its pools, and keeps the heap profile under a name.
func (p *process) collectGarbage(when string) (err error) {
	for i := 0; i < 2 && err == nil; i++ {
		p.heaps[when], err = fetch("http://" + p.profiles + "/debug/pprof/heap?gc=1")
	}
	return err
}

func (p *process) expect(metric string, wanted float64) error {
	values, err := p.scrape()
	if value, found := values[metric]; err == nil && (!found || value != wanted) {
		err = fmt.Errorf("%s of %s is not %v", metric, p.name, wanted)
	}
	return err
}
