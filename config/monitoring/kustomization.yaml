# For the Prometheus Operator, and Grafana's dashboard sidecar.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: cacheguard-system
resources:
  - monitors.yaml
  - alerts.yaml
configMapGenerator:
  - name: cacheguard-dashboard
    files: [cacheguard.json=dashboard.json]
    options:
      disableNameSuffixHash: true
      labels: {grafana_dashboard: "1"}
