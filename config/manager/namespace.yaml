apiVersion: v1
kind: Namespace
metadata:
  name: cacheguard-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
