# A backup, and a check of it. The check runs once after each backup that succeeds, even if that
# took retries or a replay. Both get the same ONTICK_SCHEDULED_TIME, which names the backup.
apiVersion: ontick.dev/v1
kind: ScheduledTask
metadata:
  name: backup
spec:
  trigger:
    cron: "0 2 * * *"
  image: busybox:1.37
  command: [sh, -c, 'echo "writing backup-$ONTICK_SCHEDULED_TIME"']
---
apiVersion: ontick.dev/v1
kind: ScheduledTask
metadata:
  name: verify-backup
spec:
  trigger:
    afterTask: backup
  catchUp: All # Check every backup, and not only the newest.
  image: busybox:1.37
  command: [sh, -c, 'echo "restoring backup-$ONTICK_SCHEDULED_TIME into a scratch database"']
