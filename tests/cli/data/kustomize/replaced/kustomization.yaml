resources: [../rich]
components: [tuning]
namespace: replaced
namePrefix: r-
configMapGenerator:
  - {name: schedules, literals: [export=0 5 * * *]}
replacements:
  - source: {kind: ConfigMap, name: schedules, fieldPath: data.export}
    targets:
      - select: {kind: CronJob, name: export}
        fieldPaths: [spec.schedule]
transformers:
  - transformer.yaml
