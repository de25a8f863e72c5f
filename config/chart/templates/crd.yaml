{{- /* Helm never upgrades what is in crds/, so the CRD is a template. */}}
{{- if .Values.crd.install }}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- toYaml $crd }}
{{- end }}
