---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: cacheguards.cacheguard.dev
spec:
  group: cacheguard.dev
  names:
    kind: CacheGuard
    listKind: CacheGuardList
    plural: cacheguards
    shortNames:
    - cg
    singular: cacheguard
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Compliant")].status
      name: Compliant
      type: string
    - jsonPath: .status.lastScan.keys
      name: Keys
      type: integer
    - jsonPath: .status.lastScan.keyFindings
      name: Findings
      type: integer
    - jsonPath: .status.totalUnlinked
      name: Unlinked
      type: integer
    - jsonPath: .status.lastScan.startTime
      name: Last scan
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          CacheGuard is the policy for one Redis: which keys are too big, too hot or wrongly timed, what to do
          about them, and how a workload caches and limits requests. With only spec.redis it is a read-only audit.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: The policy.
            properties:
              hotKeys:
                description: 'When a key is too hot. Omitted: not checked. No key
                  is ever unlinked for being hot.'
                properties:
                  maxBytesPerSecond:
                    default: 10Mi
                    description: The most network bytes a second for one key, as HOTKEYS
                      measures them.
                    maxLength: 16
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be above 0
                      rule: 'type(self) in [int] ? self != 0 : !self.matches(''^[0.]+[A-Za-z]*$'')'
                    - message: must be a size in bytes, such as 512, 10Ki, 1Mi or
                        3Gi (the units are Ki, Mi, Gi, k, M and G; from 2Gi up, use
                        one), below 1024Gi
                      rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                        : self.matches(''^[0-9]{1,13}(([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi))?$'')
                        && quantity(self).isLessThan(quantity(''1Ti''))'
                  maxFrequency:
                    description: |-
                      The highest LFU counter allowed. The counter is logarithmic, not a rate, and needs an LFU
                      maxmemory-policy. Omitted: LFU counters are not used.
                    format: int32
                    maximum: 254
                    minimum: 1
                    type: integer
                  maxRequestsPerSecond:
                    default: 5000
                    description: 'The most requests a second to one key: counted by
                      Monitor, estimated from HOTKEYS.'
                    format: int32
                    maximum: 2147483647
                    minimum: 1
                    type: integer
                  source:
                    default: Auto
                    description: |-
                      Auto uses HOTKEYS (Redis 8.6+), else LFU counters if maxFrequency is set. Monitor samples MONITOR,
                      which works on any version but slows the server while it runs, so Auto never chooses it.
                    enum:
                    - Auto
                    - HOTKEYS
                    - LFU
                    - Monitor
                    type: string
                  window:
                    default: 5s
                    description: How long each scan watches traffic.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 1s to 1m
                      rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                        || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                        self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                        d >= duration(''1s'') && d <= duration(''1m''))'
                    - message: must be a duration in d, h, m, s or ms, such as 30s,
                        1h30m or 7d, below 100000h
                      rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                        && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                        self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                type: object
                x-kubernetes-validations:
                - fieldPath: .maxFrequency
                  message: the source LFU needs maxFrequency
                  rule: self.source != 'LFU' || has(self.maxFrequency)
              mall:
                description: |-
                  The mall to deploy under this policy. Omitted: no workload is deployed. Its own keys that are big
                  by design, such as its Bloom filter, get report-only rules, unless the same prefix is declared.
                properties:
                  database:
                    description: 'A PostgreSQL database. Omitted: SQLite on a volume,
                      which outlives the guard.'
                    properties:
                      secretRef:
                        description: A Secret whose key "url" holds a postgres://
                          URL.
                        properties:
                          name:
                            description: 'The name of a Secret in the guard''s namespace.
                              It must carry the label cacheguard.dev/secret: "true".'
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be an object''s name: lower-case letters,
                                digits, ''-'' and ''.'''
                              rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        required:
                        - name
                        type: object
                    required:
                    - secretRef
                    type: object
                  demo:
                    default: false
                    description: |-
                      True opens the admin routes and the lab to everybody, seeds three products and slows each product
                      query by 30 ms so that database load shows. Not for production.
                    type: boolean
                  image:
                    description: 'The image that holds /mall. Omitted: the operator''s
                      own.'
                    maxLength: 512
                    minLength: 1
                    type: string
                  imagePullSecrets:
                    description: The Secrets with which to pull the image.
                    items:
                      description: PullSecret names an image pull Secret.
                      properties:
                        name:
                          description: The name of a Secret in the guard's namespace.
                          maxLength: 253
                          type: string
                          x-kubernetes-validations:
                          - message: 'must be an object''s name: lower-case letters,
                              digits, ''-'' and ''.'''
                            rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      required:
                      - name
                      type: object
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                  nodeSelector:
                    additionalProperties:
                      type: string
                    description: The labels that a node must have to run the mall.
                    maxProperties: 32
                    type: object
                  pool:
                    default: {}
                    description: Each replica's database connections. A change restarts
                      the mall.
                    properties:
                      size:
                        default: 16
                        description: The most connections to hold.
                        format: int32
                        maximum: 1000
                        minimum: 1
                        type: integer
                      wait:
                        default: 2s
                        description: The longest that a request waits for a connection
                          before it gets a 503.
                        maxLength: 32
                        type: string
                        x-kubernetes-validations:
                        - message: must be from 1ms to 1m
                          rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                            || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                            self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                            d >= duration(''1ms'') && d <= duration(''1m''))'
                        - message: must be a duration in d, h, m, s or ms, such as
                            30s, 1h30m or 7d, below 100000h
                          rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                            && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                            self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                    type: object
                  priorityClassName:
                    description: The priority class of the mall's pods.
                    maxLength: 253
                    type: string
                    x-kubernetes-validations:
                    - message: 'must be an object''s name: lower-case letters, digits,
                        ''-'' and ''.'''
                      rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                  redisSecretRef:
                    description: 'The credentials of the mall''s own Redis user. Omitted:
                      those of spec.redis.secretRef.'
                    properties:
                      name:
                        description: 'The name of a Secret in the guard''s namespace.
                          It must carry the label cacheguard.dev/secret: "true".'
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be an object''s name: lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      passwordKey:
                        default: password
                        description: The key that holds the password.
                        maxLength: 253
                        minLength: 1
                        type: string
                      usernameKey:
                        description: |-
                          The key that holds the ACL user's name. Omitted: the key "username" if the Secret has it, else
                          Redis's default user.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  replicas:
                    description: 'How many replicas to run. Omitted: left to whoever
                      scales the Deployment. On SQLite, always 1.'
                    format: int32
                    maximum: 1000
                    minimum: 0
                    type: integer
                  resources:
                    default:
                      requests:
                        cpu: 100m
                        memory: 128Mi
                    description: The container's processor and memory.
                    properties:
                      limits:
                        description: The most that the container may use.
                        properties:
                          cpu:
                            description: Processors, such as 100m or 2.
                            maxLength: 16
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a number of CPUs, such as 100m or 2,
                                below 1000
                              rule: 'type(self) == int ? self >= 0 && self <= 999
                                : self.matches(''^([0-9]{1,6}m|[0-9]{1,3}([.][0-9]{1,3})?)$'')'
                          memory:
                            description: Memory, such as 256Mi.
                            maxLength: 16
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a size in bytes, such as 512, 10Ki,
                                1Mi or 3Gi (the units are Ki, Mi, Gi, k, M and G;
                                from 2Gi up, use one), below 1024Gi
                              rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                                : self.matches(''^[0-9]{1,13}(([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi))?$'')
                                && quantity(self).isLessThan(quantity(''1Ti''))'
                        type: object
                      requests:
                        description: What the scheduler reserves.
                        properties:
                          cpu:
                            description: Processors, such as 100m or 2.
                            maxLength: 16
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a number of CPUs, such as 100m or 2,
                                below 1000
                              rule: 'type(self) == int ? self >= 0 && self <= 999
                                : self.matches(''^([0-9]{1,6}m|[0-9]{1,3}([.][0-9]{1,3})?)$'')'
                          memory:
                            description: Memory, such as 256Mi.
                            maxLength: 16
                            x-kubernetes-int-or-string: true
                            x-kubernetes-validations:
                            - message: must be a size in bytes, such as 512, 10Ki,
                                1Mi or 3Gi (the units are Ki, Mi, Gi, k, M and G;
                                from 2Gi up, use one), below 1024Gi
                              rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                                : self.matches(''^[0-9]{1,13}(([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi))?$'')
                                && quantity(self).isLessThan(quantity(''1Ti''))'
                        type: object
                    type: object
                  serviceType:
                    default: ClusterIP
                    description: The type of the mall's Service.
                    enum:
                    - ClusterIP
                    - NodePort
                    - LoadBalancer
                    type: string
                  tolerations:
                    description: The taints that the mall tolerates.
                    items:
                      description: Toleration lets a pod run on nodes that have a
                        matching taint.
                      properties:
                        effect:
                          description: 'The taint''s effect. Omitted: every effect.'
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: 'The taint''s key. Omitted, with the operator
                            Exists: every taint.'
                          maxLength: 317
                          type: string
                        operator:
                          description: Equal matches the value. Exists matches any
                            value.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        tolerationSeconds:
                          description: 'How long the pod stays on a node after a NoExecute
                            taint appears. Omitted: for ever.'
                          format: int64
                          maximum: 2147483647
                          minimum: 0
                          type: integer
                        value:
                          description: The taint's value.
                          maxLength: 63
                          type: string
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  trustedProxies:
                    description: The proxies, as CIDRs, whose X-Forwarded-For header
                      is believed.
                    items:
                      maxLength: 49
                      type: string
                      x-kubernetes-validations:
                      - message: must be a CIDR, such as 10.0.0.0/8, or 10.1.2.3/32
                          for one address
                        rule: self.matches(r'^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)/(3[0-2]|[12]?\d)$')
                          || self.matches(r'(?i)^((([\da-f]{1,4}:){6}|::([\da-f]{1,4}:){5}|(([\da-f]{1,4}:){0,0}[\da-f]{1,4})?::([\da-f]{1,4}:){4}|(([\da-f]{1,4}:){0,1}[\da-f]{1,4})?::([\da-f]{1,4}:){3}|(([\da-f]{1,4}:){0,2}[\da-f]{1,4})?::([\da-f]{1,4}:){2}|(([\da-f]{1,4}:){0,3}[\da-f]{1,4})?::([\da-f]{1,4}:){1}|(([\da-f]{1,4}:){0,4}[\da-f]{1,4})?::([\da-f]{1,4}:){0})([\da-f]{1,4}:[\da-f]{1,4}|((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)\.){3}(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))|(([\da-f]{1,4}:){0,5}[\da-f]{1,4})?::[\da-f]{1,4}|(([\da-f]{1,4}:){0,6}[\da-f]{1,4})?::)/(12[0-8]|1[01]\d|[1-9]?\d)$')
                          && !self.matches(r'(?i)^((0+:){5}ffff:|[0:]+:ffff:(\w+:\w+|\d+\.[\d.]+)/)')
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              prefixes:
                description: |-
                  Rules by key prefix. The longest matching prefix alone governs a key. Keys under no prefix are
                  reported against the default limits and never changed.
                items:
                  description: Prefix holds the rules for the keys that start with
                    one prefix.
                  properties:
                    allowLiveState:
                      description: True lets Unlink and Repair change keys that are
                        recognised as part of a job queue, or as a lock.
                      type: boolean
                    bigKey:
                      description: |-
                        When one of these keys is too big. Omitted: maxStringSize 10Ki, maxHashFields 1000 and
                        maxElements 5000, reported only.
                      properties:
                        action:
                          default: Report
                          description: 'Report, or Unlink: delete big keys, largest
                            first. Unlink needs a non-empty prefix.'
                          enum:
                          - Report
                          - Unlink
                          type: string
                        maxElements:
                          description: The most elements that a list, set, sorted
                            set, stream, array or hash may have.
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        maxHashFields:
                          description: 'The most fields that a hash may have. Omitted:
                            maxElements applies to hashes too.'
                          format: int32
                          maximum: 2147483647
                          minimum: 1
                          type: integer
                        maxSize:
                          allOf:
                          - pattern: '[1-9]|^[^0]'
                          - pattern: ^0*((\d{0,12}|[0-0]\d{12}|10[0-8]\d{10}|109[0-8]\d{9}|1099[0-4]\d{8}|10995[0-0]\d{7}|109951[0-0]\d{6}|1099511[0-5]\d{5}|10995116[0-1]\d{4}|109951162[0-6]\d{3}|1099511627[0-6]\d{2}|10995116277[0-6]\d{1}|109951162777[0-5]\d{0})(\.\d+)?|((\d{0,9}|[0-0]\d{9}|10[0-8]\d{7}|109[0-8]\d{6}|1099[0-4]\d{5}|10995[0-0]\d{4}|109951[0-0]\d{3}|1099511[0-5]\d{2}|10995116[0-1]\d{1}|109951162[0-6]\d{0})(\.\d+)?|1099511627(\.([0-6]\d*|7|7[0-6]\d*|77|77[0-5]\d*))?)k|((\d{0,6}|[0-0]\d{6}|10[0-8]\d{4}|109[0-8]\d{3}|1099[0-4]\d{2}|10995[0-0]\d{1}|109951[0-0]\d{0})(\.\d+)?|1099511(\.([0-5]\d*|6|6[0-1]\d*|62|62[0-6]\d*|627))?)M|((\d{0,3}|[0-0]\d{3}|10[0-8]\d{1}|109[0-8]\d{0})(\.\d+)?|1099(\.([0-4]\d*|5|5[0-0]\d*|51|51[0-0]\d*|511))?)G|(\d{0,9}|[0-0]\d{9}|10[0-6]\d{7}|107[0-2]\d{6}|1073[0-6]\d{5}|10737[0-3]\d{4}|107374[0-0]\d{3}|1073741[0-7]\d{2}|10737418[0-1]\d{1}|107374182[0-3]\d{0})(\.\d+)?Ki|(\d{0,6}|[0-0]\d{6}|10[0-3]\d{4}|104[0-7]\d{3}|1048[0-4]\d{2}|10485[0-6]\d{1}|104857[0-5]\d{0})(\.\d+)?Mi|(\d{0,3}|[0-0]\d{3}|10[0-1]\d{1}|102[0-3]\d{0})(\.\d+)?Gi)$|[^\d.kKMGi]|K$
                          description: The most memory that a key of any type may
                            use, such as 1Mi.
                          maxLength: 16
                          pattern: ^[0-9]{1,13}(([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi))?$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be above 0; omit it for no limit
                            rule: 'type(self) in [int] ? self != 0 : self != ''0''
                              && self != ''0k'' && self != ''0M'' && self != ''0G''
                              && self != ''0Ki'' && self != ''0Mi'' && self != ''0Gi'''
                          - message: must be a size in bytes, such as 512, 10Ki, 1Mi
                              or 3Gi (the units are Ki, Mi, Gi, k, M and G; from 2Gi
                              up, use one), below 1024Gi
                            rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                              : !self.startsWith(''-'') && (self.endsWith(''0'') ||
                              self.endsWith(''1'') || self.endsWith(''2'') || self.endsWith(''3'')
                              || self.endsWith(''4'') || self.endsWith(''5'') || self.endsWith(''6'')
                              || self.endsWith(''7'') || self.endsWith(''8'') || self.endsWith(''9'')
                              || self.endsWith(''k'') || self.endsWith(''M'') || self.endsWith(''G'')
                              || self.endsWith(''Ki'') || self.endsWith(''Mi'') ||
                              self.endsWith(''Gi''))'
                        maxStringSize:
                          allOf:
                          - pattern: '[1-9]|^[^0]'
                          - pattern: ^0*((\d{0,12}|[0-0]\d{12}|10[0-8]\d{10}|109[0-8]\d{9}|1099[0-4]\d{8}|10995[0-0]\d{7}|109951[0-0]\d{6}|1099511[0-5]\d{5}|10995116[0-1]\d{4}|109951162[0-6]\d{3}|1099511627[0-6]\d{2}|10995116277[0-6]\d{1}|109951162777[0-5]\d{0})(\.\d+)?|((\d{0,9}|[0-0]\d{9}|10[0-8]\d{7}|109[0-8]\d{6}|1099[0-4]\d{5}|10995[0-0]\d{4}|109951[0-0]\d{3}|1099511[0-5]\d{2}|10995116[0-1]\d{1}|109951162[0-6]\d{0})(\.\d+)?|1099511627(\.([0-6]\d*|7|7[0-6]\d*|77|77[0-5]\d*))?)k|((\d{0,6}|[0-0]\d{6}|10[0-8]\d{4}|109[0-8]\d{3}|1099[0-4]\d{2}|10995[0-0]\d{1}|109951[0-0]\d{0})(\.\d+)?|1099511(\.([0-5]\d*|6|6[0-1]\d*|62|62[0-6]\d*|627))?)M|((\d{0,3}|[0-0]\d{3}|10[0-8]\d{1}|109[0-8]\d{0})(\.\d+)?|1099(\.([0-4]\d*|5|5[0-0]\d*|51|51[0-0]\d*|511))?)G|(\d{0,9}|[0-0]\d{9}|10[0-6]\d{7}|107[0-2]\d{6}|1073[0-6]\d{5}|10737[0-3]\d{4}|107374[0-0]\d{3}|1073741[0-7]\d{2}|10737418[0-1]\d{1}|107374182[0-3]\d{0})(\.\d+)?Ki|(\d{0,6}|[0-0]\d{6}|10[0-3]\d{4}|104[0-7]\d{3}|1048[0-4]\d{2}|10485[0-6]\d{1}|104857[0-5]\d{0})(\.\d+)?Mi|(\d{0,3}|[0-0]\d{3}|10[0-1]\d{1}|102[0-3]\d{0})(\.\d+)?Gi)$|[^\d.kKMGi]|K$
                          description: The longest that a string's value may be, such
                            as 10Ki.
                          maxLength: 16
                          pattern: ^[0-9]{1,13}(([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi))?$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be above 0; omit it for no limit
                            rule: 'type(self) in [int] ? self != 0 : self != ''0''
                              && self != ''0k'' && self != ''0M'' && self != ''0G''
                              && self != ''0Ki'' && self != ''0Mi'' && self != ''0Gi'''
                          - message: must be a size in bytes, such as 512, 10Ki, 1Mi
                              or 3Gi (the units are Ki, Mi, Gi, k, M and G; from 2Gi
                              up, use one), below 1024Gi
                            rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                              : !self.startsWith(''-'') && (self.endsWith(''0'') ||
                              self.endsWith(''1'') || self.endsWith(''2'') || self.endsWith(''3'')
                              || self.endsWith(''4'') || self.endsWith(''5'') || self.endsWith(''6'')
                              || self.endsWith(''7'') || self.endsWith(''8'') || self.endsWith(''9'')
                              || self.endsWith(''k'') || self.endsWith(''M'') || self.endsWith(''G'')
                              || self.endsWith(''Ki'') || self.endsWith(''Mi'') ||
                              self.endsWith(''Gi''))'
                        maxUnlinkPercent:
                          default: 1
                          description: |-
                            The guard against a mistyped limit: if the big keys of the last hour exceed this share of the prefix's
                            keys, none is unlinked. Up to 10 are excepted, if they also break the default limits or take 1Mi.
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: needs at least one of maxSize, maxStringSize, maxHashFields
                          and maxElements
                        rule: has(self.maxSize) || has(self.maxStringSize) || has(self.maxHashFields)
                          || has(self.maxElements)
                    cache:
                      description: How the workload caches these keys.
                      properties:
                        bloom:
                          default: {}
                          description: The Bloom filter that keeps reads of absent
                            ids from the database.
                          properties:
                            capacity:
                              default: 100000
                              description: How many ids the filter is sized for. An
                                outgrown filter is rebuilt larger.
                              format: int32
                              maximum: 100000000
                              minimum: 1
                              type: integer
                            falsePositivesPerMillion:
                              default: 10000
                              description: How many of a million absent ids may pass
                                the filter.
                              format: int32
                              maximum: 500000
                              minimum: 1
                              type: integer
                          type: object
                        loadLease:
                          default: 3s
                          description: How long other replicas wait for a loader that
                            has stopped renewing its lease before one takes over.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be from 100ms to 1m
                            rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                              || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                              self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                              d >= duration(''100ms'') && d <= duration(''1m''))'
                          - message: must be a duration in d, h, m, s or ms, such
                              as 30s, 1h30m or 7d, below 100000h
                            rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                              && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                              self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                        localSize:
                          allOf:
                          - pattern: ^0*((\d{0,12}|[0-0]\d{12}|10[0-8]\d{10}|109[0-8]\d{9}|1099[0-4]\d{8}|10995[0-0]\d{7}|109951[0-0]\d{6}|1099511[0-5]\d{5}|10995116[0-1]\d{4}|109951162[0-6]\d{3}|1099511627[0-6]\d{2}|10995116277[0-6]\d{1}|109951162777[0-5]\d{0})(\.\d+)?|((\d{0,9}|[0-0]\d{9}|10[0-8]\d{7}|109[0-8]\d{6}|1099[0-4]\d{5}|10995[0-0]\d{4}|109951[0-0]\d{3}|1099511[0-5]\d{2}|10995116[0-1]\d{1}|109951162[0-6]\d{0})(\.\d+)?|1099511627(\.([0-6]\d*|7|7[0-6]\d*|77|77[0-5]\d*))?)k|((\d{0,6}|[0-0]\d{6}|10[0-8]\d{4}|109[0-8]\d{3}|1099[0-4]\d{2}|10995[0-0]\d{1}|109951[0-0]\d{0})(\.\d+)?|1099511(\.([0-5]\d*|6|6[0-1]\d*|62|62[0-6]\d*|627))?)M|((\d{0,3}|[0-0]\d{3}|10[0-8]\d{1}|109[0-8]\d{0})(\.\d+)?|1099(\.([0-4]\d*|5|5[0-0]\d*|51|51[0-0]\d*|511))?)G|(\d{0,9}|[0-0]\d{9}|10[0-6]\d{7}|107[0-2]\d{6}|1073[0-6]\d{5}|10737[0-3]\d{4}|107374[0-0]\d{3}|1073741[0-7]\d{2}|10737418[0-1]\d{1}|107374182[0-3]\d{0})(\.\d+)?Ki|(\d{0,6}|[0-0]\d{6}|10[0-3]\d{4}|104[0-7]\d{3}|1048[0-4]\d{2}|10485[0-6]\d{1}|104857[0-5]\d{0})(\.\d+)?Mi|(\d{0,3}|[0-0]\d{3}|10[0-1]\d{1}|102[0-3]\d{0})(\.\d+)?Gi)$|[^\d.kKMGi]|K$
                          default: 64Mi
                          description: The size of each replica's in-process cache.
                            0 turns it off.
                          maxLength: 16
                          pattern: ^[0-9]{1,13}(([.][0-9]{1,3})?(k|M|G|Ki|Mi|Gi))?$
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a size in bytes, such as 512, 10Ki, 1Mi
                              or 3Gi (the units are Ki, Mi, Gi, k, M and G; from 2Gi
                              up, use one), below 1024Gi
                            rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                              : !self.startsWith(''-'') && (self.endsWith(''0'') ||
                              self.endsWith(''1'') || self.endsWith(''2'') || self.endsWith(''3'')
                              || self.endsWith(''4'') || self.endsWith(''5'') || self.endsWith(''6'')
                              || self.endsWith(''7'') || self.endsWith(''8'') || self.endsWith(''9'')
                              || self.endsWith(''k'') || self.endsWith(''M'') || self.endsWith(''G'')
                              || self.endsWith(''Ki'') || self.endsWith(''Mi'') ||
                              self.endsWith(''Gi''))'
                        nullTTL:
                          default: 30s
                          description: How long an absent id is remembered as absent.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be from 1s to 24h
                            rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                              || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                              self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                              d >= duration(''1s'') && d <= duration(''24h''))'
                          - message: must be a duration in d, h, m, s or ms, such
                              as 30s, 1h30m or 7d, below 100000h
                            rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                              && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                              self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                      type: object
                    ignore:
                      description: True counts these keys, but never measures or reports
                        them.
                      type: boolean
                    prefix:
                      description: |-
                        The literal bytes that the keys start with, never a glob: "user:*" matches only keys with a star
                        there. "" matches every key that no other prefix does.
                      maxLength: 128
                      type: string
                    ttl:
                      description: 'The TTLs that these keys should have. Omitted:
                        their TTLs are not checked.'
                      properties:
                        action:
                          default: Report
                          description: |-
                            Report, or Repair: give keys without a TTL base + jitter, cut TTLs above max, and spread expiry
                            cliffs. Repair never lengthens a TTL, and needs base and a non-empty prefix.
                          enum:
                          - Report
                          - Repair
                          type: string
                        base:
                          description: The shortest TTL to write. The workload and
                            Repair write base + random(0..jitter).
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be at least 1s
                            rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                              || duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                              self.find(r''^[\d.]+d''))).replace(''d'', ''h'')) >=
                              duration(''1s'')'
                          - message: must be a duration in d, h, m, s or ms, such
                              as 30s, 1h30m or 7d, below 100000h
                            rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                              && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                              self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                        jitter:
                          description: |-
                            The range over which TTLs are spread, so that keys written together do not expire together.
                            Omitted: a fifth of base.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration in d, h, m, s or ms, such
                              as 30s, 1h30m or 7d, below 100000h
                            rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                              && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                              self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                        max:
                          description: 'The longest TTL allowed, at least base + jitter.
                            Omitted: no upper limit.'
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be at least 1s
                            rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                              || duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                              self.find(r''^[\d.]+d''))).replace(''d'', ''h'')) >=
                              duration(''1s'')'
                          - message: must be a duration in d, h, m, s or ms, such
                              as 30s, 1h30m or 7d, below 100000h
                            rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                              && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                              self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                        maxCutPercent:
                          default: 1
                          description: |-
                            The guard against a mistyped max: if the keys above it, over the last hour, exceed this share of the
                            prefix's keys, none is cut.
                          format: int32
                          maximum: 100
                          minimum: 1
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - fieldPath: .base
                        message: Repair needs base, the TTL to give to keys that have
                          none
                        rule: self.action != 'Repair' || has(self.base)
                      - fieldPath: .base
                        message: 'jitter is added to base: set base too'
                        rule: '!has(self.jitter) || has(self.base)'
                      - fieldPath: .max
                        message: must be at least base + jitter
                        rule: '!(has(self.max) && (self.max != '''' && self.max.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                          && has(self.base) && (self.base != '''' && self.base.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                          && has(self.jitter) && (self.jitter != '''' && self.jitter.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'')))
                          || duration((self.max + ''ddddddddddddddddddddddd''.replace(''d'',
                          self.max.find(r''^[\d.]+d''))).replace(''d'', ''h'')) >=
                          duration((self.base + ''ddddddddddddddddddddddd''.replace(''d'',
                          self.base.find(r''^[\d.]+d''))).replace(''d'', ''h'')) +
                          duration((self.jitter + ''ddddddddddddddddddddddd''.replace(''d'',
                          self.jitter.find(r''^[\d.]+d''))).replace(''d'', ''h''))'
                      - fieldPath: .max
                        message: must be at least base + jitter (jitter defaults to
                          a fifth of base)
                        rule: '!(has(self.max) && (self.max != '''' && self.max.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                          && has(self.base) && (self.base != '''' && self.base.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                          && !has(self.jitter)) || [duration((self.max + ''ddddddddddddddddddddddd''.replace(''d'',
                          self.max.find(r''^[\d.]+d''))).replace(''d'', ''h'')) -
                          duration((self.base + ''ddddddddddddddddddddddd''.replace(''d'',
                          self.base.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(room,
                          room + room + room + room + room >= duration((self.base
                          + ''ddddddddddddddddddddddd''.replace(''d'', self.base.find(r''^[\d.]+d''))).replace(''d'',
                          ''h'')))'
                  required:
                  - prefix
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .bigKey.action
                    message: an action that changes keys needs a non-empty prefix
                    rule: size(self.prefix) > 0 || !has(self.bigKey) || self.bigKey.action
                      == 'Report'
                  - fieldPath: .ttl.action
                    message: an action that changes keys needs a non-empty prefix
                    rule: size(self.prefix) > 0 || !has(self.ttl) || self.ttl.action
                      == 'Report'
                  - fieldPath: .ignore
                    message: 'an ignored prefix is never measured: remove ignore,
                      or remove ttl and bigKey'
                    rule: '!has(self.ignore) || !self.ignore || !has(self.ttl) &&
                      !has(self.bigKey)'
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - prefix
                x-kubernetes-list-type: map
              rateLimits:
                description: Request limits, which the workload enforces. A request
                  must pass every limit whose paths match.
                items:
                  description: RateLimit is one limit on requests, shared by all replicas.
                  properties:
                    algorithm:
                      default: SlidingWindow
                      description: |-
                        SlidingWindow holds the limit over any stretch of that length. FixedWindow counts from a client's
                        first request to the end of the period, then starts again.
                      enum:
                      - SlidingWindow
                      - FixedWindow
                      type: string
                    by:
                      default: ClientIP
                      description: 'Who counts as one client: each ClientIP, everybody
                        together (Global), or each value of a Header.'
                      enum:
                      - ClientIP
                      - Global
                      - Header
                      type: string
                    header:
                      description: |-
                        The request header that names the client, with by: Header. Clients choose their own headers, so
                        name one that a gateway sets or checks.
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: must be a header's name, such as X-Api-Key
                        rule: self.matches('^[A-Za-z0-9_-]+$')
                    name:
                      description: The limit's name, which appears in response headers
                        and in the key rate:<name>:<client>.
                      maxLength: 63
                      type: string
                      x-kubernetes-validations:
                      - message: must be letters, digits, '_', '.' and '-', such as
                          ip or api-v1
                        rule: self.matches('^[A-Za-z0-9][A-Za-z0-9_.-]*$')
                    paths:
                      description: 'The URL paths to limit, each with everything below
                        it. Omitted: every path.'
                      items:
                        maxLength: 256
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be a path such as /api/products, with no
                            wildcard: everything below it is included'
                          rule: self.startsWith('/') && !self.contains('*')
                      maxItems: 32
                      type: array
                      x-kubernetes-list-type: atomic
                    per:
                      description: The period, such as 1m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be from 100ms to 24h
                        rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                          || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                          self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                          d >= duration(''100ms'') && d <= duration(''24h''))'
                      - message: must be a duration in d, h, m, s or ms, such as 30s,
                          1h30m or 7d, below 100000h
                        rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                          && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                          self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                    requests:
                      description: How many requests one client may make in each period.
                      format: int32
                      maximum: 2147483647
                      minimum: 1
                      type: integer
                  required:
                  - name
                  - per
                  - requests
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .header
                    message: 'header goes with by: Header; set both or neither'
                    rule: (self.by == 'Header') == has(self.header)
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              redis:
                description: The Redis to guard.
                properties:
                  addressMap:
                    additionalProperties:
                      maxLength: 260
                      type: string
                      x-kubernetes-validations:
                      - message: must be host:port, such as redis:6379, with no scheme
                          or password
                        rule: self.matches(r'^(\w[\w.-]*|\[[\dA-Fa-f:.]+\]):([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])$')
                    description: |-
                      For Cluster nodes and Sentinels that announce addresses which cannot be reached: the address to dial
                      in place of each. Both are host:port, such as {"10.0.0.7:6379": "localhost:7001"}. It applies to addresses too.
                    maxProperties: 1000
                    type: object
                    x-kubernetes-validations:
                    - message: must have keys that are host:port, such as 10.0.0.7:6379
                      messageExpression: '''must have keys that are host:port, such
                        as 10.0.0.7:6379, and "%s" is not''.format([self.filter(key,
                        size(key) <= 260 && !key.matches(r''^(\w[\w.-]*|\[[\dA-Fa-f:.]+\]):([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])$'')
                        && !key.contains(''@''))[0]])'
                      rule: self.all(key, size(key) <= 260 && key.matches(r'^(\w[\w.-]*|\[[\dA-Fa-f:.]+\]):([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])$'))
                  addresses:
                    description: |-
                      Addresses as host:port. A Cluster is detected from any one node. A host with no dot, other than
                      localhost, is the Service of that name in the guard's namespace.
                    items:
                      maxLength: 260
                      type: string
                      x-kubernetes-validations:
                      - message: must be host:port, such as redis:6379, with no scheme
                          or password
                        rule: self.matches(r'^(\w[\w.-]*|\[[\dA-Fa-f:.]+\]):([1-9]\d{0,3}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])$')
                    maxItems: 16
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  database:
                    default: 0
                    description: The logical database. Others that hold keys are named
                      in the report as not scanned.
                    format: int32
                    maximum: 65535
                    minimum: 0
                    type: integer
                  secretRef:
                    description: 'The Secret that holds the credentials. Omitted:
                      none are sent.'
                    properties:
                      name:
                        description: 'The name of a Secret in the guard''s namespace.
                          It must carry the label cacheguard.dev/secret: "true".'
                        maxLength: 253
                        type: string
                        x-kubernetes-validations:
                        - message: 'must be an object''s name: lower-case letters,
                            digits, ''-'' and ''.'''
                          rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                      passwordKey:
                        default: password
                        description: The key that holds the password.
                        maxLength: 253
                        minLength: 1
                        type: string
                      usernameKey:
                        description: |-
                          The key that holds the ACL user's name. Omitted: the key "username" if the Secret has it, else
                          Redis's default user.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  sentinel:
                    description: Find the master through Sentinel. The addresses are
                      then those of the Sentinels.
                    properties:
                      masterName:
                        description: The master's name in the Sentinels' configuration.
                        maxLength: 253
                        minLength: 1
                        type: string
                      secretRef:
                        description: 'The Secret that holds the Sentinels'' own credentials.
                          Omitted: none are sent to them.'
                        properties:
                          name:
                            description: 'The name of a Secret in the guard''s namespace.
                              It must carry the label cacheguard.dev/secret: "true".'
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be an object''s name: lower-case letters,
                                digits, ''-'' and ''.'''
                              rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                          passwordKey:
                            default: password
                            description: The key that holds the password.
                            maxLength: 253
                            minLength: 1
                            type: string
                          usernameKey:
                            description: |-
                              The key that holds the ACL user's name. Omitted: the key "username" if the Secret has it, else
                              Redis's default user.
                            maxLength: 253
                            minLength: 1
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - masterName
                    type: object
                  timeout:
                    default: 3s
                    description: How long to wait for a connection or a reply.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 100ms to 1m
                      rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                        || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                        self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                        d >= duration(''100ms'') && d <= duration(''1m''))'
                    - message: must be a duration in d, h, m, s or ms, such as 30s,
                        1h30m or 7d, below 100000h
                      rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                        && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                        self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                  tls:
                    description: Connect with TLS. {} verifies the server against
                      the system's roots.
                    properties:
                      secretRef:
                        description: A Secret with ca.crt (the roots to trust), or
                          tls.crt and tls.key (a client certificate), or all three.
                        properties:
                          name:
                            description: 'The name of a Secret in the guard''s namespace.
                              It must carry the label cacheguard.dev/secret: "true".'
                            maxLength: 253
                            type: string
                            x-kubernetes-validations:
                            - message: 'must be an object''s name: lower-case letters,
                                digits, ''-'' and ''.'''
                              rule: self.matches('^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$')
                        required:
                        - name
                        type: object
                      serverName:
                        description: 'The name to expect in the server''s certificate.
                          Omitted: the host that is dialled.'
                        maxLength: 253
                        minLength: 1
                        type: string
                    type: object
                required:
                - addresses
                type: object
              scan:
                default: {}
                description: How often and how hard to scan, and how much a scan may
                  change.
                properties:
                  dryRun:
                    default: false
                    description: True decides everything as usual and changes nothing.
                    type: boolean
                  interval:
                    default: 5m
                    description: The time from the end of one scan to the start of
                      the next.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 1s to 720h
                      rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                        || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                        self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                        d >= duration(''1s'') && d <= duration(''720h''))'
                    - message: must be a duration in d, h, m, s or ms, such as 30s,
                        1h30m or 7d, below 100000h
                      rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                        && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                        self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                  keyNames:
                    default: Masked
                    description: |-
                      How status, events and logs show key names, which can hold session tokens. Masked shortens any run
                      of 20 or more token characters to its first 6 and "*", and adds a checksum. Full shows them whole.
                    enum:
                    - Masked
                    - Full
                    type: string
                  maxCPUPercent:
                    default: 10
                    description: The share of each master's main thread that scans
                      may use, less when it is busy. 100 is unpaced.
                    format: int32
                    maximum: 100
                    minimum: 1
                    type: integer
                  maxRepairsPerHour:
                    default: 100000
                    description: The most TTLs to repair in any hour.
                    format: int32
                    maximum: 100000000
                    minimum: 0
                    type: integer
                  maxUnlinksPerHour:
                    default: 100
                    description: The most keys to unlink in any hour. Restarts and
                      rescans do not refill it.
                    format: int32
                    maximum: 100000
                    minimum: 0
                    type: integer
                  slowCommand:
                    default: 50ms
                    description: Commands in Redis's slow log that took at least this
                      long are reported.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be from 1ms to 1m
                      rule: '!(self != '''' && self.matches(r''^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$''))
                        || [duration((self + ''ddddddddddddddddddddddd''.replace(''d'',
                        self.find(r''^[\d.]+d''))).replace(''d'', ''h''))].all(d,
                        d >= duration(''1ms'') && d <= duration(''1m''))'
                    - message: must be a duration in d, h, m, s or ms, such as 30s,
                        1h30m or 7d, below 100000h
                      rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                        && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                        self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                type: object
              suspend:
                default: false
                description: True stops scans, a running one included. The mall keeps
                  running.
                type: boolean
            required:
            - redis
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator last saw and did.
            properties:
              conditions:
                description: Ready, RedisReachable, WorkloadReady, Scanned and Compliant;
                  Reconciling and Stalled while they hold.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              lastHandledScanRequest:
                description: The last value of the annotation cacheguard.dev/scan-requested-at
                  that a scan has answered.
                type: string
              lastScan:
                description: The report of the last full scan, with what early scans
                  have found since.
                properties:
                  bytes:
                    description: The memory that the measured keys use.
                    format: int64
                    type: integer
                  bytesFreed:
                    description: The memory that the unlinked keys used, by the server's
                      own accounting.
                    format: int64
                    type: integer
                  checks:
                    description: The result of each kind of check.
                    items:
                      description: Check is the result of one kind of check.
                      properties:
                        message:
                          description: What was found, or why the check could not
                            run and what to do about it.
                          type: string
                        name:
                          description: 'What was checked: Coverage, BigKeys, TTLs,
                            HotKeys, Memory or Changes; or, as advice, SlowCommands
                            or ServerConfig.'
                          type: string
                        reason:
                          description: Why changes were held back, in one word, such
                            as UnlinkBlocked; or NoMemoryLimit.
                          type: string
                        result:
                          description: Passed, Failed or Unknown.
                          type: string
                      required:
                      - name
                      - result
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  commands:
                    description: How many commands it sent, logins included. The early
                      scans since then add theirs.
                    format: int64
                    type: integer
                  complete:
                    description: Whether it covered every master to the end.
                    type: boolean
                  dryRun:
                    description: Whether it was a dry run, which changes nothing.
                    type: boolean
                  duration:
                    description: How long it took.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration in d, h, m, s or ms, such as 30s,
                        1h30m or 7d, below 100000h
                      rule: (self != '' && self.matches(r'^(\d{1,4}(\.\d{1,3})?d)?(\d{1,5}(\.\d{1,3})?h)?(\d{1,7}(\.\d{1,3})?m)?(\d{1,9}(\.\d{1,3})?s)?(\d{1,9}ms)?$'))
                        && duration((self + 'ddddddddddddddddddddddd'.replace('d',
                        self.find(r'^[\d.]+d'))).replace('d', 'h')) < duration('100000h')
                  findings:
                    description: The worst findings. The counts cover all of them.
                    items:
                      description: Finding is one thing that a scan found wrong.
                      properties:
                        bytes:
                          description: The memory that the key uses.
                          format: int64
                          type: integer
                        client:
                          description: The client library that the key is recognised
                            as belonging to, such as Celery.
                          type: string
                        elements:
                          description: How many elements the key holds.
                          format: int64
                          type: integer
                        key:
                          description: The key's name, escaped as redis-cli does,
                            cut to a bounded length, and masked unless keyNames is
                            Full.
                          type: string
                        keys:
                          description: How many keys an expiry cliff holds.
                          format: int64
                          type: integer
                        kind:
                          description: BigKey, HotKey, MissingTTL, LongTTL, ExpiryCliff
                            or MemoryFull; or, as advice, SlowCommand or ServerConfig.
                          type: string
                        message:
                          description: What was measured, against which limit.
                          type: string
                        node:
                          description: The address of the server.
                          type: string
                        outcome:
                          description: Reported, Unlinked, Repaired, WouldUnlink,
                            WouldRepair, Spared or Failed.
                          type: string
                        prefix:
                          description: The prefix that the key is counted under.
                          type: string
                        source:
                          description: 'How a hot key was found: HOTKEYS, LFU or Monitor.'
                          type: string
                        time:
                          description: When an expiry cliff is due, or when a slow
                            command last ran.
                          format: date-time
                          type: string
                        type:
                          description: The key's Redis type.
                          type: string
                      required:
                      - kind
                      - message
                      - outcome
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  keyFindings:
                    description: How many key findings it made, whatever their outcome.
                    format: int64
                    type: integer
                  keys:
                    description: How many keys it saw.
                    format: int64
                    type: integer
                  prefixes:
                    description: Totals for each prefix, declared or discovered.
                    items:
                      description: PrefixReport holds the totals for one prefix, from
                        every key and not from a sample.
                      properties:
                        bigKeys:
                          description: How many of them are big.
                          format: int64
                          type: integer
                        bytes:
                          description: The memory that they use.
                          format: int64
                          type: integer
                        discovered:
                          description: True if the scan found this prefix among the
                            keys that no declared prefix governs.
                          type: boolean
                        keys:
                          description: How many keys it has.
                          format: int64
                          type: integer
                        overBudget:
                          description: How many more changes the hourly budgets leave
                            for later.
                          format: int64
                          type: integer
                        prefix:
                          description: The prefix, escaped and masked as a key's name
                            is.
                          type: string
                        repaired:
                          description: How many TTLs it repaired.
                          format: int64
                          type: integer
                        unlinked:
                          description: How many keys it unlinked.
                          format: int64
                          type: integer
                        withoutTTL:
                          description: How many of them have no TTL. Absent if their
                            TTLs were not read.
                          format: int64
                          type: integer
                        wouldRepair:
                          description: How many TTLs a dry run would have repaired.
                          format: int64
                          type: integer
                        wouldUnlink:
                          description: How many keys a dry run would have unlinked.
                          format: int64
                          type: integer
                      required:
                      - bigKeys
                      - bytes
                      - keys
                      - prefix
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  remaining:
                    description: How many of those findings it did not resolve.
                    format: int64
                    type: integer
                  repaired:
                    description: How many TTLs it repaired.
                    format: int64
                    type: integer
                  startTime:
                    description: When the scan started.
                    format: date-time
                    type: string
                  unlinked:
                    description: How many keys it unlinked.
                    format: int64
                    type: integer
                  wouldRepair:
                    description: How many TTLs a dry run would have repaired.
                    format: int64
                    type: integer
                  wouldUnlink:
                    description: How many keys a dry run would have unlinked.
                    format: int64
                    type: integer
                required:
                - bytes
                - bytesFreed
                - complete
                - duration
                - keyFindings
                - keys
                - repaired
                - startTime
                - unlinked
                type: object
              ledger:
                description: The changes that count against the hourly budgets. Each
                  is written here before it is made.
                properties:
                  entries:
                    description: The changes, oldest first, in at most one entry for
                      each five minutes.
                    items:
                      description: LedgerEntry counts changes that were made, or were
                        about to be.
                      properties:
                        repairs:
                          description: How many TTLs were repaired.
                          format: int64
                          type: integer
                        time:
                          description: When the last of them was made. They count
                            for an hour from then.
                          format: date-time
                          type: string
                        unlinks:
                          description: How many keys were unlinked.
                          format: int64
                          type: integer
                      required:
                      - time
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  offenders:
                    description: The keys that each rule has unlinked or cut, oldest
                      first. They count against maxUnlinkPercent and maxCutPercent.
                    items:
                      description: OffenderEntry counts the distinct keys that one
                        rule unlinked or cut, or was about to.
                      properties:
                        keys:
                          description: How many keys there were.
                          format: int64
                          type: integer
                        names:
                          description: Checksums of some of their names, so that a
                            key which offends again counts once.
                          items:
                            format: int32
                            type: integer
                          type: array
                          x-kubernetes-list-type: atomic
                        rule:
                          description: A checksum of the rule's prefix and limits,
                            so that a corrected limit starts afresh.
                          type: string
                        time:
                          description: When the last of them was changed. They count
                            for an hour from then.
                          format: date-time
                          type: string
                      required:
                      - keys
                      - rule
                      - time
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              mall:
                description: The deployed mall.
                properties:
                  adminSecret:
                    description: The Secret whose key "token" opens its admin routes.
                    type: string
                  name:
                    description: The name of its Service, Deployment, ConfigMap and
                      volume claim.
                    type: string
                  policyHash:
                    description: The hash of the policy that every replica has confirmed.
                      Absent while a change is on its way.
                    type: string
                  redisIdentities:
                    description: The names by which that database is known. No other
                      mall gets it until this one has moved.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  redisURL:
                    description: The Redis database that it uses, as in status.redis.url.
                    type: string
                  since:
                    description: Since when it has used that database. Of two malls
                      on one database, the earlier stays.
                    format: date-time
                    type: string
                required:
                - adminSecret
                - name
                - redisURL
                - since
                type: object
              nextScanTime:
                description: When the next scan is due. Absent while scans are suspended
                  or cannot start.
                format: date-time
                type: string
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              progress:
                description: How far the running scan has come. Absent unless a scan
                  has run for several seconds.
                properties:
                  done:
                    description: How many keys that step has dealt with.
                    format: int64
                    type: integer
                  startTime:
                    description: When it started.
                    format: date-time
                    type: string
                  step:
                    description: What it is doing, such as "Scanning keys" or "Unlinking".
                    type: string
                  total:
                    description: About how many it has to deal with in all.
                    format: int64
                    type: integer
                required:
                - done
                - startTime
                - step
                type: object
              recentUnlinks:
                description: The last 100 deletions, newest first.
                items:
                  description: Unlink records one deletion.
                  properties:
                    bytes:
                      description: The memory that it used.
                      format: int64
                      type: integer
                    key:
                      description: The key's name, escaped and masked as in a finding.
                      type: string
                    message:
                      description: The limit that it broke.
                      type: string
                    time:
                      description: When the key was unlinked.
                      format: date-time
                      type: string
                  required:
                  - bytes
                  - key
                  - message
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              redis:
                description: The servers behind spec.redis, by which guards of one
                  Redis find each other.
                properties:
                  servers:
                    description: The addresses and run_ids of the first few masters,
                      then the run_ids that they had before.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  url:
                    description: The addresses and database that were dialled, as
                      a URL without credentials.
                    type: string
                required:
                - url
                type: object
              totalUnlinked:
                description: How many keys this guard has unlinked in all.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
