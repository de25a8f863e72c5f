# Three mall replicas on PostgreSQL. The Secret mall-db holds a postgres:// URL under the key "url", and
# needs the label cacheguard.dev/secret=true.
apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata:
  name: store
spec:
  redis:
    addresses: ["redis:6379"]
  prefixes:
    - prefix: "product:"
      ttl: {base: 5m}
      cache: {localSize: 32Mi}
  rateLimits:
    - {name: sessions, paths: [/api/sessions], requests: 20, per: 1h}
    - {name: orders, paths: [/api/orders], requests: 600, per: 1m}
  mall:
    replicas: 3
    database:
      secretRef: {name: mall-db}
