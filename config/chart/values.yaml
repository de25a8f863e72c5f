# The image that holds /manager and /mall.
image: localhost/cacheguard:dev
imagePullSecrets: []

# More than one replica gives a standby: only the leader reconciles and scans.
replicas: 1

# The namespaces whose guards this operator serves. Empty: all of them. With a list, the operator gets a
# Role in each and no cluster-wide right to any Secret or workload.
watchNamespaces: []

crd:
  # The CRD is upgraded with the chart, and stays after an uninstall, since deleting it deletes every guard.
  install: true

# The operator reads its memory limit, and keeps all guards within it. Raise it for Clusters of hundreds of masters.
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 512Mi}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
