// Package mall deploys a guard's mall: it builds the objects, applies those that differ, and finds out whether
// every replica runs the current policy.
package mall

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// The labels of everything that belongs to a mall.
const (
	// InstanceLabel holds the mall's Name.
	InstanceLabel = "app.kubernetes.io/instance"
	// ManagedByLabel is set to Manager.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	nameLabel      = "app.kubernetes.io/name"
)

// Manager is the operator's name as a field manager and in ManagedByLabel.
const Manager = "cacheguard"

// Name returns the name of a guard's Service, Deployment, ConfigMap, volume claim and disruption budget.
//
// A Service's name is shorter and plainer than a guard's may be. A name that had to be changed ends in a hash
// of the original, where every other ends in "-mall", so no two guards get the same.
func Name(guard string) string {
	if plain := guard + "-mall"; len(validation.IsDNS1035Label(plain)) == 0 {
		return plain
	}
	stem := strings.ReplaceAll(guard, ".", "-")
	if stem[0] < 'a' {
		stem = "g" + stem
	}
	sum := sha256.Sum256([]byte(guard))
	return fmt.Sprintf("%.40s-mall-%x", stem, sum[:6])
}

// AdminSecretName returns the name of the Secret that holds the admin token of a guard's mall.
func AdminSecretName(guard string) string { return Name(guard) + "-admin" }

func selector(guard string) map[string]string {
	return map[string]string{nameLabel: "mall", InstanceLabel: Name(guard)}
}

func labels(guard string) map[string]string {
	all := selector(guard)
	all[ManagedByLabel] = Manager
	return all
}
