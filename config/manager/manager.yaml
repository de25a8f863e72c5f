# Generated from config/chart by make generate. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cacheguard-manager
  namespace: "cacheguard-system"
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cacheguard-manager
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    - services
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - ""
    resources:
    - persistentvolumeclaims
    - secrets
    verbs:
    - create
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - list
    - patch
    - watch
  - apiGroups:
    - apps
    resources:
    - deployments
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - cacheguard.dev
    resources:
    - cacheguards
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - cacheguard.dev
    resources:
    - cacheguards/status
    verbs:
    - update
  - apiGroups:
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
    - patch
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - create
    - delete
    - get
    - list
    - patch
    - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cacheguard-metrics-auth
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
rules:
  - apiGroups:
    - authentication.k8s.io
    resources:
    - tokenreviews
    verbs:
    - create
  - apiGroups:
    - authorization.k8s.io
    resources:
    - subjectaccessreviews
    verbs:
    - create
---
# Bind this to Prometheus's service account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cacheguard-metrics-reader
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
# Bind this to those who write guards. It is not aggregated into edit or admin, because a guard can reach
# any Redis that the operator can, and run a pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cacheguard-editor
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
rules:
  - apiGroups: [cacheguard.dev]
    resources: [cacheguards]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cacheguard-viewer
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
rules:
  - apiGroups: [cacheguard.dev]
    resources: [cacheguards]
    verbs: [get, list, watch]

---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cacheguard-manager
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cacheguard-manager
subjects:
  - kind: ServiceAccount
    name: cacheguard-manager
    namespace: "cacheguard-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cacheguard-metrics-auth
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: cacheguard-metrics-auth
subjects:
  - kind: ServiceAccount
    name: cacheguard-manager
    namespace: "cacheguard-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cacheguard-self
  namespace: "cacheguard-system"
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
rules:
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - get
    - create
    - update
  - apiGroups:
    - ""
    resources:
    - events
    verbs:
    - create
    - patch
  - apiGroups:
    - ""
    resources:
    - pods
    verbs:
    - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cacheguard-self
  namespace: "cacheguard-system"
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: cacheguard-self
subjects:
  - kind: ServiceAccount
    name: cacheguard-manager
    namespace: "cacheguard-system"
---
apiVersion: v1
kind: Service
metadata:
  name: cacheguard-metrics
  namespace: "cacheguard-system"
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
spec:
  selector:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}

---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cacheguard-manager
  namespace: "cacheguard-system"
  labels:
    app.kubernetes.io/name: cacheguard
    app.kubernetes.io/instance: "cacheguard"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: cacheguard
      app.kubernetes.io/instance: "cacheguard"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cacheguard
        app.kubernetes.io/instance: "cacheguard"
    spec:
      serviceAccountName: cacheguard-manager
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: manager
          image: "localhost/cacheguard:dev"
          command: [/manager]
          args:
            - --leader-elect
            - --metrics-bind-address=:8443
            - --memory-limit=$(MEMORY_LIMIT)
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
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
