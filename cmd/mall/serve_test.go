package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/client_golang/prometheus"
)

func TestMall(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "mall command")
}

var _ = DescribeTable("The admin port serves profiles", func(profile bool, status int) {
	response := httptest.NewRecorder()
	adminHandler(nil, prometheus.NewRegistry(), profile).ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/debug/pprof/heap", nil))
	Expect(response.Code).To(Equal(status))
}, Entry("when asked to", true, http.StatusOK), Entry("not otherwise", false, http.StatusNotFound))
