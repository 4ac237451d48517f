# Kubernetes can start two pods for one tick, and knows nothing of the same job in another cluster.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-report
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  # Well under half a tick, so that a late start doesn't pass for the next one.
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      # A failed run has spent its tick: a retry would skip, and mark the Job as a success.
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: your-image-with-tslock
              command: [tslock, run, nightly-report, --tick, 1d, --at-most, 2h, --lease, 30s, --, /opt/report.sh]
              env:
                - name: TSLOCK_URL
                  value: memcached://cache:11211
