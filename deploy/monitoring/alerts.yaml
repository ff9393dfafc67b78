# Prometheus rules. They expect one job for each of the host's Deployments, as podmonitor.yaml gives.
groups:
  - name: pintle
    rules:
      - alert: PintleAbsent
        expr: absent(pintle_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Pintle host is being scraped.
          description: Look at the host's Pods, and at the scrape configuration.
          runbook: docs/troubleshooting.md#pintleabsent

      - alert: PintleNoLeader
        expr: max by (namespace, job) (pintle_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica of {{ $labels.job }} leads, so nothing is reconciled.
          description: The host's log says why it cannot hold its Lease.
          runbook: docs/troubleshooting.md#pintlenoleader

      - alert: PintlePluginNotReady
        expr: min by (namespace, job, registration) (pintle_registration_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The registration {{ $labels.registration }} is not ready.
          description: "`pintle status` gives the reason. An earlier version may still be running."
          runbook: docs/troubleshooting.md#pintlepluginnotready

      - alert: PintleParentsFailing
        expr: max by (namespace, job, plugin) (pintle_failing_parents) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} fails on {{ $value }} of its objects.
          description: "The warnings in its PluginStatus name one, with the cause. `pintle explain KIND/NAME` shows more."
          runbook: docs/troubleshooting.md#pintleparentsfailing

      - alert: PintlePluginCrashing
        # A failing parent is retried ever more rarely, so the window is longer than the longest pause.
        expr: sum by (namespace, job, plugin) (increase(pintle_traps_total[30m])) > 2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} crashes or exceeds its limits.
          description: Go back to the last good image, or raise the registration's memoryLimit or timeout.
          runbook: docs/troubleshooting.md#pintleplugincrashing

      - alert: PintlePluginThrottled
        expr: sum by (namespace, job, plugin) (rate(pintle_throttled_seconds_total[5m])) > 0.5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The plugin {{ $labels.plugin }} wants more requests than its budget allows, so its passes are late.
          description: Have it requeue less often, or raise the registration's requestsPerSecond.
          runbook: docs/troubleshooting.md#pintlepluginthrottled

      - alert: PintleQueueSlow
        expr: |
          histogram_quantile(0.9, sum by (namespace, job, plugin, le) (rate(pintle_queue_wait_seconds_bucket[5m]))) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Changes wait more than 30 s for the plugin {{ $labels.plugin }}.
          description: Raise the registration's concurrency, give the host more CPU, or move the plugin to a shard.
          runbook: docs/troubleshooting.md#pintlequeueslow
