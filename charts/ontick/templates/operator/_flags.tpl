{{/* The operator's flags, as a YAML list. */}}
{{- define "ontick.flags" -}}
{{- $operator := .Values.operator -}}
- --listen={{ $operator.listen }}
{{- range $operator.namespaces }}
- --namespace={{ . }}
{{- end }}
{{- with $operator.selector }}
- {{ printf "--selector=%s" . | quote }}
{{- end }}
- --leader-elect-namespace={{ include "ontick.leaseNamespace" . }}
- --leader-elect-name={{ include "ontick.leaseName" . }}
- --leader-elect-duration={{ $operator.leaderElect.duration }}
{{- range $name, $limit := $operator.pools }}
- --pool={{ $name }}={{ int $limit }}
{{- end }}
{{- with $operator.maxRunning }}
- --max-running={{ int . }}
{{- end }}
{{- with $operator.prepareAhead }}
- --prepare-ahead={{ . }}
{{- end }}
{{- with $operator.launcher }}
- --launcher={{ . }}
{{- end }}
{{- with $operator.launchWindow }}
- --launch-window={{ int . }}
{{- end }}
- --watch-timeout={{ $operator.watchTimeout }}
{{- range $operator.metricLabels }}
- --metric-label={{ . }}
{{- end }}
- --log-format={{ $operator.logFormat }}
- --log-level={{ $operator.logLevel }}
- {{ $operator.taskMetrics | ternary "--task-metrics" "--no-task-metrics" }}
{{- end }}
