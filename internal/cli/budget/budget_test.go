package budget_test

import (
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"cacheguard.dev/cacheguard/internal/cli/budget"
)

func TestBudget(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "budget")
}

var _ = Describe("An account", func() {
	BeforeEach(func() { GinkgoT().Setenv("XDG_STATE_HOME", GinkgoT().TempDir()) })

	open := func(names ...string) *budget.Account {
		GinkgoHelper()
		account, err := budget.Open(names)
		Expect(err).NotTo(HaveOccurred())
		return account
	}
	spend := func(ago time.Duration, unlinks, repairs int64, names ...string) {
		account := open(names...)
		defer account.Close()
		Expect(account.Save(GinkgoT().Context(), account.Ledger.With(time.Now().Add(-ago), unlinks, repairs))).To(Succeed())
	}
	spent := func(names ...string) []int64 {
		account := open(names...)
		defer account.Close()
		unlinks, repairs := account.Ledger.Spent(time.Now())
		return []int64{unlinks, repairs}
	}

	It("counts a change once under all its names, and for an hour", func() {
		spend(61*time.Minute, 50, 50, "id", "address")
		spend(30*time.Minute, 2, 5, "id", "address", "id")
		Expect(spent("id", "address")).To(Equal([]int64{2, 5}))
		Expect(spent("new id", "address")).To(Equal([]int64{2, 5}))
		Expect(spent("other")).To(Equal([]int64{0, 0}))
	})

	It("takes the larger spending of each kind from names that differ", func() {
		spend(time.Minute, 9, 1, "a")
		spend(20*time.Minute, 2, 7, "b")
		Expect(spent("a", "b")).To(Equal([]int64{9, 7}))
	})

	It("holds no lock after it was refused one", func() {
		held := open("b")
		Expect(budget.Open([]string{"a", "b"})).Error().To(MatchError(ContainSubstring("another scan")))
		Expect(held.Close()).To(Succeed())
		Expect(spent("a", "b")).To(Equal([]int64{0, 0}))
	})
})
