{{/* Empty unless the console is on. Values that an older release stored have no `console`. */}}
{{- define "ontick.console.enabled" -}}
{{- if (.Values.console).enabled }}true{{ end -}}
{{- end }}

{{- define "ontick.console.name" -}}
{{ include "ontick.fullname" . | trunc 55 | trimSuffix "-" }}-console
{{- end }}

{{- define "ontick.console.selectorLabels" -}}
{{ mergeOverwrite (include "ontick.selectorLabels" . | fromYaml) (dict "app.kubernetes.io/component" "console") | toYaml }}
{{- end }}

{{- define "ontick.console.labels" -}}
{{ mergeOverwrite (include "ontick.labels" . | fromYaml) (dict "app.kubernetes.io/component" "console") | toYaml }}
{{- end }}

{{- define "ontick.console.metadata" -}}
name: {{ include "ontick.console.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "ontick.console.labels" . | nindent 2 }}
{{- end }}

{{- define "ontick.console.serviceAccountName" -}}
{{ .Values.console.serviceAccount.name | default (include "ontick.console.name" .) }}
{{- end }}

{{- define "ontick.console.port" -}}
{{ .Values.console.listen | splitList ":" | last }}
{{- end }}

{{- define "ontick.console.sso" -}}
{{- if (.Values.console.sso).enabled }}true{{ end -}}
{{- end }}

{{- define "ontick.console.auth" -}}
{{ include "ontick.console.sso" . | empty | ternary .Values.console.auth "proxy" }}
{{- end }}

{{/* The variables that lead to PostgreSQL, as a YAML list. */}}
{{- define "ontick.console.databaseEnv" -}}
{{- $database := .Values.console.database -}}
- name: ONTICK_CONSOLE_DATABASE
  valueFrom:
    secretKeyRef:
      name: {{ $database.existingSecret | quote }}
      key: {{ $database.key | quote }}
{{- if ($database.ca).existingSecret }}
- name: PGSSLMODE
  value: verify-full
- name: PGSSLROOTCERT
  value: /etc/ontick/database-ca/{{ $database.ca.key }}
{{- end }}
{{- end }}

{{/* The console's flags, as a YAML list. It covers the same tasks as the release's operator. */}}
{{- define "ontick.console.flags" -}}
{{- $console := .Values.console -}}
- --listen={{ $console.listen }}
{{- range .Values.operator.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- with .Values.operator.selector }}
- {{ printf "--selector=%s" . | quote }}
{{- end }}
{{- if not $console.database.existingSecret }}
- --database=sqlite:////data/console.db
{{- end }}
{{- if $console.database.maxBytes }}
- --max-database-bytes={{ $console.database.maxBytes }}
{{- else if not (or $console.database.existingSecret $console.persistence.existingClaim) }}
- --max-database-bytes={{ $console.persistence.size }}
{{- end }}
- --retention={{ $console.retention }}
- --log-bytes={{ int $console.logBytes }}
{{- if $console.notify.existingSecret }}
- --notify=/etc/ontick/notify/{{ $console.notify.key }}
{{- end }}
{{- with $console.externalUrl }}
- {{ printf "--external-url=%s" . | quote }}
{{- end }}
{{- if $console.actions }}
- --actions
{{- end }}
{{- $auth := include "ontick.console.auth" . }}
- --auth={{ $auth }}
{{- with $console.tokenAudience }}
{{- if ne $auth "token" }}{{ fail "console.tokenAudience goes with console.auth=token" }}{{ end }}
- {{ printf "--token-audience=%s" . | quote }}
{{- end }}
{{- if eq $auth "proxy" }}
- --proxy-secret-file=/etc/ontick/proxy/{{ $console.proxy.key }}
{{- range $name := list "userHeader" "groupsHeader" "userPrefix" "groupsPrefix" }}
{{- with get $console.proxy $name }}
- {{ printf "--proxy-%s=%s" (kebabcase $name) . | quote }}
{{- end }}
{{- end }}
{{- end }}
- --log-format={{ .Values.operator.logFormat }}
- --log-level={{ .Values.operator.logLevel }}
{{- end }}
