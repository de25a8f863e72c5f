apiVersion: apps/v1
kind: Deployment
{{ template "cacheguard.metadata" dict "root" . "name" "manager" "namespace" .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "cacheguard.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "cacheguard.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}-manager
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with $value }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      containers:
        - name: manager
          image: {{ .Values.image | quote }}
          command: [/manager]
          args:
            - --leader-elect
            - --metrics-bind-address=:8443
            - --memory-limit=$(MEMORY_LIMIT)
            {{- with .Values.watchNamespaces }}
            - --watch-namespaces={{ join "," . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: MEMORY_LIMIT
              valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: "1"}}
          ports:
            - {name: metrics, containerPort: 8443}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
{{ template "cacheguard.metadata" dict "root" . "name" "metrics" "namespace" .Release.Namespace }}
spec:
  selector: {{- include "cacheguard.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
