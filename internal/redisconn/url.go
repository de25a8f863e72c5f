package redisconn

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const defaultPort = "6379"

// ParseURL reads redis[s]://[user:password@]host[:port][/db][?addr=host2:port&master_name=main&timeout=3s],
// or a bare host:port. Its errors quote no part of the text: any part could be a badly escaped password.
func ParseURL(text string) (Settings, error) { return parseURL(text, 0) }

func parseURL(text string, defaultDatabase int) (Settings, error) {
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Fragment != "" || strings.Contains(u.Path+u.RawQuery, "@") {
		return Settings{}, errors.New("the Redis URL must look like redis://host:6379/0, with any password percent-encoded or in " + PasswordEnv)
	}
	var s Settings
	switch u.Scheme {
	case "redis", "valkey":
	case "rediss", "valkeys":
		s.TLS = &tls.Config{}
	default:
		return Settings{}, errors.New("the Redis URL must start with redis://, or with rediss:// for TLS")
	}
	s.Username = u.User.Username()
	s.Password, _ = u.User.Password()
	database, err := strconv.ParseUint(cmp.Or(strings.Trim(u.Path, "/"), strconv.Itoa(defaultDatabase)), 10, 16)
	if err != nil {
		return Settings{}, errors.New("the Redis URL's path must be a database number, such as /0")
	}
	s.Database = int(database)
	if err := s.addAddress(u.Host); err != nil {
		return Settings{}, err
	}
	if err := s.addQuery(u.RawQuery); err != nil {
		return Settings{}, err
	}
	return s, nil
}

func (s *Settings) addQuery(raw string) error {
	unknown := errors.New("the Redis URL's parameters can be addr, master_name and timeout")
	query, err := url.ParseQuery(raw)
	if err != nil {
		return unknown
	}
	for name, values := range query {
		switch name {
		case "addr":
			for _, addr := range values {
				if err := s.addAddress(addr); err != nil {
					return err
				}
			}
		case "master_name":
			s.MasterName = values[0]
		case "timeout":
			if s.Timeout, err = time.ParseDuration(values[0]); err != nil || s.Timeout <= 0 {
				return errors.New("the Redis URL's timeout must be a duration above 0, such as 3s")
			}
		default:
			return unknown
		}
	}
	return nil
}

func (s *Settings) addAddress(addr string) error {
	u := url.URL{Host: addr}
	host, port := u.Hostname(), cmp.Or(u.Port(), defaultPort)
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 || host == "" || strings.Contains(host, ",") || strings.Contains(host, ":") && addr[0] != '[' {
		return errors.New("each address in the Redis URL must be host:port, with a port from 1 to 65535; give more as ?addr=host2:port")
	}
	s.Addresses = append(s.Addresses, net.JoinHostPort(host, port))
	return nil
}

// URL is the inverse of ParseURL, but never holds credentials.
func (s Settings) URL() string {
	u, query := url.URL{Scheme: "redis"}, url.Values{}
	if s.TLS != nil {
		u.Scheme = "rediss"
	}
	if len(s.Addresses) > 0 {
		u.Host, query["addr"] = s.Addresses[0], s.Addresses[1:]
	}
	if s.Database != 0 {
		u.Path = "/" + strconv.Itoa(s.Database)
	}
	if s.MasterName != "" {
		query.Set("master_name", s.MasterName)
	}
	if s.timeout() != DefaultTimeout {
		query.Set("timeout", s.Timeout.String())
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "%3A", ":") // A colon is legal there, and easier to read.
	return u.String()
}
