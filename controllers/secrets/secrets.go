// Package secrets reads the Secrets that a guard names. It reads only those that are in the guard's namespace
// and labelled for the purpose, and its errors quote names but never values.
package secrets

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch

// Value is one key of one Secret. The zero Value stands for one that the guard does not use.
type Value struct {
	Secret, Key string
	Data        []byte
}

// Names returns the names of all the Secrets that a spec needs read.
func Names(spec *v1alpha1.CacheGuardSpec) []string {
	var names []string
	add := func(ref v1alpha1.SecretRef) { names = append(names, string(ref.Name)) }
	redis, mall := spec.Redis, spec.Mall
	if redis.SecretRef != nil {
		add(redis.SecretRef.SecretRef)
	}
	if redis.Sentinel != nil && redis.Sentinel.SecretRef != nil {
		add(redis.Sentinel.SecretRef.SecretRef)
	}
	if redis.TLS != nil && redis.TLS.SecretRef != nil {
		add(*redis.TLS.SecretRef)
	}
	if mall != nil && mall.RedisSecretRef != nil {
		add(mall.RedisSecretRef.SecretRef)
	}
	if mall != nil && mall.Database != nil {
		add(mall.Database.SecretRef)
	}
	return names
}

// DatabaseURL returns the URL of the mall's PostgreSQL, if it has one.
func DatabaseURL(ctx context.Context, c client.Reader, guard *v1alpha1.CacheGuard) (Value, error) {
	database := guard.Spec.Mall.Database
	if database == nil {
		return Value{}, nil
	}
	const field = "spec.mall.database.secretRef"
	secret, err := read(ctx, c, guard.Namespace, database.SecretRef, field)
	if err != nil {
		return Value{}, err
	}
	url, err := required(secret, "url", "add that key, with a postgres:// URL")
	if problem := urlProblem(string(url.Data)); err == nil && problem != "" {
		err = status.Problemf(v1alpha1.ReasonSecretInvalid, `The key "url" of Secret %q, named in %s, %s`, secret.Name, field, problem)
	}
	return url, err
}

var postgresURL = regexp.MustCompile(`(?i)^postgres(ql)?://`)

// urlProblem says what keeps the mall from reading a database's URL, and how to mend it. The mall ignores space around it.
func urlProblem(url string) string {
	url = strings.TrimSpace(url)
	decoded, _ := base64.StdEncoding.DecodeString(url) // Text that is no base64 decodes to no URL.
	switch {
	case postgresURL.MatchString(url) && strings.ContainsAny(url, "\r\n"):
		return "has a line break inside, as from a password that echo wrote: remove it, or write %0A if it belongs there"
	case postgresURL.MatchString(url):
		return ""
	case postgresURL.MatchString(strings.TrimLeft(url, `"'`)):
		return "has quotes as part of its value: remove them"
	case postgresURL.Match(decoded):
		return "is encoded in base64 twice: under stringData, or with kubectl create secret, give the URL as it is"
	}
	return "is no PostgreSQL URL: write postgres://user:password@host:5432/name"
}

// read answers alike for a Secret that is absent and one that lacks the label, so that a guard's author
// learns nothing about the Secrets that are not meant for guards.
func read(ctx context.Context, c client.Reader, namespace string, ref v1alpha1.SecretRef, field string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: string(ref.Name)}, secret)
	if apierrors.IsNotFound(err) || err == nil && secret.Labels[v1alpha1.SecretLabel] != "true" {
		return nil, status.Problemf(v1alpha1.ReasonSecretUnavailable,
			"Secret %[1]q, named in %[2]s, is missing or not labelled for guards: create it in namespace %[3]s if need be, "+
				"then run: kubectl label secret %[1]s -n %[3]s %[4]s=true --overwrite",
			ref.Name, field, namespace, v1alpha1.SecretLabel)
	}
	return secret, err
}

func optional(secret *corev1.Secret, key string) Value {
	data, present := secret.Data[key]
	if !present {
		return Value{}
	}
	return Value{Secret: secret.Name, Key: key, Data: data}
}

func required(secret *corev1.Secret, key, advice string) (Value, error) {
	value := optional(secret, key)
	if value.Key == "" {
		return value, status.Problemf(v1alpha1.ReasonSecretInvalid, "Secret %q has no key %q; it has %s: %s", secret.Name, key, keysOf(secret), advice)
	}
	return value, nil
}

func keysOf(secret *corev1.Secret) string {
	const most = 8
	keys := slices.Sorted(maps.Keys(secret.Data))
	if len(keys) == 0 {
		return "none"
	}
	list := `"` + strings.Join(keys[:min(len(keys), most)], `", "`) + `"`
	if len(keys) > most {
		list += fmt.Sprintf(" and %d more", len(keys)-most)
	}
	return list
}
