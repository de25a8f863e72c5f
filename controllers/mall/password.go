package mall

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"cacheguard.dev/cacheguard/api/v1alpha1"
	"cacheguard.dev/cacheguard/controllers/secrets"
	"cacheguard.dev/cacheguard/controllers/status"
)

// A pod is not asked which password it has, so each is refreshed three times: at once, and 2 s and 6 s later.
// The version is the Secret's resourceVersion, which says nothing of its values.
var passwordRefresh = volumeRefresh{annotation: "cacheguard.dev/password-refresh", maxCount: 3}

// RefreshPassword has the kubelet give the mall's pods the Redis password now, since their own may no longer work.
// It returns when to call it again, or 0. It is not part of Deploy, as a mall that cannot be updated still needs it.
func (d *Deployer) RefreshPassword(ctx context.Context, guard *v1alpha1.CacheGuard) (time.Duration, error) {
	if guard.Spec.Mall == nil {
		return 0, nil
	}
	version, err := secrets.MallLoginVersion(ctx, d.Client, guard)
	if errors.As(err, new(*status.Problem)) { // Deploy reports it.
		return 0, nil
	}
	if err != nil || version == "" {
		return 0, err
	}
	pods, err := d.livePods(ctx, guard)
	if err != nil || len(pods) == 0 {
		return 0, err
	}
	var group errgroup.Group
	group.SetLimit(podsAtOnce)
	waits := make([]time.Duration, len(pods))
	for i := range pods {
		group.Go(func() (err error) {
			waits[i], err = d.refreshPod(ctx, passwordRefresh, &pods[i], version)
			return err
		})
	}
	err = group.Wait()
	return Soonest(waits...), err
}
