# Written by the released manager. See record_test.go.
apiVersion: cacheguard.dev/v1alpha1
kind: CacheGuard
metadata:
  creationTimestamp: "2027-01-04T14:11:13Z"
  generation: 1
  name: shop
  namespace: test-9lj6s
spec:
  mall:
    demo: false
    pool:
      size: 16
      wait: 2s
    resources:
      requests:
        cpu: 100m
        memory: 128Mi
    serviceType: ClusterIP
  prefixes:
  - bigKey:
      action: Unlink
      maxElements: 100
      maxSize: 1Mi
      maxUnlinkPercent: 100
    prefix: 'big:'
  - prefix: 'small:'
    ttl:
      action: Repair
      base: 10m
      jitter: 2m
      max: 24h
  - ignore: true
    prefix: 'tmp:'
  redis:
    addresses:
    - 127.0.0.1:24680
    database: 0
    timeout: 1m
  scan:
    dryRun: false
    interval: 1h
    keyNames: Masked
    maxCPUPercent: 10
    maxRepairsPerHour: 50
    maxUnlinksPerHour: 3
    slowCommand: 50ms
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2027-01-04T14:11:14Z"
    message: Every replica runs policy a3c55b9ea94f9159
    observedGeneration: 1
    reason: RolledOut
    status: "True"
    type: WorkloadReady
  - lastTransitionTime: "2027-01-04T14:11:14Z"
    message: Redis is reachable and the mall runs the current policy
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2027-01-04T14:11:14Z"
    message: Scanned 10 keys in 480ms
    observedGeneration: 1
    reason: ScanComplete
    status: "True"
    type: Scanned
  - lastTransitionTime: "2027-01-04T14:11:14Z"
    message: '3 key findings remain. 3 big keys. The hourly budget leaves 2 big keys
      for later: wait, or raise scan.maxUnlinksPerHour.'
    observedGeneration: 1
    reason: BudgetExhausted
    status: "False"
    type: Compliant
  - lastTransitionTime: "2027-01-04T14:11:14Z"
    message: 1 server answered at redis://127.0.0.1:24680
    observedGeneration: 1
    reason: Connected
    status: "True"
    type: RedisReachable
  lastScan:
    bytes: 107232
    bytesFreed: 6288
    checks:
    - message: Walked 1 server to the end.
      name: Coverage
      result: Passed
    - message: 3 big keys.
      name: BigKeys
      result: Failed
    - name: TTLs
      result: Passed
    - message: 'The hourly budget leaves 2 big keys for later: wait, or raise scan.maxUnlinksPerHour.'
      name: Changes
      reason: BudgetExhausted
      result: Failed
    - name: SlowCommands
      result: Passed
    - message: 7 risky settings.
      name: ServerConfig
      result: Failed
    complete: true
    duration: 480ms
    findings:
    - bytes: 2096
      elements: 204
      key: big:4
      kind: BigKey
      message: 204 elements, limit 100
      node: 127.0.0.1:24680
      outcome: Unlinked
      prefix: 'big:'
      type: hash
    - bytes: 2096
      elements: 203
      key: big:3
      kind: BigKey
      message: 203 elements, limit 100
      node: 127.0.0.1:24680
      outcome: Unlinked
      prefix: 'big:'
      type: hash
    - bytes: 2096
      elements: 202
      key: big:2
      kind: BigKey
      message: 202 elements, limit 100
      node: 127.0.0.1:24680
      outcome: Unlinked
      prefix: 'big:'
      type: hash
    - bytes: 96496
      elements: 2000
      key: other:\xff
      kind: BigKey
      message: 2000 elements, limit 1000
      node: 127.0.0.1:24680
      outcome: Reported
      prefix: 'other:'
      type: hash
    - bytes: 2096
      elements: 201
      key: big:1
      kind: BigKey
      message: '201 elements, limit 100; not unlinked: the hourly budget is spent'
      node: 127.0.0.1:24680
      outcome: Reported
      prefix: 'big:'
      type: hash
    - bytes: 2096
      elements: 200
      key: big:0
      kind: BigKey
      message: '200 elements, limit 100; not unlinked: the hourly budget is spent'
      node: 127.0.0.1:24680
      outcome: Reported
      prefix: 'big:'
      type: hash
    - bytes: 64
      key: small:2
      kind: MissingTTL
      message: no TTL; new TTL 11m
      node: 127.0.0.1:24680
      outcome: Repaired
      prefix: 'small:'
    - bytes: 64
      key: small:4
      kind: MissingTTL
      message: no TTL; new TTL 11m32s
      node: 127.0.0.1:24680
      outcome: Repaired
      prefix: 'small:'
    - bytes: 64
      key: small:3
      kind: MissingTTL
      message: no TTL; new TTL 10m4s
      node: 127.0.0.1:24680
      outcome: Repaired
      prefix: 'small:'
    - bytes: 64
      key: small:1
      kind: MissingTTL
      message: no TTL; new TTL 11m6s
      node: 127.0.0.1:24680
      outcome: Repaired
      prefix: 'small:'
    - kind: ServerConfig
      message: 'the server accepts clients without a password: set requirepass, or
        turn the default user off'
      node: 127.0.0.1:24680
      outcome: Reported
    - kind: ServerConfig
      message: 'the default user may run KEYS: deny it with the ACL rule -keys'
      node: 127.0.0.1:24680
      outcome: Reported
    - kind: ServerConfig
      message: 'the default user may run FLUSHALL: deny it with the ACL rule -flushall'
      node: 127.0.0.1:24680
      outcome: Reported
    - kind: ServerConfig
      message: 'maxmemory is not set, so Redis grows until the system kills it: set
        it below the memory that the server has'
      node: 127.0.0.1:24680
      outcome: Reported
    - kind: ServerConfig
      message: 'persistence is off, so a restart empties the server: unless it is
        only a cache, set appendonly yes or save'
      node: 127.0.0.1:24680
      outcome: Reported
    - kind: ServerConfig
      message: 'the master has no replica, so nothing can take over when it fails:
        add one'
      node: 127.0.0.1:24680
      outcome: Reported
    - kind: ServerConfig
      message: 'lazy expiry is off, so a big collection blocks the server when it
        expires: set lazyfree-lazy-expire yes'
      node: 127.0.0.1:24680
      outcome: Reported
    keyFindings: 10
    keys: 10
    prefixes:
    - bigKeys: 1
      bytes: 96496
      discovered: true
      keys: 1
      prefix: 'other:'
    - bigKeys: 5
      bytes: 10480
      keys: 5
      prefix: 'big:'
    - bigKeys: 0
      bytes: 256
      keys: 4
      prefix: 'small:'
      withoutTTL: 4
    - bigKeys: 0
      bytes: 0
      keys: 0
      prefix: 'tmp:'
    remaining: 3
    repaired: 4
    startTime: "2027-01-04T14:11:14Z"
    unlinked: 3
  ledger:
    entries:
    - repairs: 4
      time: "2027-01-04T14:11:15Z"
      unlinks: 3
  mall:
    adminSecret: shop-mall-admin
    name: shop-mall
    policyHash: a3c55b9ea94f9159
    redisIdentities:
    - 049f28ab1a46009fa9f9fc9386a061fed3dd8fba/0/
    - 127.0.0.1:24680/0/
    redisURL: redis://127.0.0.1:24680
    since: "2027-01-04T14:11:14Z"
  nextScanTime: "2027-01-04T15:11:15Z"
  observedGeneration: 1
  recentUnlinks:
  - bytes: 2096
    key: big:2
    message: 202 elements, limit 100
    time: "2027-01-04T14:11:14Z"
  - bytes: 2096
    key: big:3
    message: 203 elements, limit 100
    time: "2027-01-04T14:11:14Z"
  - bytes: 2096
    key: big:4
    message: 204 elements, limit 100
    time: "2027-01-04T14:11:14Z"
  redis:
    servers:
    - 049f28ab1a46009fa9f9fc9386a061fed3dd8fba
    - 127.0.0.1:24680
    url: redis://127.0.0.1:24680
  totalUnlinked: 3
