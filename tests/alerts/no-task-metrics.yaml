# Time starts at 0, and each series has one sample a minute.
rule_files: [rules.yaml]
evaluation_interval: 30s
tests:
  - name: a slot is missed at 5m
    interval: 1m
    input_series:
      - {series: 'ontick_slots_missed_total{job="cron", reason="Superseded"}', values: 3x4 4x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: OntickSlotsMissed, exp_alerts: []}
      - eval_time: 5m
        alertname: OntickSlotsMissed
        exp_alerts:
          - exp_labels: &fleet {severity: warning, team: ops, job: cron, namespace: system}
            exp_annotations:
              summary: Slots were missed in the last 15m.
              description: See kubectl get events --all-namespaces --field-selector reason=Missed (help in docs/troubleshooting.md#a-slot-was-missed)
      - {eval_time: 21m, alertname: OntickSlotsMissed, exp_alerts: []}

  - name: the Job controller is behind for one crowd, and from 30m on for good
    interval: 1m
    input_series:
      - {series: 'ontick_tasks_waiting_for_job_controller{job="cron"}', values: 0 500 100 0x26 40x30}
    alert_rule_test:
      - {eval_time: 17m, alertname: OntickJobControllerBehind, exp_alerts: []}
      - {eval_time: 44m, alertname: OntickJobControllerBehind, exp_alerts: []}
      - eval_time: 46m
        alertname: OntickJobControllerBehind
        exp_alerts:
          - exp_labels: *fleet
            exp_annotations:
              summary: The Job controller of Kubernetes keeps holding runs back.
              description: Set operator.launcher to direct, or spread the slots with trigger.jitter (help in docs/troubleshooting.md#many-runs-start-late)

  - name: some task has a dead letter
    interval: 1m
    input_series:
      - {series: 'ontick_dead_letters{job="cron"}', values: 0 2}
    alert_rule_test:
      - {eval_time: 0m, alertname: OntickDeadLetter, exp_alerts: []}
      - eval_time: 1m
        alertname: OntickDeadLetter
        exp_alerts:
          - exp_labels: *fleet
            exp_annotations:
              summary: There are failed runs to replay or dismiss.
              description: See kubectl get scheduledtasks --all-namespaces (help in docs/troubleshooting.md#a-run-failed)

  - name: some task stalls at 10m
    interval: 1m
    input_series:
      - {series: 'ontick_tasks{job="cron", phase="Scheduled"}', values: 100x20}
      - {series: 'ontick_tasks{job="cron", phase="Stalled"}', values: 0x9 1x10}
    alert_rule_test:
      - {eval_time: 14m, alertname: OntickTaskStalled, exp_alerts: []}
      - eval_time: 15m
        alertname: OntickTaskStalled
        exp_alerts:
          - exp_labels: *fleet
            exp_annotations:
              summary: There are tasks that cannot run until their specs are fixed.
              description: See kubectl get scheduledtasks --all-namespaces (help in docs/troubleshooting.md#a-task-is-stalled)

  - name: the reply to the write that counted a missed slot is lost
    interval: 1m
    input_series:
      - {series: 'ontick_slots_missed_total{job="cron", reason="Superseded"}', values: 0x10}
      - {series: 'ontick_tasks_slots_missed{job="cron"}', values: 3x4 4x5}
    alert_rule_test:
      - {eval_time: 4m, alertname: OntickSlotsMissed, exp_alerts: []}
      - eval_time: 5m
        alertname: OntickSlotsMissed
        exp_alerts:
          - exp_labels: *fleet
            exp_annotations:
              summary: Slots were missed in the last 15m.
              description: See kubectl get events --all-namespaces --field-selector reason=Missed (help in docs/troubleshooting.md#a-slot-was-missed)

  - name: some task fails, and some task misses an expectation
    interval: 1m
    input_series:
      - {series: 'ontick_tasks_failing{job="cron"}', values: 0 1}
      - {series: 'ontick_tasks_missing_expectations{job="cron"}', values: 1 1}
    alert_rule_test:
      - {eval_time: 0m, alertname: OntickTaskFailing, exp_alerts: []}
      - eval_time: 1m
        alertname: OntickTaskFailing
        exp_alerts:
          - exp_labels: *fleet
            exp_annotations:
              summary: There are tasks whose last run failed.
              description: See kubectl get scheduledtasks --all-namespaces (help in docs/troubleshooting.md#a-run-failed)
      - eval_time: 1m
        alertname: OntickExpectationMissed
        exp_alerts:
          - exp_labels: *fleet
            exp_annotations:
              summary: There are tasks that do not meet their spec.expect.
              description: See kubectl get scheduledtasks --all-namespaces (help in docs/troubleshooting.md#a-run-hangs-or-nothing-has-succeeded)
