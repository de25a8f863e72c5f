package mall

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/status"
)

const (
	fetchTimeout = 2 * time.Second
	podsAtOnce   = 64
)

// The version that a pod is refreshed for is the policy's hash.
var policyRefresh = volumeRefresh{annotation: "cacheguard.dev/policy-refresh", maxCount: 5}

// podClient goes straight to a pod: it uses no proxy, and follows no redirect.
var podClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// podPolicy is the mall's answer to GET /policy.
type podPolicy struct {
	Hash  string `json:"hash"`
	Error string `json:"error"`
}

// checkPolicy returns nil if every pod runs the current policy, and refreshes those that do not. Once all have
// confirmed it, none is asked again: later pods start with it.
func (d *Deployer) checkPolicy(ctx context.Context, guard *v1alpha1.CacheGuard, pods []corev1.Pod) error {
	hash := guard.Spec.WorkloadHash()
	if guard.Status.Mall.PolicyHash == hash {
		return nil
	}
	fetching, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(podsAtOnce)
	problems := make([]error, len(pods))
	for i := range pods {
		group.Go(func() error {
			problems[i] = confirmPolicy(fetching, &pods[i], hash)
			if problems[i] == nil || !isReady(&pods[i]) {
				return nil
			}
			_, err := d.refreshPod(ctx, policyRefresh, &pods[i], hash)
			return err
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(problems...))
}

func confirmPolicy(ctx context.Context, pod *corev1.Pod, hash string) error {
	if !isReady(pod) {
		return status.Problemf(v1alpha1.ReasonPolicyPending, "Pod %s is not ready to confirm its policy: wait", pod.Name)
	}
	answer, err := fetchPolicy(ctx, pod)
	refreshes, _ := policyRefresh.history(pod, hash)
	switch {
	case err != nil:
		// The error holds a new port number each time, which would rewrite the status each time.
		log.FromContext(ctx).Info("A pod did not say which policy it runs", "pod", pod.Name, "error", err.Error())
		return status.Problemf(v1alpha1.ReasonPolicyPending,
			"Pod %s does not answer GET /policy: if this lasts, let the operator reach its port %d, in any NetworkPolicy or mesh", pod.Name, adminPort)
	case answer.Hash == hash:
		return nil
	case answer.Error != "" && refreshes > 1: // Any sooner, the error may be about the policy before.
		return status.Problemf(v1alpha1.ReasonPolicyRefused,
			"Pod %s keeps its former policy; correct the spec, or use a mall image of the operator's version: %s", pod.Name, answer.Error)
	default:
		return status.Problemf(v1alpha1.ReasonPolicyPending, "Pod %s has not loaded policy %s yet: wait a few seconds", pod.Name, hash)
	}
}

func fetchPolicy(ctx context.Context, pod *corev1.Pod) (answer podPolicy, err error) {
	address, err := adminAddress(pod)
	if err != nil {
		return answer, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/policy", nil)
	if err != nil {
		return answer, err
	}
	response, err := podClient.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return answer, errors.New(response.Status)
	}
	err = json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer)
	return answer, err
}

func adminAddress(pod *corev1.Pod) (string, error) {
	for _, container := range pod.Spec.Containers {
		for _, port := range container.Ports {
			if container.Name == containerName && port.Name == adminPortName {
				return net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(port.ContainerPort))), nil
			}
		}
	}
	return "", errors.New("it has no port named " + adminPortName)
}

func isReady(pod *corev1.Pod) bool {
	return pod.Status.PodIP != "" && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}
