{{- if and .Values.operator.install .Values.prometheusRule.enabled }}
{{- $job := include "ontick.job" . | printf "job=%q" }}
{{- /* The problem Late itself begins after 15 minutes. */}}
{{- $lateFor := sub (include "ontick.seconds" .Values.prometheusRule.overdueFor) 900 | max 0 }}
{{- /*
One row for each alert about problems. `causes` are the problems that usually lead to this one.
While a task has one of those, it fires only their alert. An expectation always fires its own.
*/}}
{{- $alerts := list
  (dict "name" "OntickTaskStalled" "types" "Stalled" "for" "5m" "help" "a-task-is-stalled"
    "one" "cannot run until its spec is fixed." "many" "cannot run until their specs are fixed.")
  (dict "name" "OntickTaskFailing" "types" "Failing" "help" "a-run-failed"
    "one" "is failing." "many" "are failing.")
  (dict "name" "OntickTaskCannotStart" "types" "CannotStart" "causes" "Stalled|Failing" "help" "a-run-does-not-start"
    "one" "has a run that cannot start." "many" "have a run that cannot start.")
  (dict "name" "OntickSlotsMissed" "types" "MissingSlots" "causes" "Stalled|Failing|CannotStart" "help" "a-slot-was-missed"
    "one" "has missed a slot." "many" "have missed a slot.")
  (dict "name" "OntickTaskBypassed" "types" "Bypassed" "help" "a-cronjob-ran-in-spite-of-a-rule"
    "one" "had a slot run by its CronJob, against a rule." "many" "had a slot run by their CronJob, against a rule.")
  (dict "name" "OntickTaskOverdue" "types" "Late" "causes" "Stalled|Failing|CannotStart|MissingSlots"
    "for" (printf "%ds" $lateFor) "help" "a-run-does-not-start"
    "one" "has waited too long to start." "many" "have waited too long to start.")
  (dict "name" "OntickExpectationMissed" "types" "NoRecentSuccess|RunTooLong" "help" "a-run-hangs-or-nothing-has-succeeded"
    "one" "does not meet its spec.expect: {{ $labels.type }}." "many" "do not meet their spec.expect: {{ $labels.type }}.")
}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "ontick.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "ontick.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  groups:
    - name: ontick
      # Only the leader exports the state of tasks. keep_firing_for bridges a change of leader.
      rules:
        - alert: OntickNoLeader
          expr: absent(ontick_leader{ {{- $job -}} } == 1)
          for: 2m
          {{- $logs := printf "See kubectl --namespace %s logs deployment/%s" .Release.Namespace (include "ontick.fullname" .) }}
          {{- include "ontick.fleetAlert" (list . "critical" "No ontick replica leads, so no run starts." $logs "no-task-runs") | nindent 10 }}
        # A crowd that is over in a few minutes does not keep the average up for long enough.
        - alert: OntickJobControllerBehind
          expr: max by (job) (avg_over_time(ontick_tasks_waiting_for_job_controller{ {{- $job -}} }[10m])) >= 1
          for: 15m
          keep_firing_for: 2m
          {{- $cure := "Set operator.launcher to direct, or spread the slots with trigger.jitter" }}
          {{- include "ontick.fleetAlert" (list . "warning" "The Job controller of Kubernetes keeps holding runs back." $cure "many-runs-start-late") | nindent 10 }}
        {{- range $alerts }}
        - alert: {{ .name }}
          for: {{ .for | default "0s" }}
          keep_firing_for: 2m
          {{- /*
          MissingSlots ends when a later slot starts. After an outage that is at once, and no scrape
          sees the problem. The slot is lost all the same, so the count of missed slots fires too.
          */}}
          {{- $counted := eq .types "MissingSlots" }}
          {{- if $.Values.operator.taskMetrics }}
          {{- $by := "by (job, namespace, task)" }}
          {{- $tasks := printf "max by (job, namespace, task, type) (ontick_task_problem{%s, type=~%q})" $job .types }}
          {{- if $counted }}
          {{- $missed := printf "ontick_task_slots_missed_total{%s}" $job }}
          {{- $rose := printf "max %s (%s) > min %s (min_over_time(%s[15m]))" $by $missed $by $missed }}
          {{- $seen := printf "max_over_time(ontick_task_problem{%s, type=%q}[15m])" $job .types }}
          {{- $tasks = printf "(\n  %s\n  or label_replace(%s, \"type\", %q, \"\", \"\")\n    unless on (job, namespace, task) %s\n)" $tasks $rose .types $seen }}
          {{- end }}
          {{- with .causes }}
          {{- $tasks = printf "%s\nunless on (job, namespace, task) ontick_task_problem{%s, type=~%q}" $tasks $job . }}
          {{- end }}
          {{- include "ontick.taskAlert" (list $ $tasks .one .help) | nindent 10 }}
          {{- else }}
          expr: |-
            {{- if $counted }}
            max by (job) (ontick_tasks_with_problem{ {{- $job }}, type="MissingSlots"}) > 0
            or max by (job) (ontick_tasks_slots_missed{ {{- $job -}} })
              > min by (job) (min_over_time(ontick_tasks_slots_missed{ {{- $job -}} }[15m]))
            or sum by (job) (increase(ontick_slots_missed_total{ {{- $job -}} }[15m])) > 0
            {{- else }}
            max by (job, type) (ontick_tasks_with_problem{ {{- $job }}, type=~{{ quote .types }}}) > 0
            {{- end }}
          {{- include "ontick.fleetAlert" (list $ "warning" (print "There are tasks that " .many) "See ontick list --problems --all-namespaces" .help) | nindent 10 }}
          {{- end }}
        {{- end }}
        # It waits until OntickTaskFailing has resolved.
        - alert: OntickDeadLetter
          for: 2m
          keep_firing_for: 2m
          {{- if .Values.operator.taskMetrics }}
          {{- $tasks := printf "max by (job, namespace, task) (ontick_task_awaits_replay{%s})" $job }}
          {{- include "ontick.taskAlert" (list . $tasks "has a failed run to replay or dismiss." "a-run-failed") | nindent 10 }}
          {{- else }}
          expr: max by (job) (ontick_tasks_awaiting_replay{ {{- $job -}} }) > 0
          {{- include "ontick.fleetAlert" (list . "warning" "There are failed runs to replay or dismiss." "See ontick dead-letters --all-namespaces" "a-run-failed") | nindent 10 }}
          {{- end }}
{{- end }}
