# Kubernetes can start two pods for one due time, and knows nothing of the same job in another cluster.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly-report
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  jobTemplate:
    spec:
      # Each new pod is another attempt. Once they are used up, a pod exits 75 and the Job fails.
      backoffLimit: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: report
              image: your-image-with-tslock
              command: [tslock, run, nightly-report, --schedule, "0 3 * * *", --timezone, UTC, --attempts, "3", --, /opt/report.sh]
              env:
                - name: TSLOCK_URL
                  valueFrom:
                    secretKeyRef: { name: tslock, key: url }
