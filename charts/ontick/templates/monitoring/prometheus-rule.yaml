{{- if and .Values.operator.install .Values.prometheusRule.enabled }}
{{- $job := include "ontick.job" . | printf "job=%q" }}
{{- $warning := merge (dict) .Values.prometheusRule.alertLabels (dict "severity" "warning") | toJson }}
{{- /* An AlertmanagerConfig routes only alerts with its namespace, so each alert has one. */}}
{{- $own := dict "namespace" .Release.Namespace "job" (include "ontick.job" .) }}
{{- $fleetWarning := merge (dict) .Values.prometheusRule.alertLabels (dict "severity" "warning") $own | toJson }}
{{- $critical := merge (dict) .Values.prometheusRule.alertLabels (dict "severity" "critical") $own | toJson }}
{{- $task := "{{ $labels.namespace }}/{{ $labels.task }}" }}
{{- $describe := "kubectl --namespace {{ $labels.namespace }} describe scheduledtask {{ $labels.task }}" }}
{{- $missed := printf "ontick_task_slots_missed_total{%s}" $job }}
{{- $tasksThatMissed := printf "max by (job, namespace, task) (%s) - min by (job, namespace, task) (min_over_time(%s[15m])) > 0" $missed $missed }}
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
          labels: {{ $critical }}
          annotations:
            summary: No ontick replica leads, so no run starts.
            description: See kubectl --namespace {{ .Release.Namespace }} logs deployment/{{ include "ontick.fullname" . }}
              {{- include "ontick.runbook" (list . "no-task-runs") }}
        # The statuses count every missed slot. The process's own counter loses those whose write got
        # no reply, but shows a task that misses a slot before its first scrape.
        - alert: OntickSlotsMissed
          expr: |-
            (
              max by (job) (ontick_tasks_slots_missed{ {{- $job -}} })
                - min by (job) (min_over_time(ontick_tasks_slots_missed{ {{- $job -}} }[15m])) > 0
              or sum by (job) (increase(ontick_slots_missed_total{ {{- $job -}} }[15m])) > 0
            )
            {{- if .Values.operator.taskMetrics }}
            unless on (job) {{ $tasksThatMissed }}
            {{- end }}
          labels: {{ $fleetWarning }}
          annotations:
            summary: Slots were missed in the last 15m.
            description: See kubectl get events --all-namespaces --field-selector reason=Missed
              {{- include "ontick.runbook" (list . "a-slot-was-missed") }}
        # A crowd that is over in a few minutes does not keep the average up for long enough.
        - alert: OntickJobControllerBehind
          expr: max by (job) (avg_over_time(ontick_tasks_waiting_for_job_controller{ {{- $job -}} }[10m])) >= 1
          for: 15m
          keep_firing_for: 2m
          labels: {{ $fleetWarning }}
          annotations:
            summary: The Job controller of Kubernetes keeps holding runs back.
            description: Set operator.launcher to direct, or spread the slots with trigger.jitter
              {{- include "ontick.runbook" (list . "many-runs-start-late") }}
        {{- if .Values.operator.taskMetrics }}
        # The age of the waiting slot would not do: under catchUp Latest each slot supersedes the
        # last. Nor would time(): a frequent task's next slot passes between two scrapes.
        - alert: OntickTaskOverdue
          expr: |-
            max by (job, namespace, task) (
              ontick_task_next_run_timestamp_seconds{ {{- $job -}} }
                < timestamp(ontick_task_next_run_timestamp_seconds{ {{- $job -}} })
            )
          for: {{ .Values.prometheusRule.overdueFor }}
          keep_firing_for: 2m
          labels: {{ $warning }}
          annotations:
            summary: Task {{ $task }} has been waiting to start for {{ .Values.prometheusRule.overdueFor }}.
            description: See {{ $describe }}
              {{- include "ontick.runbook" (list . "a-run-does-not-start") }}
        - alert: OntickDeadLetter
          expr: max by (job, namespace, task) (ontick_task_dead_letters{ {{- $job -}} }) > 0
          keep_firing_for: 2m
          labels: {{ $warning }}
          annotations:
            summary: Task {{ $task }} has a failed run to replay or dismiss.
            description: See {{ $describe }}
              {{- include "ontick.runbook" (list . "a-run-failed") }}
        - alert: OntickTaskStalled
          expr: max by (job, namespace, task) (ontick_task_stalled{ {{- $job -}} }) > 0
          for: 5m
          keep_firing_for: 2m
          labels: {{ $warning }}
          annotations:
            summary: Task {{ $task }} cannot run until its spec is fixed.
            description: See {{ $describe }}
              {{- include "ontick.runbook" (list . "a-task-is-stalled") }}
        - alert: OntickSlotsMissed
          expr: {{ $tasksThatMissed }}
          keep_firing_for: 2m
          labels: {{ $warning }}
          annotations:
            summary: Task {{ $task }} has missed slots in the last 15m.
            description: See {{ $describe }}
              {{- include "ontick.runbook" (list . "a-slot-was-missed") }}
        - alert: OntickTaskFailing
          expr: max by (job, namespace, task) (ontick_task_failing{ {{- $job -}} }) > 0
          keep_firing_for: 2m
          labels: {{ $warning }}
          annotations:
            summary: Task {{ $task }} failed its last run.
            description: See {{ $describe }}
              {{- include "ontick.runbook" (list . "a-run-failed") }}
        - alert: OntickExpectationMissed
          expr: max by (job, namespace, task) (ontick_task_expectation_missed{ {{- $job -}} }) > 0
          keep_firing_for: 2m
          labels: {{ $warning }}
          annotations:
            summary: Task {{ $task }} has not succeeded for too long, or its run takes too long.
            description: See {{ $describe }}
              {{- include "ontick.runbook" (list . "a-run-hangs-or-nothing-has-succeeded") }}
        {{- else }}
        - alert: OntickDeadLetter
          expr: max by (job) (ontick_dead_letters{ {{- $job -}} }) > 0
          keep_firing_for: 2m
          labels: {{ $fleetWarning }}
          annotations:
            summary: There are failed runs to replay or dismiss.
            description: See kubectl get scheduledtasks --all-namespaces
              {{- include "ontick.runbook" (list . "a-run-failed") }}
        - alert: OntickTaskStalled
          expr: max by (job) (ontick_tasks{ {{- $job -}} , phase="Stalled"}) > 0
          for: 5m
          keep_firing_for: 2m
          labels: {{ $fleetWarning }}
          annotations:
            summary: There are tasks that cannot run until their specs are fixed.
            description: See kubectl get scheduledtasks --all-namespaces
              {{- include "ontick.runbook" (list . "a-task-is-stalled") }}
        - alert: OntickTaskFailing
          expr: max by (job) (ontick_tasks_failing{ {{- $job -}} }) > 0
          keep_firing_for: 2m
          labels: {{ $fleetWarning }}
          annotations:
            summary: There are tasks whose last run failed.
            description: See kubectl get scheduledtasks --all-namespaces
              {{- include "ontick.runbook" (list . "a-run-failed") }}
        - alert: OntickExpectationMissed
          expr: max by (job) (ontick_tasks_missing_expectations{ {{- $job -}} }) > 0
          keep_firing_for: 2m
          labels: {{ $fleetWarning }}
          annotations:
            summary: There are tasks that do not meet their spec.expect.
            description: See kubectl get scheduledtasks --all-namespaces
              {{- include "ontick.runbook" (list . "a-run-hangs-or-nothing-has-succeeded") }}
        {{- end }}
{{- end }}
