# Alerts on what `tslock check --prometheus` writes. List this file under `rule_files`.
# `max by` gives one alert for a job, however many machines report on it.
groups:
  - name: tslock
    rules:
      # "unknown" is a job that `check` was asked about by name, and that has no readable history.
      - alert: TslockJobOverdue
        expr: max by (env, name) (tslock_job_state{state=~"overdue|unknown"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} has not run when it should have"

      # The delay leaves time for another attempt to start.
      - alert: TslockJobFailed
        expr: max by (env, name) (tslock_job_state{state="failed"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The latest run of {{ $labels.name }} failed"

      # For a job with a limit of its own, copy this rule and select it by name.
      - alert: TslockJobRunningTooLong
        expr: time() - max by (env, name) (tslock_job_running_since_timestamp_seconds) > 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} has been running for {{ $value | humanizeDuration }}"

      # Without this, a dead store or a dead cron would silence the rules above.
      - alert: TslockCheckStopped
        expr: >-
          time() - max by (env) (tslock_check_timestamp_seconds) > 300
          or absent(tslock_check_timestamp_seconds)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "tslock check is not reporting, so jobs are not being watched"
