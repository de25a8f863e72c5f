{{- define "cacheguard.labels" -}}
app.kubernetes.io/name: cacheguard
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* A Role, or a ClusterRole where no namespace is given, bound to the operator's service account. */}}
{{- define "cacheguard.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ template "cacheguard.metadata" . }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ template "cacheguard.metadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .root.Release.Name }}-{{ .name }}
subjects:
  - kind: ServiceAccount
    name: {{ .root.Release.Name }}-manager
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "cacheguard.metadata" -}}
metadata:
  name: {{ .root.Release.Name }}-{{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "cacheguard.labels" .root | nindent 4 }}
{{- end }}
