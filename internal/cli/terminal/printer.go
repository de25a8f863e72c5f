// Package terminal writes reports and a guard's status for a person at a terminal. Whatever text it is
// given, it sends no control character but its own colours.
package terminal

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fatih/color"
	"github.com/mitchellh/go-wordwrap"
	"golang.org/x/term"
)

const (
	// unwrapped is the width of a file or a pipe, where a line should stay whole for grep.
	unwrapped = 1 << 20
	indent    = "  "
	gap       = "  "
)

// A tone is a style of text. The zero value is plain.
type tone color.Attribute

const (
	plain  = tone(color.Reset)
	strong = tone(color.Bold)
	faint  = tone(color.Faint)
	good   = tone(color.FgGreen)
	unsure = tone(color.FgYellow)
	bad    = tone(color.FgRed)
	accent = tone(color.FgCyan)
)

// Printer writes to one file. It colours and wraps text only on a terminal.
type Printer struct {
	file   *os.File
	width  int
	colors bool
	text   strings.Builder
}

// Is reports whether a file is a terminal.
func Is(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// New returns a printer that honours NO_COLOR.
func New(file *os.File) *Printer {
	p := &Printer{file: file, width: unwrapped, colors: Is(file) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		p.width = max(width, 40)
	}
	return p
}

// userInfo matches the credentials of a URL, which an error echoes when the URL was given in the wrong place.
var userInfo = regexp.MustCompile(`://\S*@`)

// Error prints an error, a line for each of its lines.
func (p *Printer) Error(err error) {
	lead := p.paint(bad, "error:") + " "
	for line := range strings.SplitSeq(userInfo.ReplaceAllString(strings.TrimSpace(err.Error()), "://***@"), "\n") {
		p.text.WriteString(lead + inert(line) + "\n")
		lead = indent
	}
	_ = p.flush() // There is nowhere left to report to.
}

func (p *Printer) flush() error {
	_, err := p.file.WriteString(p.text.String())
	p.text.Reset()
	return err
}

func (p *Printer) paint(t tone, text string) string {
	if !p.colors || t == plain || text == "" {
		return text
	}
	style := color.New(color.Attribute(t))
	style.EnableColor()
	return style.Sprint(text)
}

func (p *Printer) blank() { p.text.WriteString("\n") }

func (p *Printer) heading(title string) {
	p.blank()
	p.paragraph("", strong, title)
}

// paragraph wraps text beside a lead, such as an indent or a bullet.
func (p *Printer) paragraph(lead string, t tone, text string) {
	for _, line := range wrap(inert(text), p.width-width(lead)) {
		p.text.WriteString(lead + p.paint(t, line) + "\n")
		lead = strings.Repeat(" ", width(lead))
	}
}

func wrap(text string, width int) []string {
	return strings.Split(wordwrap.WrapString(text, uint(width)), "\n")
}

func width(text string) int { return utf8.RuneCountInString(text) }

// inert escapes what a terminal would act on. Key names come escaped, but errors and status need not.
func inert(text string) string {
	var safe strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			safe.WriteRune(r)
		} else {
			safe.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return safe.String()
}
