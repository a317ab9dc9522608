{{/* A role and its binding: in `namespace`, or cluster-wide if that is empty. */}}
{{- define "ontick.console.role" -}}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $name := printf "%s.%s" (include "ontick.qualifiedName" .root) .purpose }}
{{- $metadata := dict "name" $name "labels" (include "ontick.console.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ include "ontick.console.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{- define "ontick.console.readRules" -}}
- apiGroups: [ontick.dev]
  resources: [scheduledtasks]
  verbs: [list, watch]
{{- if .Values.console.actions }}
# For the buttons. With `relay`, an admission policy lets it change only requests.
- apiGroups: [ontick.dev]
  resources: [scheduledtasks]
  verbs: [get, patch, relay]
# Only for a dry run at start, which that policy must refuse.
- apiGroups: [ontick.dev]
  resources: [scheduledtasks]
  resourceNames: [ontick-console-probe]
  verbs: [create]
{{- end }}
# For the changes of followed CronJobs.
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [list, watch]
{{- if int .Values.console.logBytes }}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}
{{- end }}

{{- define "ontick.console.reviewRules" -}}
{{- if eq (include "ontick.console.auth" .) "token" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
{{ end -}}
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# A namespace's creation time keeps an earlier tenant's runs from the present one.
- apiGroups: [""]
  resources: [namespaces]
  {{- with .Values.operator.namespaces }}
  resourceNames: {{ toJson . }}
  {{- end }}
  verbs: [get]
{{- end }}

{{- if and (include "ontick.console.enabled" .) .Values.rbac.create }}
{{- if and .Values.console.actions .Values.api.install (not .Values.api.admissionPolicy) }}
{{- fail "console.actions needs api.admissionPolicy, which limits what the console may change" }}
{{- end }}
{{- range .Values.operator.namespaces | default (list "") }}
{{- include "ontick.console.role" (dict "root" $ "namespace" . "purpose" "console" "rules" (include "ontick.console.readRules" $)) }}
{{- end }}
{{- include "ontick.console.role" (dict "root" . "namespace" "" "purpose" "console-reviews" "rules" (include "ontick.console.reviewRules" .)) }}
{{- end }}
