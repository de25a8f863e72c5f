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
	metrics      string
	formerLogs   strings.Builder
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

// metric returns the first series of that name.
func (p *process) metric(name string) (float64, error) {
	response, err := scraper.Get("http://" + p.metrics + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	match := regexp.MustCompile(`(?m)^` + name + `(?:\{.*\})? (\S+)$`).FindSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%s has no metric %s", p.name, name)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

func (p *process) expect(metric string, wanted float64) error {
	value, err := p.metric(metric)
	if err == nil && value != wanted {
		err = fmt.Errorf("%s of %s is %v", metric, p.name, value)
	}
	return err
}
