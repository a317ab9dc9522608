{{- /* A template, because Helm never upgrades what is in a chart's crds/ folder. */}}
{{- if .Values.api.install }}
{{- range $path, $_ := .Files.Glob "files/*.ontick.dev.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
---
apiVersion: {{ $crd.apiVersion }}
kind: {{ $crd.kind }}
metadata:
  name: {{ $crd.metadata.name }}
  {{- include "ontick.apiMetadata" $ | nindent 2 }}
spec:
  {{- toYaml $crd.spec | nindent 2 }}
{{- end }}
{{- end }}
