package plugin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/dynamic"

	"cacheguard.dev/cacheguard/api/v1alpha1"
)

const resource = "cacheguards"

// guards reaches the guards in the namespace that kubectl's flags name. It needs no discovery.
type guards struct {
	flags *genericclioptions.ConfigFlags
}

func (g guards) client() (client dynamic.ResourceInterface, namespace string, err error) {
	namespace, _, err = g.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, "", err
	}
	config, err := g.flags.ToRESTConfig()
	if err != nil {
		return nil, "", err
	}
	all, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, "", err
	}
	return all.Resource(v1alpha1.GroupVersion.WithResource(resource)).Namespace(namespace), namespace, nil
}

func (g guards) get(ctx context.Context, name string) (*v1alpha1.CacheGuard, error) {
	return g.ask(name, func(client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
		return client.Get(ctx, name, metav1.GetOptions{})
	})
}

func (g guards) patch(ctx context.Context, name string, fields map[string]any) (*v1alpha1.CacheGuard, error) {
	patch, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return g.ask(name, func(client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
		return client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "kubectl-cacheguard"})
	})
}

func (g guards) ask(name string, request func(dynamic.ResourceInterface, string) (*unstructured.Unstructured, error)) (*v1alpha1.CacheGuard, error) {
	client, namespace, err := g.client()
	if err != nil {
		return nil, err
	}
	name = withoutKind(name)
	object, err := request(client, name)
	switch {
	case apierrors.IsNotFound(err) && apierrors.IsUnexpectedServerError(err):
		return nil, fmt.Errorf("this cluster has no resource %s: install CacheGuard, or choose another --context", resource)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no guard %q in the namespace %q; kubectl get cacheguards -A lists them", name, namespace)
	case err != nil:
		return nil, err
	}
	guard := &v1alpha1.CacheGuard{}
	return guard, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, guard)
}

// withoutKind takes cg/shop, and what kubectl get -o name prints, for shop.
func withoutKind(argument string) string {
	kind, name, found := strings.Cut(argument, "/")
	kind = strings.TrimSuffix(strings.ToLower(kind), "."+v1alpha1.GroupVersion.Group)
	if found && slices.Contains([]string{"cg", "cacheguard", resource}, kind) {
		return name
	}
	return argument
}

func (g guards) completeName(cmd *cobra.Command, args []string, start string) ([]string, cobra.ShellCompDirective) {
	client, _, err := g.client()
	if err != nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	list, err := client.List(cmd.Context(), metav1.ListOptions{})
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	var names []string
	for _, guard := range list.Items {
		if strings.HasPrefix(guard.GetName(), start) {
			names = append(names, guard.GetName())
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
