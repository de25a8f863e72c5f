package store

import (
	_ "embed"
	"regexp"
	"strings"
)

// In this file, a line "-- name: NAME" starts each statement. "VALUES %s" stands for any number of rows.
//
//go:embed queries.sql
var queryFile string

var statements = readStatements()

func readStatements() map[string]string {
	comment, byName := regexp.MustCompile(`(?m)^--.*\n`), map[string]string{}
	for _, section := range strings.Split(queryFile, "-- name: ")[1:] {
		name, text, _ := strings.Cut(section, "\n")
		byName[strings.TrimSpace(name)] = strings.TrimSpace(comment.ReplaceAllString(text, ""))
	}
	return byName
}

// statement returns the SQL of the given name.
func statement(name string) string {
	text, found := statements[name]
	if !found {
		panic("store: no statement in queries.sql is named " + name)
	}
	return text
}
