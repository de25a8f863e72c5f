// Package page writes a scan's report as one HTML page that needs no other file and makes no request.
package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"io"
	"slices"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/cli/phrase"
	"cacheguard.dev/cacheguard/internal/keyspace/report"
	"cacheguard.dev/cacheguard/internal/version"
	"cacheguard.dev/cacheguard/internal/words"
)

var (
	//go:embed page.tmpl
	layout string
	//go:embed page.css
	style string
	//go:embed page.js
	script string
)

type view struct {
	phrase.Scan
	Tiles []tile
	Chart *chart
	// Listed holds the findings but for Advice, which is about the server.
	Listed, Advice []v1alpha1.Finding
	WithNodes      bool

	Version, Policy string
	Style           template.CSS
	Script          template.JS
}

// Write renders the page.
func Write(w io.Writer, scan phrase.Scan) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"bytes": words.Bytes, "count": words.Count, "moment": phrase.Moment, "percent": phrase.Percent, "plural": words.Plural,
		"changes": phrase.Changes, "prefixName": phrase.PrefixName, "subject": phrase.Subject, "totals": report.Totals, "withoutTTL": phrase.WithoutTTL,
		"lastingShare": lastingShare,
	}).Parse(layout)
	if err != nil {
		return err
	}
	isAdvice := func(finding v1alpha1.Finding) bool { return finding.Kind == v1alpha1.KindServerConfig }
	sum := sha256.Sum256([]byte(script))
	return page.Execute(w, view{
		Scan: scan, Tiles: treemap(scan.Report), Chart: forecastChart(scan), WithNodes: phrase.OnSeveralNodes(scan.Findings),
		Listed:  slices.DeleteFunc(slices.Clone(scan.Findings), isAdvice),
		Advice:  slices.DeleteFunc(slices.Clone(scan.Findings), func(finding v1alpha1.Finding) bool { return !isAdvice(finding) }),
		Version: version.Version, Style: template.CSS(style), Script: template.JS(script),
		// The template escapes key names. This is the second defence: only the page's own script may run.
		Policy: "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'",
	})
}

// lastingShare sorts prefixes by their share of keys with no TTL, with those that were not read lowest.
func lastingShare(prefix v1alpha1.PrefixReport) float64 {
	if prefix.WithoutTTL == nil {
		return -1
	}
	return float64(*prefix.WithoutTTL) / float64(max(prefix.Keys, 1))
}
