apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: cacheguard
spec:
  groups:
    - name: cacheguard
      rules:
        - alert: CacheGuardOperatorDown
          expr: absent(up{job="cacheguard"} == 1)
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: No CacheGuard operator is up, so nothing is scanned.
        - alert: CacheGuardNotReady
          expr: max by (namespace, guard) (cacheguard_condition{type="Ready", status!="True"})
          for: 10m
          labels: {severity: critical}
          annotations:
            summary: "Redis or the mall is not ready. Run: kubectl cacheguard status {{ $labels.guard }} -n {{ $labels.namespace }}"
        - alert: CacheGuardScanOverdue
          expr: >-
            max by (namespace, guard) (
              time() - cacheguard_last_scan_timestamp_seconds
                > 2 * (cacheguard_scan_interval_seconds + cacheguard_last_scan_duration_seconds)
              or cacheguard_condition{type="Scanned", status="False"}
            ) unless on (namespace, guard) cacheguard_suspended == 1
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: "Scans are late or do not finish. Run: kubectl cacheguard status {{ $labels.guard }} -n {{ $labels.namespace }}"
        - alert: CacheGuardNotCompliant
          expr: max by (namespace, guard) (cacheguard_condition{type="Compliant", status!="True"})
          for: 1h
          labels: {severity: warning}
          annotations:
            summary: "Findings remain, or a check cannot run. Run: kubectl cacheguard status {{ $labels.guard }} -n {{ $labels.namespace }}"
        - alert: CacheGuardChangesHeldBack
          expr: max by (namespace, guard, reason) (cacheguard_condition{type="Compliant", reason=~"UnlinkBlocked|RepairBlocked|HotKeysUnknown|BudgetExhausted|ChangeFailed|PrefixConflict|ReadOnlyReplica"})
          for: 5m
          labels: {severity: warning}
          annotations:
            summary: "The policy is not enforced ({{ $labels.reason }}). Run: kubectl cacheguard status {{ $labels.guard }} -n {{ $labels.namespace }}"
        - alert: CacheGuardUnlinkedKeys
          expr: sum by (namespace, guard, prefix) (increase(cacheguard_unlinked_keys_total[15m])) > 0
          labels: {severity: info}
          annotations:
            summary: "Big keys under {{ $labels.prefix }} were unlinked. Run: kubectl cacheguard status {{ $labels.guard }} -n {{ $labels.namespace }}"
        - alert: CacheGuardMallErrors
          expr: >-
            sum by (namespace, job) (rate(cacheguard_mall_request_duration_seconds_count{code=~"5.."}[5m]))
              / sum by (namespace, job) (rate(cacheguard_mall_request_duration_seconds_count[5m])) > 0.05
          for: 5m
          labels: {severity: critical}
          annotations:
            summary: "Over 5% of requests to {{ $labels.job }} fail. Check its database and Redis."
