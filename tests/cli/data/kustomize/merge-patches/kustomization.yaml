resources: [../rich]
namespace: merge
namePrefix: m-
nameSuffix: -v2
commonLabels: {app: shop}
images:
  - {name: example.com/export, newName: example.com/mirror/export, newTag: "2"}
patchesStrategicMerge:
  - patches.yaml
patches:
  # For every CronJob.
  - target: {group: batch, version: v1, kind: CronJob}
    patch: |-
      kind: Any
      metadata: {name: any}
      spec:
        # One at a time.
        concurrencyPolicy: Forbid
        failedJobsHistoryLimit: 4
  - target: {kind: Deployment|CronJob, name: web|sync}
    patch: '[{"op": "add", "path": "/metadata/annotations", "value": {"owner": "shop"}}]'
