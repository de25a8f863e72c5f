package mall

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/secrets"
	"cacheguard.dev/cacheguard/controllers/status"
)

// The keys of the admin Secret.
const (
	tokenKey       = "token"
	fingerprintKey = "fingerprint-key"
)

// credentials holds every secret value that a mall reads.
type credentials struct {
	secrets.Redis
	DatabaseURL, AdminToken secrets.Value
}

func adminSecret(guard *v1alpha1.CacheGuard) *corev1.Secret {
	secret := &corev1.Secret{
		Name: AdminSecretName(guard.Name), Namespace: guard.Namespace, Labels: labels(guard.Name),
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Name: guard.Name, UID: guard.UID, Controller: new(true),
		}},
		Data: map[string][]byte{tokenKey: []byte(rand.Text()), fingerprintKey: []byte(rand.Text())},
	}
	// The label brings it into the operator's cache. Its value is not "true", so no guard can name it.
	secret.Labels[v1alpha1.SecretLabel] = "generated"
	return secret
}

func checkAdminSecret(admin *corev1.Secret) error {
	for _, key := range []string{tokenKey, fingerprintKey} {
		if len(admin.Data[key]) == 0 {
			return status.Problemf(v1alpha1.ReasonSecretInvalid,
				"Secret %[1]q has lost its key %[2]q: to have a new one made, run: kubectl delete secret %[1]s -n %[3]s", admin.Name, key, admin.Namespace)
		}
	}
	return nil
}

// fingerprint returns a hash of the values that the mall reads only when it starts, so that a change to one replaces
// its pods. It goes on the pods, for anyone to read, so it is keyed: a plain hash would let them test guesses at a password.
func (c credentials) fingerprint(key []byte) (string, error) {
	c.Redis = c.WithoutPassword()
	mac := hmac.New(sha256.New, key)
	err := json.NewEncoder(mac).Encode(c)
	return hex.EncodeToString(mac.Sum(nil)[:12]), err
}
