apiVersion: batch/v1
kind: CronJob
metadata: {name: export}
spec:
  schedule: "0 3 * * *"  # After the backup.
  suspend: true
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 600
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - name: export
              env:
                - {name: KEY, $patch: delete}
                - {name: MODE, value: quick}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: sync}
spec:
  schedule: "@every 90m"
  suspend: false
  startingDeadlineSeconds: null
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {template: {spec: {containers: [{name: web, args: [--quiet]}]}}}
