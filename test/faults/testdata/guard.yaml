# The malls' policy and the operator's. The suite fills in spec.redis.
apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata:
  name: shop
spec:
  redis:
    addresses: ["localhost:6379"]
    secretRef: {name: redis, usernameKey: username, passwordKey: password}
  prefixes:
    - prefix: "product:"
      ttl: {base: 5m}
      cache: {}
    - prefix: "app:big:"
      bigKey: {maxElements: 50, action: Unlink, maxUnlinkPercent: 100}
    - prefix: "app:big:kept:"
      bigKey: {maxElements: 50}
    - prefix: "app:cache:"
      ttl: {base: 240h, action: Repair}
    - prefix: "app:both:"
      bigKey: {maxElements: 50, action: Unlink, maxUnlinkPercent: 100}
      ttl: {base: 240h, action: Repair}
    - prefix: "app:mistyped:"
      bigKey: {maxStringSize: 1, action: Unlink}
    - prefix: "app:forever:"
      ttl: {base: 240h}
  rateLimits:
    - {name: visitors, paths: [/api/visitors], requests: 10, per: 1s, by: Global}
  scan:
    interval: 1s
    maxUnlinksPerHour: 100000
    keyNames: Full
