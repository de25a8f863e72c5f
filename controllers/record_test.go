//go:build record

package controllers_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"
)

var release = flag.String("release", "", "a checkout of the last release, after make build")

// This remakes the guard that the upgrade spec opens:
//
//	go test -tags record ./controllers -ginkgo.focus 'records a guard' -release DIRECTORY
var _ = It("records a guard as the released manager and CRD leave it", func() {
	_, err := envtest.InstallCRDs(k8s.Config, envtest.CRDInstallOptions{
		Paths: []string{filepath.Join(*release, "config", "crd", "cacheguard.dev_cacheguards.yaml")}, ErrorIfPathMissing: true,
	})
	Expect(err).NotTo(HaveOccurred())
	time.Sleep(5 * time.Second) // Nothing tells when the API server has started to use a changed schema.

	redis := startRedis()
	for i := range 5 {
		redis.addHash(fmt.Sprint("big:", i), 200+i)
	}
	redis.addHash("other:\xff", 2000)
	redis.addStrings(4)
	startProcess(GinkgoTB(), filepath.Join(*release, "bin", "manager"), k8s.operator, nil, "--mall-image", mallImage)
	shop := newGuard("shop", redis.Addr, "mall: {}", "scan: {maxUnlinksPerHour: 3, maxRepairsPerHour: 50}", `prefixes:
- {prefix: "big:", bigKey: {maxElements: 100, maxSize: 1Mi, action: Unlink, maxUnlinkPercent: 100}}
- {prefix: "small:", ttl: {base: 10m, jitter: 2m, max: 24h, action: Repair}}
- {prefix: "tmp:", ignore: true}`)
	shop.await("Compliant", "False", "BudgetExhausted")
	shop.rollOut()

	recorded := get(shop.ObjectKey, untypedGuard())
	for _, field := range []string{"managedFields", "resourceVersion", "uid"} {
		unstructured.RemoveNestedField(recorded.Object, "metadata", field)
	}
	text, err := yaml.Marshal(recorded)
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(releasedGuard, append([]byte("# Written by the released manager. See record_test.go.\n"), text...), 0o644)).To(Succeed())
})
