resources:
- ../rich
namespace: json
namePrefix: j-
patches:
- target: {name: export, labelSelector: tier=batch}
  patch: |
    - op: replace
      path: /spec/schedule
      value: CRON_TZ=Asia/Tokyo 0 9 * * *
    # A smaller export.
    - op: add
      path: /spec/jobTemplate/spec/template/spec/containers/0/args
      value: [--small]
patchesJson6902:
- target: {group: batch, version: v1, kind: CronJob, name: sync}
  path: sync.json
