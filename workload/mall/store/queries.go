package store

import (
	"embed"
	"io/fs"
	"regexp"
	"strings"
)

// In these files, a line "-- name: NAME" starts each statement. "VALUES %s" stands for any number of rows.
//
//go:embed queries/*.sql
var queryFiles embed.FS

var statements = readStatements()

func readStatements() map[string]string {
	comment, byName := regexp.MustCompile(`(?m)^--.*\n`), map[string]string{}
	paths, _ := fs.Glob(queryFiles, "queries/*.sql") // The pattern is valid.
	for _, path := range paths {
		file, _ := queryFiles.ReadFile(path) // It is embedded.
		for _, section := range strings.Split(string(file), "-- name: ")[1:] {
			name, text, _ := strings.Cut(section, "\n")
			byName[strings.TrimSpace(name)] = strings.TrimSpace(comment.ReplaceAllString(text, ""))
		}
	}
	return byName
}

// statement returns the SQL of the given name.
func statement(name string) string {
	text, found := statements[name]
	if !found {
		panic("store: no statement in queries/ is named " + name)
	}
	return text
}
