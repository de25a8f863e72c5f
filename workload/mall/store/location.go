package store

import (
	"errors"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// A location may hold a password, and in a mistyped one that can be anywhere. So no error quotes a location.
// A doubtful one is refused before it reaches the file system, a resolver or a server, whose errors would quote it.
var errLocation = errors.New("the database URL is not valid: write postgres://user:password@host:5432/name, " +
	"with special characters percent-encoded, or start the path of a SQLite file with ./")

var (
	explicitPath = regexp.MustCompile(`^\.{0,2}/[^/]`)
	sqliteSuffix = regexp.MustCompile(`\.(db|sqlite3?)$`)
	serverSyntax = regexp.MustCompile(`:/|:.*@|=`)

	postgresScheme = regexp.MustCompile(`(?i)^postgres(ql)?://`)
	keywords       = regexp.MustCompile(`^[a-z_]+\s*=`)
	hostName       = regexp.MustCompile(`^([\pL\pN_.-]+|[0-9A-Fa-f:.]+(%\w+)?|/[^=@]*)$`)
	parameterName  = regexp.MustCompile(`^[\w.]+$`)
	// freeText names the parameters whose values may hold an @. In any other it is the end of a password.
	freeText = []string{"application_name", "options"}
)

// isFile reports whether a location is the path of a SQLite file.
func isFile(location string) bool {
	switch {
	case strings.Contains(location, "://"):
		return false
	case explicitPath.MatchString(location):
		return true
	case sqliteSuffix.MatchString(location):
		return !serverSyntax.MatchString(location)
	}
	return !strings.ContainsAny(location, ":@=")
}

// describeFile names a SQLite file for an error, unless its path could as well be a password.
func describeFile(path string) string {
	if sqliteSuffix.MatchString(path) {
		return "the SQLite file " + path
	}
	return "the SQLite file, as the database is no postgres:// URL"
}

// parsePostgres reads a postgres:// URL, or libpq's keywords and values.
func parsePostgres(location string) (*pgx.ConnConfig, error) {
	location = postgresScheme.ReplaceAllStringFunc(strings.TrimSpace(location), strings.ToLower)
	if !postgresScheme.MatchString(location) && !keywords.MatchString(location) {
		return nil, errLocation
	}
	config, err := pgx.ParseConfig(location)
	if err != nil {
		return nil, parseError(err)
	}
	if looksMistyped(config) {
		return nil, errLocation
	}
	return config, nil
}

// parseError names the cause of an error of pgx's, in words that quote nothing.
func parseError(err error) error {
	switch {
	case errors.As(err, new(*fs.PathError)):
		return errors.New("the database URL names a file that cannot be read: check its sslrootcert, sslcert, sslkey or servicefile")
	case strings.Contains(err.Error(), "sslmode is invalid"):
		return errors.New("the database URL is not valid: sslmode must be disable, allow, prefer, require, verify-ca or verify-full")
	}
	return errLocation
}

// looksMistyped reports whether a part of a location holds the separators of others, and so perhaps the password.
func looksMistyped(config *pgx.ConnConfig) bool {
	for name, value := range config.RuntimeParams {
		if !parameterName.MatchString(name) || !slices.Contains(freeText, name) && strings.ContainsAny(value, "@=") {
			return true
		}
	}
	for _, fallback := range config.Fallbacks {
		if !hostName.MatchString(fallback.Host) {
			return true
		}
	}
	return !hostName.MatchString(config.Host) || strings.ContainsAny(config.User, ":=") || strings.ContainsAny(config.Database, "@=")
}
