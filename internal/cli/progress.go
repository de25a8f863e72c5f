package cli

import (
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/schollz/progressbar/v3"

	"cacheguard.dev/cacheguard/internal/cli/terminal"
	"cacheguard.dev/cacheguard/internal/keyspace/progress"
)

// eraseLine also takes the ^C that a terminal echoes.
const eraseLine = "\r\x1b[K"

// progressBar draws a bar for each phase of a scan, if its file is a terminal. Log lines written through it
// do not mix with the bar. A failure to draw is no reason to stop a scan.
type progressBar struct {
	file    *os.File
	visible bool

	lock  sync.Mutex
	phase progress.Phase
	bar   *progressbar.ProgressBar
}

func newProgress(file *os.File) *progressBar {
	return &progressBar{file: file, visible: terminal.Is(file)}
}

func (p *progressBar) show(now progress.Progress) {
	if !p.visible {
		return
	}
	p.lock.Lock()
	defer p.lock.Unlock()
	if now.Done == 0 && now.Total == 0 { // Nothing to count, as while traffic is sampled.
		fmt.Fprintf(p.file, "%s%s...", eraseLine, now.Phase)
		p.phase, p.bar = now.Phase, nil
		return
	}
	total := int64(-1) // A spinner.
	if now.Total > 0 {
		total = max(now.Total, now.Done+1) // The total is an estimate, and a bar that is full stops for good.
	}
	if p.bar == nil || now.Phase != p.phase || (total < 0) != (p.bar.GetMax64() < 0) {
		p.erase()
		p.phase, p.bar = now.Phase, progressbar.NewOptions64(total,
			progressbar.OptionSetWriter(p.file), progressbar.OptionSetDescription(string(now.Phase)),
			progressbar.OptionSetWidth(20), progressbar.OptionShowCount(), progressbar.OptionSetRenderBlankState(true),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	if total > 0 && total != p.bar.GetMax64() {
		p.bar.ChangeMax64(total)
	}
	_ = p.bar.Set64(now.Done)
}

// Write implements io.Writer.
func (p *progressBar) Write(line []byte) (int, error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.erase()
	return p.file.Write(line)
}

func (p *progressBar) clear() {
	p.lock.Lock()
	defer p.lock.Unlock()
	p.erase()
}

func (p *progressBar) erase() {
	if p.phase != "" {
		fmt.Fprint(p.file, eraseLine)
	}
}
