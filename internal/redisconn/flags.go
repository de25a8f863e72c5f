package redisconn

import (
	"cmp"
	"errors"
	"fmt"
	"os"
)

// The environment variables that hold credentials, which arguments would show to every user of a machine.
const (
	PasswordEnv         = "REDISCLI_AUTH"
	UsernameEnv         = "REDIS_USERNAME"
	SentinelPasswordEnv = "REDIS_SENTINEL_PASSWORD"
	SentinelUsernameEnv = "REDIS_SENTINEL_USERNAME"
)

// Flags holds the command-line flags that name a Redis. Those for TLS are named as redis-cli's are.
type Flags struct {
	// URL is the value of --redis.
	URL string

	caCert, cert, key, serverName string
}

// FlagSet is the part that the flag sets of packages flag and pflag share.
type FlagSet interface {
	StringVar(p *string, name, value, usage string)
}

// Register adds the flags to set. The URL that f already holds is the default of --redis.
func (f *Flags) Register(set FlagSet) {
	set.StringVar(&f.URL, "redis", f.URL, "the server, a Cluster node or a Sentinel, as the `URL` redis[s]://host:port/db?master_name=main; the password comes from "+PasswordEnv)
	set.StringVar(&f.caCert, "cacert", "", "verify Redis against the roots in this PEM `file`, not the system's")
	set.StringVar(&f.cert, "cert", "", "the client certificate, a PEM `file`")
	set.StringVar(&f.key, "key", "", "the client certificate's private key, a PEM `file`")
	set.StringVar(&f.serverName, "sni", "", "the `name` to expect in Redis's certificate")
}

// Settings returns what the flags and the environment say.
func (f *Flags) Settings() (Settings, error) { return f.Over(Settings{}) }

// Over is Settings for a Redis that a manifest names too. A URL replaces its addresses, master name and
// use of TLS. Its database, timeout and server name stay unless they are given, so that a tunnel to the
// same server never leads to another database.
func (f *Flags) Over(base Settings) (Settings, error) {
	if f.URL == "" && len(base.Addresses) == 0 {
		return Settings{}, errors.New("no Redis is named: give --redis redis://host:6379")
	}
	if f.URL == "" {
		return f.complete(base)
	}
	s, err := parseURL(f.URL, base.Database)
	if err != nil {
		return Settings{}, err
	}
	s.Timeout = cmp.Or(s.Timeout, base.Timeout)
	if s.TLS != nil && base.TLS != nil {
		s.TLS = base.TLS
	}
	return f.complete(s)
}

// complete adds to s the credentials that it lacks, from the environment, and the TLS flags. Any of those
// flags turns TLS on.
func (f *Flags) complete(s Settings) (Settings, error) {
	s.Username = cmp.Or(s.Username, os.Getenv(UsernameEnv))
	s.Password = cmp.Or(s.Password, os.Getenv(PasswordEnv))
	s.SentinelUsername = cmp.Or(s.SentinelUsername, os.Getenv(SentinelUsernameEnv))
	s.SentinelPassword = cmp.Or(s.SentinelPassword, os.Getenv(SentinelPasswordEnv))
	if cmp.Or(f.caCert, f.cert, f.key, f.serverName) == "" {
		return s, nil
	}
	ca, caErr := readFlagFile("--cacert", f.caCert)
	cert, certErr := readFlagFile("--cert", f.cert)
	key, keyErr := readFlagFile("--key", f.key)
	if err := errors.Join(caErr, certErr, keyErr); err != nil {
		return Settings{}, err
	}
	serverName := f.serverName
	if s.TLS != nil {
		serverName = cmp.Or(serverName, s.TLS.ServerName)
	}
	var err error
	s.TLS, err = TLSConfig(ca, cert, key, serverName)
	return s, err
}

func readFlagFile(flag, path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if len(content) == 0 {
		return nil, fmt.Errorf("%s: %s is empty", flag, path)
	}
	return content, nil
}
