package v1alpha1_test

import (
	"context"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/manifest"
	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture/apiserver"
)

func TestAPI(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "v1alpha1")
}

var guards dynamic.ResourceInterface

var _ = BeforeSuite(func() {
	client := dynamic.NewForConfigOrDie(apiserver.Start(GinkgoTB()).Config)
	guards = client.Resource(v1alpha1.GroupVersion.WithResource("cacheguards")).Namespace("default")
})

// withSpec returns a manifest whose spec has these fields, in flow style, and an address if they give none.
func withSpec(fields string) string {
	if !strings.HasPrefix(fields, "redis:") {
		fields = `redis: {addresses: ["redis:6379"]}, ` + fields
	}
	return "apiVersion: cacheguard.dev/v1alpha1\nkind: CacheGuard\nmetadata: {name: shop}\nspec: {" + fields + "}\n"
}

// create sends a manifest to the API server as kubectl does, and returns what would be stored.
func create(text string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		return nil, err
	}
	object.SetNamespace("default")
	return guards.Create(context.Background(), object, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}, FieldValidation: "Strict"})
}

// quotedValue is the part of a refusal that differs between versions of Kubernetes.
var quotedValue = regexp.MustCompile(`: Invalid value: ("[^"]*": |[^ ]*: )?`)

// verdict returns the API server's verdict, after checking that the offline one agrees with it.
func verdict(g Gomega, text string) (v1alpha1.CacheGuardSpec, error) {
	stored, err := create(text)
	offline, offlineErr := manifest.Read(strings.NewReader(text))
	if err != nil {
		g.Expect(offlineErr).To(HaveOccurred(), "the API server said: %v", err)
		for line := range strings.SplitSeq(offlineErr.Error(), "\n") {
			for _, part := range quotedValue.Split(line, 2) {
				g.Expect(err.Error()).To(ContainSubstring(part))
			}
		}
		return v1alpha1.CacheGuardSpec{}, err
	}
	g.Expect(offlineErr).NotTo(HaveOccurred())
	var guard v1alpha1.CacheGuard
	g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &guard)).To(Succeed())
	g.Expect(offline.Spec).To(Equal(guard.Spec))
	return guard.Spec, nil
}
