package mall

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"
	"pgregory.net/rapid"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/peers"
	"cacheguard.dev/cacheguard/internal/keyspace"
)

func TestMall(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Mall objects")
}

func guardIn(namespace string, redis v1alpha1.Redis) *v1alpha1.CacheGuard {
	return &v1alpha1.CacheGuard{
		Name: "shop", Namespace: namespace,
		Spec: v1alpha1.CacheGuardSpec{Redis: redis, Mall: &v1alpha1.Mall{}},
	}
}

var _ = Describe("Name", func() {
	It("suits a Service, and differs from that of every similar guard", func() {
		guards := rapid.StringMatching(`[a-z0-9]([a-z0-9-]{0,50}[a-z0-9])?(\.[a-z0-9]{1,45}){0,4}`)
		for seed := range 500 {
			guard := guards.Example(seed)
			Expect(validation.IsDNS1035Label(Name(guard))).To(BeEmpty(), guard)
			for _, similar := range []string{guard + "0", "g" + guard, guard + "-mall", Name(guard)} {
				Expect(Name(similar)).NotTo(Equal(Name(guard)))
			}
		}
	})
})

var _ = Describe("A host with no dot", func() {
	bare := v1alpha1.Redis{Addresses: []string{"redis:6379"}}

	It("is the Service in the guard's namespace, under any cluster domain", func() {
		Expect(args(guardIn("team-a", bare))).To(ContainElement("--redis=redis://redis.team-a.svc:6379"))
	})

	It("is another Redis in another namespace, where a second mall is allowed", func() {
		here := peers.StableIdentities(guardIn("team-a", bare))
		Expect(peers.StableIdentities(guardIn("team-b", bare))).NotTo(ContainElement(BeElementOf(here)))
		Expect(peers.StableIdentities(guardIn("team-b", v1alpha1.Redis{Addresses: []string{"Redis.team-a.svc:6379"}}))).To(Equal(here))
	})
})

var _ = Describe("A mall's hold on its Redis database", func() {
	It("is by the spec's address and the master's run id, never by an address that another server may get", func() {
		guard := guardIn("team-a", v1alpha1.Redis{Addresses: []string{"sentinel:26379"}, Sentinel: &v1alpha1.Sentinel{MasterName: "main"}})
		peers.RecordServers(guard, []keyspace.Server{{ID: "0123456789abcdef", Address: "10.0.0.7:6379"}})
		(&Deployer{Clock: clock.RealClock{}}).recordDatabase(guard)
		Expect(guard.Status.Mall.RedisIdentities).To(ConsistOf("0123456789abcdef/0/", "sentinel.team-a.svc:26379/0/main"))
	})
})

var _ = Describe("The mall's arguments", func() {
	It("hold the address map in a fixed order, with the Services of the guard's namespace", func() {
		all := args(guardIn("team-a", v1alpha1.Redis{
			Addresses: []string{"redis:6379"}, AddressMap: map[string]string{"10.0.0.8:6379": "tunnel:7002", "10.0.0.7:6379": "tunnel:7001"},
		}))
		Expect(all[1:3]).To(HaveExactElements("--map-address=10.0.0.7:6379=tunnel.team-a.svc:7001", "--map-address=10.0.0.8:6379=tunnel.team-a.svc:7002"))
	})

	It("hold nothing that the kubelet would replace with a password", func() {
		const variable = "$(MALL_DATABASE_URL)"
		all := args(guardIn("team-a", v1alpha1.Redis{
			Addresses: []string{"redis:6379"}, TLS: &v1alpha1.TLS{ServerName: variable}, Sentinel: &v1alpha1.Sentinel{MasterName: variable},
			AddressMap: map[string]string{variable + ":1": variable + ":2"},
		}))
		Expect(all).To(ContainElement("--sni=$" + variable))
		Expect(all).NotTo(ContainElement(MatchRegexp(`[^$]\$\(`)))
	})
})
