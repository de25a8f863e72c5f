package livestate_test

import (
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/keyspace/facts/livestate"
)

func TestLivestate(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Live state")
}

// recognise returns the first match that holds in a database which also has the other keys.
func recognise(name, keyType string, others []string) (livestate.Match, bool) {
	exists := func(companion string) bool { return slices.Contains(others, companion) }
	for _, match := range livestate.Matches(name, keyType) {
		for _, companion := range match.Companions {
			Expect(livestate.MayBeCompanion(companion)).To(BeTrue(), companion)
		}
		if len(match.Companions) == 0 || slices.ContainsFunc(match.Companions, exists) {
			return match, true
		}
	}
	return livestate.Match{}, false
}

var _ = DescribeTable("A description", func(name, keyType string, length int, description string) {
	match, _ := recognise(name, keyType, nil)
	Expect(match.Describe(int64(length))).To(Equal(description))
},
	Entry("counts the jobs", "celery", "list", 17001, "Celery queue, 17,001 jobs waiting: look for stopped workers"),
	Entry("counts one job", "rq:queue:default", "list", 1, "RQ queue, 1 job waiting: look for stopped workers"),
	Entry("leaves out a length that was not measured", "celery", "list", 0, "Celery queue: look for stopped workers"),
	Entry("does not take fields for jobs", "rq:job:1", "hash", 12, "RQ job data: remove jobs with the queue's own tools"),
	Entry("names no client for a lock's usual name", ":1:lock:nightly", "string", 32, "lock: its holder should release it, and set its TTL"),
	Entry("gives no cure for a label", "sess:abc", "string", 90, "Express session"))

// verdict is what a scan does about a key. The zero value is for a key that is not recognised.
type verdict struct {
	Recognised, Live bool
	Client           string
}

func spared(client string) verdict { return verdict{Recognised: true, Live: true, Client: client} }

func labelled(client string) verdict { return verdict{Recognised: true, Client: client} }

func verdictOn(name, keyType string, others []string) verdict {
	match, recognised := recognise(name, keyType, others)
	return verdict{recognised, match.Live, match.Client}
}
