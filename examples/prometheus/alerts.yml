# Alerts on what `tslock metrics` serves. List this file under `rule_files`.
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

      # The delay leaves time for another attempt to succeed.
      - alert: TslockJobFailed
        expr: max by (env, name) (tslock_job_state{state="failed"}) == 1
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.name }} has failed, and has not succeeded since"

      # For a job with a limit of its own, copy this rule and select it by name.
      - alert: TslockJobRunningTooLong
        expr: time() - max by (env, name) (tslock_job_running_since_timestamp_seconds) > 3600
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} has been running for {{ $value | humanizeDuration }}"

      # Without these three, a store that is dead or wiped, or a dead exporter, would silence the rest.
      - alert: TslockStoreDown
        expr: max by (env) (tslock_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "tslock can't read its store, so jobs may not be running"

      - alert: TslockNoJobs
        expr: max by (env) (tslock_up) == 1 unless on (env) tslock_job_state
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "tslock's store has no jobs, so it may have lost its data"

      - alert: TslockCheckStopped
        expr: time() - max by (env) (tslock_check_timestamp_seconds) > 300 or absent(tslock_up)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "tslock is not reporting, so jobs are not being watched"
