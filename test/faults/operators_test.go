package faults_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
)

const guardFile = "testdata/guard.yaml"

// operators are two managers that elect a leader, and the guard that they enforce.
type operators struct {
	t        *testing.T
	managers []*process
	// network is between the managers and the API server.
	network *fixture.Proxy
	admin   client.Client
	guard   client.ObjectKey
}

func startOperators(t *testing.T, program string, kubernetes *envtest.Environment, namespace string, redis *deployment) *operators {
	server, err := url.Parse(kubernetes.Config.Host)
	fixture.Check(t, err)
	o := &operators{t: t, network: fixture.StartProxy(t, server.Host)}
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	fixture.Check(t, os.WriteFile(kubeconfig, []byte(strings.ReplaceAll(string(kubernetes.KubeConfig), server.Host, o.network.Addr)), 0o600))

	scheme := runtime.NewScheme()
	fixture.Check(t, errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	o.admin, err = client.New(kubernetes.Config, client.Options{Scheme: scheme})
	fixture.Check(t, err)
	o.createGuard(namespace, redis)

	for i := range 2 {
		p := newProcess(t, fmt.Sprint("manager-", i))
		p.profiles = fixture.Loopback(fixture.FreePort(t))
		p.command = []string{
			program, "--kubeconfig", kubeconfig, "--watch-namespaces", namespace, "--leader-elect", "--leader-election-namespace", namespace,
			"--health-probe-bind-address", "0", "--metrics-bind-address", p.metrics, "--metrics-secure=false", "--pprof-bind-address", p.profiles,
		}
		p.start()
		o.managers = append(o.managers, p)
	}
	return o
}

func (o *operators) createGuard(namespace string, redis *deployment) {
	manifest, err := os.ReadFile(guardFile)
	fixture.Check(o.t, err)
	guard := &unstructured.Unstructured{}
	fixture.Check(o.t, yaml.Unmarshal(manifest, guard))
	guard.SetNamespace(namespace)
	fixture.Check(o.t, unstructured.SetNestedStringSlice(guard.Object, redis.target.Addresses, "spec", "redis", "addresses"))
	if name := redis.target.MasterName; name != "" {
		fixture.Check(o.t, unstructured.SetNestedField(guard.Object, name, "spec", "redis", "sentinel", "masterName"))
	}
	o.guard = client.ObjectKeyFromObject(guard)
	for _, object := range []client.Object{
		&corev1.Namespace{Name: namespace},
		&corev1.Secret{
			Name: "redis", Namespace: namespace, Labels: map[string]string{"cacheguard.dev/secret": "true"},
			StringData: map[string]string{"username": operatorUser, "password": password},
		},
		guard,
	} {
		fixture.Check(o.t, o.admin.Create(ctx, object))
	}
}

// revive restarts managers that have ended. One does when it loses its lease, or starts without the API server.
func (o *operators) revive() {
	for _, p := range o.managers {
		if !p.Ended() {
			continue
		}
		if code := p.Wait(); code > 1 {
			o.t.Errorf("%s crashed with exit code %d", p.name, code)
		}
		p.start()
	}
}

func (o *operators) awaitLeader() (leader *process) {
	fixture.Await(o.t, "a leader", func() (err error) {
		o.revive()
		for _, leader = range o.managers {
			if err = leader.expect("leader_election_master_status", 1); err == nil {
				break
			}
		}
		return err
	})
	return leader
}

// healthy returns an error unless the guard's status says that all is well.
func (o *operators) healthy() error {
	var guard v1alpha1.CacheGuard
	if err := o.admin.Get(ctx, o.guard, &guard); err != nil {
		return err
	}
	for _, condition := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionScanned} {
		if !meta.IsStatusConditionTrue(guard.Status.Conditions, condition) {
			return fmt.Errorf("%s is %v", condition, meta.FindStatusCondition(guard.Status.Conditions, condition))
		}
	}
	return nil
}

// changes returns the keys that the managers' logs name before a change.
func (o *operators) changes() (keys []string) {
	for _, p := range o.managers {
		for line := range strings.Lines(p.log()) {
			var entry struct{ Msg, Key string }
			if json.Unmarshal([]byte(line), &entry) == nil && (entry.Msg == "Unlinking a big key" || entry.Msg == "Repairing a TTL") {
				keys = append(keys, entry.Key)
			}
		}
	}
	return keys
}
