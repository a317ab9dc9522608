nameReference:
  - kind: Secret
    fieldSpecs:
      - {group: batch, kind: CronJob, path: spec/jobTemplate/metadata/annotations/secret}
