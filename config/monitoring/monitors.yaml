# Prometheus's service account needs the ClusterRole cacheguard-metrics-reader.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: cacheguard
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: cacheguard}
  jobLabel: app.kubernetes.io/name
  endpoints:
    - port: metrics
      scheme: https
      honorLabels: true # The label namespace is the guard's, not the operator's.
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig: {insecureSkipVerify: true} # The operator signs its own certificate at each start.
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: cacheguard-mall
spec:
  namespaceSelector: {any: true}
  selector:
    matchLabels: {app.kubernetes.io/name: mall, app.kubernetes.io/managed-by: cacheguard}
  jobLabel: app.kubernetes.io/instance
  podMetricsEndpoints:
    - port: admin
