package secrets

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
	"cacheguard.dev/cacheguard/internal/redisconn"
)

const loginField, sentinelLoginField = "spec.redis.secretRef", "spec.redis.sentinel.secretRef"

// Redis holds all that Secrets add to a connection.
type Redis struct {
	Username, Password                 Value
	SentinelUsername, SentinelPassword Value
	CA, Cert, Key                      Value
}

// ForScans reads what the operator connects with.
func ForScans(ctx context.Context, c client.Reader, guard *v1alpha1.CacheGuard) (Redis, error) {
	return readRedis(ctx, c, guard, guard.Spec.Redis.SecretRef, loginField)
}

// ForMall reads what the mall connects with.
func ForMall(ctx context.Context, c client.Reader, guard *v1alpha1.CacheGuard) (Redis, error) {
	login, field := mallLogin(guard)
	return readRedis(ctx, c, guard, login, field)
}

// MallLoginVersion returns the resourceVersion of the Secret that holds the mall's Redis password, if it has one.
func MallLoginVersion(ctx context.Context, c client.Reader, guard *v1alpha1.CacheGuard) (string, error) {
	login, field := mallLogin(guard)
	if login == nil {
		return "", nil
	}
	secret, err := read(ctx, c, guard.Namespace, login.SecretRef, field)
	if err != nil {
		return "", err
	}
	return secret.ResourceVersion, nil
}

func mallLogin(guard *v1alpha1.CacheGuard) (login *v1alpha1.CredentialsRef, field string) {
	if own := guard.Spec.Mall.RedisSecretRef; own != nil {
		return own, "spec.mall.redisSecretRef"
	}
	return guard.Spec.Redis.SecretRef, loginField
}

// WithoutPassword leaves out the one value that may change under a running scan or mall.
func (r Redis) WithoutPassword() Redis {
	r.Password.Data = nil
	return r
}

// Settings joins these values with the guard's spec.
func (r Redis) Settings(guard *v1alpha1.CacheGuard) (redisconn.Settings, error) {
	s := redisconn.FromSpec(guard.Spec.Redis, guard.Namespace)
	s.Username, s.Password = string(r.Username.Data), string(r.Password.Data)
	s.SentinelUsername, s.SentinelPassword = string(r.SentinelUsername.Data), string(r.SentinelPassword.Data)
	if s.TLS == nil {
		return s, nil
	}
	var err error
	s.TLS, err = redisconn.TLSConfig(r.CA.Data, r.Cert.Data, r.Key.Data, s.TLS.ServerName)
	if err != nil {
		return s, status.Problemf(v1alpha1.ReasonSecretInvalid, "Correct Secret %q, named in spec.redis.tls.secretRef: %v",
			guard.Spec.Redis.TLS.SecretRef.Name, err)
	}
	return s, nil
}

func readRedis(ctx context.Context, c client.Reader, guard *v1alpha1.CacheGuard, login *v1alpha1.CredentialsRef, field string) (r Redis, err error) {
	spec := guard.Spec.Redis
	r.Username, r.Password, err = readLogin(ctx, c, guard.Namespace, login, field)
	if err != nil {
		return Redis{}, err
	}
	if spec.Sentinel != nil {
		r.SentinelUsername, r.SentinelPassword, err = readLogin(ctx, c, guard.Namespace, spec.Sentinel.SecretRef, sentinelLoginField)
		if err != nil {
			return Redis{}, err
		}
	}
	if spec.TLS == nil || spec.TLS.SecretRef == nil {
		return r, nil
	}
	secret, err := read(ctx, c, guard.Namespace, *spec.TLS.SecretRef, "spec.redis.tls.secretRef")
	if err != nil {
		return Redis{}, err
	}
	r.CA, r.Cert, r.Key = nonEmpty(secret, corev1.ServiceAccountRootCAKey), nonEmpty(secret, corev1.TLSCertKey), nonEmpty(secret, corev1.TLSPrivateKeyKey)
	if cmp.Or(r.CA.Key, r.Cert.Key, r.Key.Key) == "" {
		return Redis{}, status.Problemf(v1alpha1.ReasonSecretInvalid,
			"Secret %q holds no certificate; its keys are %s: add ca.crt, or tls.crt and tls.key, or all three", secret.Name, keysOf(secret))
	}
	_, err = r.Settings(guard)
	return r, err
}

func readLogin(ctx context.Context, c client.Reader, namespace string, ref *v1alpha1.CredentialsRef, field string) (username, password Value, err error) {
	if ref == nil {
		return Value{}, Value{}, nil
	}
	secret, err := read(ctx, c, namespace, ref.SecretRef, field)
	if err != nil {
		return Value{}, Value{}, err
	}
	password, err = required(secret, ref.PasswordKey, "add it, or have "+field+".passwordKey name the key that holds the password")
	if err != nil || ref.UsernameKey == "" {
		return optional(secret, v1alpha1.DefaultUsernameKey), password, err
	}
	username, err = required(secret, ref.UsernameKey, "add it, or have "+field+".usernameKey name the key that holds the user's name")
	return username, password, err
}

// nonEmpty treats an empty key as absent: some issuers write an empty ca.crt.
func nonEmpty(secret *corev1.Secret, key string) Value {
	if len(secret.Data[key]) == 0 {
		return Value{}
	}
	return optional(secret, key)
}
