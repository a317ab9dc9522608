resources: [../base]
namespace: renamed
patches:
  - target: {kind: CronJob, name: report}
    patch: |
      - {op: replace, path: /metadata/name, value: weekly}
      - {op: replace, path: /spec/schedule, value: "@weekly"}
