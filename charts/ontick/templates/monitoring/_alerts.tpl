{{- /*
The labels and annotations of an alert that names no task. Takes a list of the root, the severity,
the summary, what to do, and the anchor of a section of the troubleshooting page.
*/}}
{{- define "ontick.fleetAlert" -}}
{{- $root := first . }}
{{- $values := $root.Values.prometheusRule }}
{{- /* An AlertmanagerConfig routes only alerts with its namespace, so each alert has one. */}}
{{- $own := dict "severity" (index . 1) "namespace" $root.Release.Namespace "job" (include "ontick.job" $root) -}}
labels: {{ merge (dict) $values.alertLabels $own | toJson }}
annotations:
  summary: {{ index . 2 | quote }}
  description: {{ printf "%s (help in docs/troubleshooting.md#%s)" (index . 3) (last .) | quote }}
  {{- with $values.runbookUrl }}
  runbook_url: {{ printf "%s#%s" . (last $) | quote }}
  {{- end }}
{{- end }}

{{- /*
The query, labels and annotations of an alert about one task. Takes a list of the root, a query
that selects the tasks, the end of the summary, and the anchor of a section as above.

The owner and the runbook are free text, so they become annotations. As labels they would be in the
title of a chat message, and an edit of one would make a new alert.
*/}}
{{- define "ontick.taskAlert" -}}
{{- $root := first . }}
{{- $values := $root.Values.prometheusRule }}
{{- $copied := list "owner" "runbook" "runbook_url" }}
{{- $labels := dict "severity" "warning" }}
{{- range $copied }}{{ $_ := set $labels . "" }}{{ end }}
{{- range $root.Values.operator.metricLabels }}
{{- $copied = append $copied (print "label_" (regexReplaceAll "[^A-Za-z0-9]" . "_")) }}
{{- end -}}
{{- /* topk: in a change of leader, two replicas may report one task. or: its info may be dropped. */ -}}
expr: |-
  (
    {{- index . 1 | nindent 4 }}
  ) * on (job, namespace, task) group_left ({{ uniq $copied | join ", " }})
    topk by (job, namespace, task) (1, ontick_task_info{job={{ include "ontick.job" $root | quote }}})
  or on (job, namespace, task, type) (
    {{- index . 1 | nindent 4 }}
  )
labels: {{ mergeOverwrite $labels $values.alertLabels | toJson }}
annotations:
  summary: {{ print "Task {{ $labels.namespace }}/{{ $labels.task }} " (index . 2) | quote }}
  description: {{ printf "See kubectl --namespace {{ $labels.namespace }} describe scheduledtask {{ $labels.task }} (help in docs/troubleshooting.md#%s)" (last .) | quote }}
  owner: "{{ `{{ $labels.owner }}` }}"
  runbook: "{{ `{{ $labels.runbook }}` }}"
  {{- $help := "" }}
  {{- with $values.runbookUrl }}{{ $help = printf "%s#%s" . (last $) }}{{ end }}
  runbook_url: {{ printf "{{ or $labels.runbook_url %q }}" $help | quote }}
{{- end }}

{{- /* The seconds in a duration such as 1h30m. */}}
{{- define "ontick.seconds" -}}
{{- $units := dict "d" 86400 "h" 3600 "m" 60 "s" 1 }}
{{- $total := 0 }}
{{- range regexFindAll "[0-9]+." . -1 }}
{{- $total = add $total (mul (trimAll "dhms" . | atoi) (get $units (trunc -1 .))) }}
{{- end }}
{{- $total }}
{{- end }}
