# A base with every reference that Kustomize follows, beside a Deployment. Overlays complete it.
resources:
  - objects.yaml
  - sync.json
configMapGenerator:
  - {name: settings, literals: [A=b]}
secretGenerator:
  - {name: keys, literals: [key=dummy]}
vars:
  - name: SYNC
    objref: {apiVersion: batch/v1, kind: CronJob, name: sync}
configurations:
  - fields.yaml
