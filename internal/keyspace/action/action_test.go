package action

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/redis/go-redis/v9"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/internal/keyspace/facts"
)

func TestAction(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Actions")
}

var _ = It("There is an action for each that the API allows, and no other", func() {
	Expect(all).To(HaveLen(len(v1alpha1.ChangingActions)))
	for _, terms := range v1alpha1.ChangingActions {
		Expect(Named(terms.Action)).NotTo(BeNil(), "%s is not in the list of actions", terms.Action)
	}
})

var _ = It("A pipeline sends a script's text once, and declares every key", func() {
	change := Change{Key: &facts.Key{Name: "a"}, Script: "return 1", OtherKeys: []string{"{a}b"}, Args: []any{7}}
	commands := commandsOf(context.Background(), []Change{change, change})
	Expect(commands[0].Args()).To(HaveExactElements("EVAL", HaveSuffix("return 1"), 2, "a", "{a}b", 7))
	Expect(commands[1].Args()).To(HaveExactElements("EVALSHA", redis.NewScript(commands[0].Args()[1].(string)).Hash(), 2, "a", "{a}b", 7))
})
