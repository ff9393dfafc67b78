# For `promtool test rules`.
rule_files: [../../../deploy/monitoring/alerts.yaml]
tests:
  - name: a healthy pair, with a failover and one passing fault of each sort
    interval: 1m
    input_series:
      - {series: 'pintle_build_info{job="pintle"}', values: 1+0x30}
      - {series: 'pintle_leader{job="pintle",pod="a"}', values: 1+0x18 0+0x11}
      - {series: 'pintle_leader{job="pintle",pod="b"}', values: 0+0x19 1+0x10}
      - {series: 'pintle_registration_ready{job="pintle",registration="db"}', values: 1+0x14 0+0x5}
      - {series: 'pintle_failing_parents{job="pintle",plugin="db"}', values: 0+0x10 1+0x9}
      - {series: 'pintle_traps_total{job="pintle",plugin="db"}', values: 0+0x5 1+0x24}
      - {series: 'pintle_throttled_seconds_total{job="pintle",plugin="db"}', values: 0+60x8 480+0x21}
      - {series: 'pintle_queue_wait_seconds_bucket{job="pintle",plugin="db",le="1.0"}', values: 0+100x30}
      - {series: 'pintle_queue_wait_seconds_bucket{job="pintle",plugin="db",le="+Inf"}', values: 0+101x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[20m])', eval_time: 20m, exp_samples: []}

  - name: a shard with no leader, and a plugin with every lasting fault
    interval: 1m
    input_series:
      - {series: 'pintle_leader{job="pintle"}', values: 1+0x30}
      - {series: 'pintle_leader{job="pintle-east"}', values: 0+0x30}
      - {series: 'pintle_registration_ready{job="pintle",registration="db"}', values: 0+0x30}
      - {series: 'pintle_failing_parents{job="pintle",plugin="db"}', values: 3+0x30}
      - {series: 'pintle_traps_total{job="pintle",plugin="db"}', values: 0+1x30}
      - {series: 'pintle_throttled_seconds_total{job="pintle",plugin="db"}', values: 0+60x30}
      - {series: 'pintle_queue_wait_seconds_bucket{job="pintle",plugin="db",le="30.0"}', values: 0+1x30}
      - {series: 'pintle_queue_wait_seconds_bucket{job="pintle",plugin="db",le="120.0"}', values: 0+10x30}
      - {series: 'pintle_queue_wait_seconds_bucket{job="pintle",plugin="db",le="+Inf"}', values: 0+10x30}
    promql_expr_test:
      - expr: count by (alertname, job) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="PintleAbsent"}', value: 1}
          - {labels: '{alertname="PintleNoLeader",job="pintle-east"}', value: 1}
          - {labels: '{alertname="PintlePluginNotReady",job="pintle"}', value: 1}
          - {labels: '{alertname="PintleParentsFailing",job="pintle"}', value: 1}
          - {labels: '{alertname="PintlePluginCrashing",job="pintle"}', value: 1}
          - {labels: '{alertname="PintlePluginThrottled",job="pintle"}', value: 1}
          - {labels: '{alertname="PintleQueueSlow",job="pintle"}', value: 1}
