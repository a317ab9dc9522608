{{/* The name of the release's objects in its own namespace. */}}
{{- define "ontick.fullname" -}}
{{- $derived := contains "ontick" .Release.Name | ternary .Release.Name (printf "%s-ontick" .Release.Name) -}}
{{- /* A Service's name starts with a letter and has no dot. A release's need not. */ -}}
{{- $derived = regexReplaceAll "^([0-9])" ($derived | replace "." "-") "ontick-${1}" -}}
{{- .Values.fullnameOverride | default $derived | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{/* The name of its objects elsewhere, where a release of the same name may have some too. */}}
{{- define "ontick.qualifiedName" -}}
{{ include "ontick.fullname" . }}.{{ .Release.Namespace }}
{{- end }}

{{- define "ontick.selectorLabels" -}}
app.kubernetes.io/name: ontick
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "ontick.labels" -}}
{{ include "ontick.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The annotations that keep Helm, Argo CD and Flux from deleting an object. */}}
{{- define "ontick.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
kustomize.toolkit.fluxcd.io/prune: disabled
{{- end }}

{{/*
The metadata of what a cluster has only once. Deleting the CRD would delete every task, and
deleting the policy would leave the tasks of other releases unguarded.
*/}}
{{- define "ontick.apiMetadata" -}}
annotations:
  {{- include "ontick.keep" . | nindent 2 }}
labels:
  {{- mergeOverwrite (include "ontick.labels" . | fromYaml) (dict "app.kubernetes.io/component" "api") | toYaml | nindent 2 }}
{{- end }}

{{- define "ontick.image" -}}
{{- $repository := required "set image.repository: no image is published, so build and push one as docs/getting-started/install.md describes" .Values.image.repository -}}
{{- if .Values.image.digest -}}
{{ $repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{- define "ontick.serviceAccountName" -}}
{{ .Values.serviceAccount.name | default (include "ontick.fullname" .) }}
{{- end }}

{{- define "ontick.leaseName" -}}
{{ .Values.operator.leaderElect.name | default (include "ontick.fullname" .) }}
{{- end }}

{{- define "ontick.leaseNamespace" -}}
{{ .Values.operator.leaderElect.namespace | default .Release.Namespace }}
{{- end }}

{{- define "ontick.port" -}}
{{ .Values.operator.listen | splitList ":" | last }}
{{- end }}

{{/* The job label of the release's series, which keeps the alerts of shards apart. */}}
{{- define "ontick.job" -}}
{{ .Values.prometheusRule.job | default (printf "%s/%s" .Release.Namespace (include "ontick.fullname" .)) }}
{{- end }}
