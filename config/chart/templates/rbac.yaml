apiVersion: v1
kind: ServiceAccount
{{ template "cacheguard.metadata" dict "root" . "name" "manager" "namespace" .Release.Namespace }}

{{- $rules := (.Files.Get "files/role.yaml" | fromYaml).rules }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- template "cacheguard.grant" dict "root" $ "name" "manager" "namespace" . "rules" $rules }}
{{- end }}

{{- /* Leader election, and reading its own pod to learn the image that the mall defaults to. */}}
{{- template "cacheguard.grant" dict "root" . "name" "self" "namespace" .Release.Namespace "rules" (list
  (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "create" "update"))
  (dict "apiGroups" (list "") "resources" (list "events") "verbs" (list "create" "patch"))
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "get"))) }}

{{- /* Asking the API server whether a scraper may read the metrics. */}}
{{- template "cacheguard.grant" dict "root" . "name" "metrics-auth" "rules" (list
  (dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create"))
  (dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create"))) }}
---
# Bind this to Prometheus's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ template "cacheguard.metadata" dict "root" . "name" "metrics-reader" }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Bind this to those who write guards. It is not aggregated into edit or admin, because a guard can reach
# any Redis that the operator can, and run a pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ template "cacheguard.metadata" dict "root" . "name" "editor" }}
rules:
  - apiGroups: [cacheguard.dev]
    resources: [cacheguards]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ template "cacheguard.metadata" dict "root" . "name" "viewer" }}
rules:
  - apiGroups: [cacheguard.dev]
    resources: [cacheguards]
    verbs: [get, list, watch]
