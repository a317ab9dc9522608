{{- if (.Values.networkPolicy).enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $parts := list }}
{{- if .Values.operator.install }}
{{- $parts = append $parts (dict "name" (include "ontick.fullname" .) "labels" "ontick.labels" "selector" "ontick.selectorLabels" "port" "http" "from" $policy.operatorFrom) }}
{{- end }}
{{- if include "ontick.console.enabled" . }}
{{- $port := include "ontick.console.sso" . | empty | ternary "http" "sso" }}
{{- $parts = append $parts (dict "name" (include "ontick.console.name" .) "labels" "ontick.console.labels" "selector" "ontick.console.selectorLabels" "port" $port "from" $policy.consoleFrom) }}
{{- end }}
{{- range $parts }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include .labels $ | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include .selector $ | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: {{ .port }}, protocol: TCP}]
      {{- with .from }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- with $policy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
