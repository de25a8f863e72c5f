# A read-only audit: it reports big keys and server advice, and changes nothing.
apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata:
  name: audit
spec:
  redis:
    addresses: ["redis:6379"]
