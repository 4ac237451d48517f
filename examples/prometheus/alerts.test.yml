# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a job that two machines report as overdue raises one alert, until it runs
    interval: 1m
    input_series:
      - series: tslock_job_state{instance="a",env="prod",name="report",state="overdue"}
        values: 0x4 1x14 0x10
      - series: tslock_job_state{instance="b",env="prod",name="report",state="overdue"}
        values: 0x4 1x14 0x10
      - series: tslock_job_state{instance="a",env="prod",name="backup",state="ok"}
        values: 1x30
    alert_rule_test:
      - { alertname: TslockJobOverdue, eval_time: 8m }
      - alertname: TslockJobOverdue
        eval_time: 12m
        exp_alerts:
          - exp_labels: { env: prod, name: report, severity: critical }
            exp_annotations: { summary: report has not run when it should have }
      - { alertname: TslockJobOverdue, eval_time: 22m }

  - name: a job that has never run is overdue too
    interval: 1m
    input_series:
      - series: tslock_job_state{env="prod",name="report",state="unknown"}
        values: 1x10
    alert_rule_test:
      - alertname: TslockJobOverdue
        eval_time: 10m
        exp_alerts:
          - exp_labels: { env: prod, name: report, severity: critical }
            exp_annotations: { summary: report has not run when it should have }

  - name: a failure raises an alert unless another attempt soon succeeds
    interval: 1m
    input_series:
      - series: tslock_job_state{env="prod",name="report",state="failed"}
        values: 1x10
      - series: tslock_job_state{env="prod",name="retried",state="failed"}
        values: 0x3 1 1 1 0x3
    alert_rule_test:
      - alertname: TslockJobFailed
        eval_time: 6m
        exp_alerts:
          - exp_labels: { env: prod, name: report, severity: critical }
            exp_annotations: { summary: "report has failed, and has not succeeded since" }

  - name: a run raises an alert after an hour, until it ends
    interval: 1m
    input_series:
      - series: tslock_job_running_since_timestamp_seconds{env="prod",name="report"}
        values: 0x80 stale
    alert_rule_test:
      - { alertname: TslockJobRunningTooLong, eval_time: 59m }
      - alertname: TslockJobRunningTooLong
        eval_time: 70m
        exp_alerts:
          - exp_labels: { env: prod, name: report, severity: warning }
            exp_annotations: { summary: report has been running for 1h 10m 0s }
      - { alertname: TslockJobRunningTooLong, eval_time: 82m }

  - name: a store that is wiped, and then one that is down, each raise an alert
    interval: 1m
    input_series:
      - series: tslock_up{env="prod"}
        values: 1x19 0x10
      - series: tslock_job_state{env="prod",name="report",state="ok"}
        values: 1x9 stale
    alert_rule_test:
      - { alertname: TslockNoJobs, eval_time: 14m }
      - alertname: TslockNoJobs
        eval_time: 16m
        exp_alerts:
          - exp_labels: { env: prod, severity: critical }
            exp_annotations: { summary: "tslock's store has no jobs, so it may have lost its data" }
      - { alertname: TslockNoJobs, eval_time: 26m }
      - alertname: TslockStoreDown
        eval_time: 26m
        exp_alerts:
          - exp_labels: { env: prod, severity: critical }
            exp_annotations: { summary: "tslock can't read its store, so jobs may not be running" }

  - name: metrics that stop changing raise an alert
    interval: 1m
    input_series:
      - series: tslock_check_timestamp_seconds{env="prod"}
        values: 0+60x20 1200x20
      - series: tslock_up{env="prod"}
        values: 1x40
    alert_rule_test:
      - { alertname: TslockCheckStopped, eval_time: 24m }
      - alertname: TslockCheckStopped
        eval_time: 35m
        exp_alerts:
          - exp_labels: { env: prod, severity: critical }
            exp_annotations:
              summary: tslock is not reporting, so jobs are not being watched

  - name: so do metrics that never came
    interval: 1m
    alert_rule_test:
      - alertname: TslockCheckStopped
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: tslock is not reporting, so jobs are not being watched
