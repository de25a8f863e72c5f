# Enforcement on a Redis Cluster over TLS. Both Secrets need the label cacheguard.dev/secret=true.
# Set scan.dryRun to true to see what it would do first.
apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata:
  name: cluster-tls
spec:
  redis:
    addresses: ["redis-cluster:6379"] # Any one node.
    secretRef: {name: redis-auth} # password, and username for an ACL user.
    tls:
      secretRef: {name: redis-tls} # ca.crt; tls.crt and tls.key for a client certificate.
  prefixes:
    - prefix: "cache:"
      bigKey: {maxSize: 10Mi, maxElements: 10000, action: Unlink}
      ttl: {base: 1h, max: 24h, action: Repair}
    - prefix: "queue:"
      ignore: true
  scan:
    maxUnlinksPerHour: 20
