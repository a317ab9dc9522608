apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - {pairs: {tuned: "yes"}, includeTemplates: true}
patches:
  - patch: |
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: sync}
      spec: {jobTemplate: {spec: {parallelism: 3, backoffLimit: 9}}}
