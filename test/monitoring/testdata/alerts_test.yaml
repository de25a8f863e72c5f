rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy guard, a suspended one and a mall with few errors raise nothing
    interval: 1m
    input_series:
      - {series: 'up{job="cacheguard"}', values: 1x90}
      - {series: 'cacheguard_condition{namespace="a",guard="g",type="Ready",status="True",reason="Ready"}', values: 1x90}
      - {series: 'cacheguard_condition{namespace="a",guard="g",type="Compliant",status="True",reason="Compliant"}', values: 1x90}
      - {series: 'cacheguard_last_scan_timestamp_seconds{namespace="a",guard="g"}', values: 0+60x90}
      - {series: 'cacheguard_last_scan_duration_seconds{namespace="a",guard="g"}', values: 10x90}
      - {series: 'cacheguard_scan_interval_seconds{namespace="a",guard="g"}', values: 300x90}
      - {series: 'cacheguard_unlinked_keys_total{namespace="a",guard="g",prefix="p:"}', values: 4x90}
      - {series: 'cacheguard_last_scan_timestamp_seconds{namespace="a",guard="paused"}', values: 0x90}
      - {series: 'cacheguard_last_scan_duration_seconds{namespace="a",guard="paused"}', values: 10x90}
      - {series: 'cacheguard_scan_interval_seconds{namespace="a",guard="paused"}', values: 300x90}
      - {series: 'cacheguard_suspended{namespace="a",guard="paused"}', values: 1x90}
      - {series: 'cacheguard_mall_request_duration_seconds_count{namespace="a",job="m",code="200"}', values: 0+99x90}
      - {series: 'cacheguard_mall_request_duration_seconds_count{namespace="a",job="m",code="503"}', values: 0+1x90}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 80m, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="cacheguard"}', values: 0x90}
      - {series: 'cacheguard_condition{namespace="a",guard="down",type="Ready",status="False",reason="Unreachable"}', values: 1x90}
      - {series: 'cacheguard_condition{namespace="a",guard="down",type="Scanned",status="False",reason="Unreachable"}', values: 1x90}
      - {series: 'cacheguard_condition{namespace="a",guard="typo",type="Compliant",status="False",reason="UnlinkBlocked"}', values: 1x90}
      - {series: 'cacheguard_last_scan_timestamp_seconds{namespace="a",guard="late"}', values: 0x90}
      - {series: 'cacheguard_last_scan_duration_seconds{namespace="a",guard="late"}', values: 10x90}
      - {series: 'cacheguard_scan_interval_seconds{namespace="a",guard="late"}', values: 300x90}
      - {series: 'cacheguard_suspended{namespace="a",guard="late"}', values: 0x90}
      - {series: 'cacheguard_unlinked_keys_total{namespace="a",guard="busy",prefix="p:"}', values: 0x75 1x15}
      - {series: 'cacheguard_mall_request_duration_seconds_count{namespace="a",job="m",code="200"}', values: 0+90x90}
      - {series: 'cacheguard_mall_request_duration_seconds_count{namespace="a",job="m",code="503"}', values: 0+10x90}
    promql_expr_test:
      - {expr: 'ALERTS{alertstate="firing"}', eval_time: 4m, exp_samples: []}
      - expr: count by (alertname, guard) (ALERTS{alertstate="firing"})
        eval_time: 80m
        exp_samples:
          - {labels: '{alertname="CacheGuardOperatorDown"}', value: 1}
          - {labels: '{alertname="CacheGuardNotReady",guard="down"}', value: 1}
          - {labels: '{alertname="CacheGuardScanOverdue",guard="down"}', value: 1}
          - {labels: '{alertname="CacheGuardScanOverdue",guard="late"}', value: 1}
          - {labels: '{alertname="CacheGuardNotCompliant",guard="typo"}', value: 1}
          - {labels: '{alertname="CacheGuardChangesHeldBack",guard="typo"}', value: 1}
          - {labels: '{alertname="CacheGuardUnlinkedKeys",guard="busy"}', value: 1}
          - {labels: '{alertname="CacheGuardMallErrors"}', value: 1}
    alert_rule_test:
      - alertname: CacheGuardChangesHeldBack
        eval_time: 10m
        exp_alerts:
          - exp_labels: {namespace: a, guard: typo, reason: UnlinkBlocked, severity: warning}
            exp_annotations:
              summary: "The policy is not enforced (UnlinkBlocked). Run: kubectl cacheguard status typo -n a"
