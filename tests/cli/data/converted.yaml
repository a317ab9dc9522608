# Billing's scheduled work.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  region:   "no"    # Norway
---
apiVersion: ontick.dev/v1
kind: ScheduledTask
metadata:
  name: invoices
  labels:
    team: billing
spec:
  # After the ledger closes.
  trigger:
    cron: "30 2 * * *" # local time
    timeZone: Europe/Berlin
  # Two at once would bill twice.
  concurrencyPolicy: Forbid
  maxLateness: 1h # before the office opens
  historyLimit: 3
  failedJobsHistoryLimit: 1
  keepFailedJobs: Last
  retry:
    maxAttempts: 3 # the bank is flaky
    maxDelay: 5m
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: invoices
              image: example.com/invoices:2.1  # pinned
              command:
                - sh
                - -c
                - |
                  # Not a YAML comment.
                  invoice --all
              env:
                - {name: DRY_RUN, value: "no"}
                - name: SINCE
                  value: 2026-01-01
          volumes:
            - name: key
              secret: {secretName: bank, defaultMode: 0400}
---
apiVersion: ontick.dev/v1
kind: ScheduledTask
metadata:
  name: rates
spec:
  trigger:
    every: 1h30m
    initialDelay: 1h30m
  concurrencyPolicy: Allow
  maxConcurrent: 100
  historyLimit: 3
  failedJobsHistoryLimit: 1
  keepFailedJobs: Last
  retry:
    maxAttempts: 7
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: rates
            image: example.com/rates:1.0
