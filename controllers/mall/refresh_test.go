package mall

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
)

var _ = It("refreshes a pod's password at once, 2 s and 6 s later, and again only for a new one", func(ctx context.Context) {
	pod := &corev1.Pod{Namespace: "shop", Name: "mall"}
	clock := clocktesting.NewFakeClock(time.Unix(1000, 0))
	d := &Deployer{Client: fake.NewClientBuilder().WithObjects(pod).Build(), Clock: clock}
	for _, step := range []struct {
		after, next         time.Duration
		version, annotation string
	}{
		{0, 2 * time.Second, "a", "a 1 1000000"},
		{time.Second, time.Second, "a", "a 1 1000000"},
		{time.Second, 4 * time.Second, "a", "a 2 1002000"},
		{4 * time.Second, 0, "a", "a 3 1006000"},
		{time.Minute, 0, "a", "a 3 1006000"},
		{0, 2 * time.Second, "b", "b 1 1066000"},
	} {
		clock.Step(step.after)
		Expect(d.refreshPod(ctx, passwordRefresh, pod, step.version)).To(Equal(step.next))
		Expect(pod.Annotations).To(HaveKeyWithValue(passwordRefresh.annotation, step.annotation))
	}
})
