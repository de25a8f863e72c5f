package controllers_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/test/fixture"
	"cacheguard.dev/cacheguard/test/fixture/apiserver"
)

// cluster is an API server. No controller runs there but the operator that a test starts.
type cluster struct {
	*envtest.Environment
	admin client.Client
	// role is the generated one, and operator is a user bound to it and to nothing else.
	role     rbacv1.ClusterRole
	operator *envtest.AuthenticatedUser
}

var (
	ctx = context.Background()
	k8s *cluster
	// namespace is new for each spec, and enforces Pod Security "restricted".
	namespace string
)

func TestControllers(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(fixture.Patience)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "Controllers")
}

var _ = BeforeSuite(func() { k8s = startCluster(GinkgoTB()) })

var _ = BeforeEach(func() { namespace = newNamespace() })

func startCluster(t fixture.T) *cluster {
	log.SetLogger(logr.Discard())
	c := &cluster{Environment: apiserver.Start(t)}
	scheme := runtime.NewScheme()
	fixture.Check(t, clientgoscheme.AddToScheme(scheme))
	fixture.Check(t, v1alpha1.AddToScheme(scheme))
	var err error
	c.admin, err = client.New(c.Config, client.Options{Scheme: scheme})
	fixture.Check(t, err)

	manifest, err := os.ReadFile(filepath.Join(fixture.Root(t), "config", "rbac", "role.yaml"))
	fixture.Check(t, err)
	fixture.Check(t, yaml.UnmarshalStrict(manifest, &c.role))
	fixture.Check(t, c.admin.Create(ctx, &c.role))
	c.operator = c.user(t, "operator")
	c.bind(t, "operator", &c.role)
	return c
}

func (c *cluster) user(t fixture.T, name string) *envtest.AuthenticatedUser {
	user, err := c.AddUser(envtest.User{Name: name}, c.Config)
	fixture.Check(t, err)
	return user
}

// bind gives a user a ClusterRole.
func (c *cluster) bind(t fixture.T, user string, role *rbacv1.ClusterRole) {
	fixture.Check(t, c.admin.Create(ctx, &rbacv1.ClusterRoleBinding{
		GenerateName: user + "-",
		Subjects:     []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		RoleRef:      rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
	}))
	c.awaitRight(t, user, "", role.Rules[0])
}

// awaitRight waits for the API server's authorizer, which learns of a role through a watch.
func (c *cluster) awaitRight(t fixture.T, user, namespace string, rule rbacv1.PolicyRule) {
	spec := authorizationv1.SubjectAccessReviewSpec{User: user}
	if len(rule.NonResourceURLs) > 0 {
		spec.NonResourceAttributes = &authorizationv1.NonResourceAttributes{Verb: rule.Verbs[0], Path: rule.NonResourceURLs[0]}
	} else {
		spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
			Namespace: namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0], Resource: rule.Resources[0],
		}
	}
	fixture.Await(t, "the role of "+user, func() error {
		review := &authorizationv1.SubjectAccessReview{Spec: spec}
		if err := c.admin.Create(ctx, review); err != nil || review.Status.Allowed {
			return err
		}
		return errors.New("not allowed yet")
	})
}

// grant gives a user a Role with these rules.
func grant(user, namespace string, rules ...rbacv1.PolicyRule) {
	GinkgoHelper()
	role := &rbacv1.Role{GenerateName: user + "-", Namespace: namespace, Rules: rules}
	Expect(k8s.admin.Create(ctx, role)).To(Succeed())
	Expect(k8s.admin.Create(ctx, &rbacv1.RoleBinding{
		Name: role.Name, Namespace: namespace,
		Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: user}},
		RoleRef:  rbacv1.RoleRef{Kind: "Role", Name: role.Name},
	})).To(Succeed())
	k8s.awaitRight(GinkgoTB(), user, namespace, rules[0])
}

func newNamespace() string {
	GinkgoHelper()
	created := &corev1.Namespace{GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}
	Expect(k8s.admin.Create(ctx, created)).To(Succeed())
	DeferCleanup(func() {
		Expect(k8s.admin.DeleteAllOf(ctx, &v1alpha1.CacheGuard{}, client.InNamespace(created.Name))).To(Succeed())
	})
	return created.Name
}
