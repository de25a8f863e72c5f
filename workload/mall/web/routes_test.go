package web

import (
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestWeb(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "web")
}

var _ = It("has exactly the routes of its OpenAPI document, but for the lab's", func() {
	document, err := openapi3.NewLoader().LoadFromData(openAPI)
	Expect(err).NotTo(HaveOccurred())
	var documented, served []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			if !strings.HasPrefix(path, "/api/scenarios/") {
				documented = append(documented, method+" "+path)
			}
		}
	}
	for _, r := range new(api).routes() {
		served = append(served, r.pattern)
	}
	Expect(served).To(ConsistOf(documented))
})
