# Time starts at 0, and each series has one sample a minute.
rule_files: [rules.yaml]
evaluation_interval: 30s
tests:
  - name: no leader, although a standby is up and another shard leads
    interval: 1m
    input_series:
      - {series: 'ontick_leader{job="system/ontick", pod="a"}', values: 1x4 stale}
      - {series: 'ontick_leader{job="system/ontick", pod="b"}', values: 0x10}
      - {series: 'ontick_leader{job="other/ontick", pod="c"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 6m, alertname: OntickNoLeader, exp_alerts: []}
      - eval_time: 7m
        alertname: OntickNoLeader
        exp_alerts: &no-leader
          - exp_labels: {severity: critical, job: system/ontick, namespace: system}
            exp_annotations:
              summary: No ontick replica leads, so no run starts.
              description: See kubectl --namespace system logs deployment/ontick (help in docs/troubleshooting.md#no-task-runs)

  - name: no replica at all
    interval: 1m
    alert_rule_test:
      - {eval_time: 2m, alertname: OntickNoLeader, exp_alerts: *no-leader}

  - name: a change of leader raises nothing
    interval: 1m
    input_series:
      - {series: 'ontick_leader{job="system/ontick", pod="a"}', values: 1x4 stale}
      - {series: 'ontick_leader{job="system/ontick", pod="b"}', values: 0x5 1x5}
    alert_rule_test:
      - {eval_time: 5m30s, alertname: OntickNoLeader, exp_alerts: []}
      - {eval_time: 8m, alertname: OntickNoLeader, exp_alerts: []}

  - name: a slot waits from 90s to 20m
    interval: 1m
    input_series:
      - series: &next-run ontick_task_next_run_timestamp_seconds{job="system/ontick", namespace="shop", task="report"}
        values: 90x19 86490x10
    alert_rule_test:
      - {eval_time: 16m, alertname: OntickTaskOverdue, exp_alerts: []}
      - eval_time: 17m
        alertname: OntickTaskOverdue
        exp_alerts: &overdue
          - exp_labels: &report {severity: warning, job: system/ontick, namespace: shop, task: report}
            exp_annotations:
              summary: Task shop/report has been waiting to start for 15m.
              description: See kubectl --namespace shop describe scheduledtask report (help in docs/troubleshooting.md#a-run-does-not-start)
      - {eval_time: 23m, alertname: OntickTaskOverdue, exp_alerts: []}

  - name: a blocked task whose waiting slot is superseded every minute
    interval: 1m
    input_series:
      - {series: *next-run, values: -20+60x20}
    alert_rule_test:
      - {eval_time: 15m, alertname: OntickTaskOverdue, exp_alerts: *overdue}

  - name: a punctual task whose next slot passes between each scrape and its evaluation
    interval: 1m
    input_series:
      - {series: *next-run, values: 1+60x20}
    alert_rule_test:
      - {eval_time: 19m30s, alertname: OntickTaskOverdue, exp_alerts: []}

  - name: a dead letter fires once, through a change of leader, until it is dismissed
    interval: 1m
    input_series:
      - series: ontick_task_dead_letters{job="system/ontick", pod="a", namespace="shop", task="report"}
        values: 0 1 1 stale
      - series: ontick_task_dead_letters{job="system/ontick", pod="b", namespace="shop", task="report"}
        values: _ _ _ _ 1 2 0x5
      - series: ontick_task_dead_letters{job="other/ontick", namespace="bank", task="audit"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 0m, alertname: OntickDeadLetter, exp_alerts: []}
      - eval_time: 1m
        alertname: OntickDeadLetter
        exp_alerts: &dead-letter
          - exp_labels: *report
            exp_annotations:
              summary: Task shop/report has a failed run to replay or dismiss.
              description: See kubectl --namespace shop describe scheduledtask report (help in docs/troubleshooting.md#a-run-failed)
      - {eval_time: 3m30s, alertname: OntickDeadLetter, exp_alerts: *dead-letter}
      - {eval_time: 5m, alertname: OntickDeadLetter, exp_alerts: *dead-letter}
      - {eval_time: 9m, alertname: OntickDeadLetter, exp_alerts: []}

  - name: one task stays stalled, and another is fixed in time
    interval: 1m
    input_series:
      - {series: 'ontick_task_stalled{job="system/ontick", namespace="shop", task="report"}', values: 1x10}
      - {series: 'ontick_task_stalled{job="system/ontick", namespace="shop", task="fixed"}', values: 1x3 0x6}
    alert_rule_test:
      - {eval_time: 4m, alertname: OntickTaskStalled, exp_alerts: []}
      - eval_time: 5m
        alertname: OntickTaskStalled
        exp_alerts:
          - exp_labels: *report
            exp_annotations:
              summary: Task shop/report cannot run until its spec is fixed.
              description: See kubectl --namespace shop describe scheduledtask report (help in docs/troubleshooting.md#a-task-is-stalled)

  - name: a task that misses every slot, and so is never overdue for long
    interval: 1m
    input_series:
      - {series: *next-run, values: 30+60x20}
      - {series: 'ontick_slots_missed_total{job="system/ontick", reason="TooLate"}', values: 0+1x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: OntickTaskOverdue, exp_alerts: []}
      - eval_time: 20m
        alertname: OntickSlotsMissed
        exp_alerts:
          - exp_labels: {severity: warning, job: system/ontick, namespace: system}
            exp_annotations:
              summary: Slots were missed in the last 15m.
              description: See kubectl get events --all-namespaces --field-selector reason=Missed (help in docs/troubleshooting.md#a-slot-was-missed)

  - name: a slot is missed in a change of leader, and only the status counts it
    interval: 1m
    input_series:
      - series: ontick_task_slots_missed_total{job="system/ontick", pod="a", namespace="shop", task="report"}
        values: 7x4 stale
      - series: ontick_task_slots_missed_total{job="system/ontick", pod="b", namespace="shop", task="report"}
        values: _ _ _ _ _ _ 8x20
      - series: ontick_task_slots_missed_total{job="system/ontick", pod="b", namespace="shop", task="old"}
        values: _ _ _ _ _ _ 5x20
      - {series: 'ontick_tasks_slots_missed{job="system/ontick"}', values: 12x5 13x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: OntickSlotsMissed, exp_alerts: []}
      - eval_time: 6m
        alertname: OntickSlotsMissed
        exp_alerts:
          - exp_labels: *report
            exp_annotations:
              summary: Task shop/report has missed slots in the last 15m.
              description: See kubectl --namespace shop describe scheduledtask report (help in docs/troubleshooting.md#a-slot-was-missed)
      - {eval_time: 24m, alertname: OntickSlotsMissed, exp_alerts: []}

  - name: a task fails and misses an expectation, and then recovers
    interval: 1m
    input_series:
      - {series: 'ontick_task_failing{job="system/ontick", namespace="shop", task="report"}', values: 0 1 1 0x5}
      - {series: 'ontick_task_expectation_missed{job="system/ontick", namespace="shop", task="report"}', values: 0 1 1 0x5}
    alert_rule_test:
      - {eval_time: 0m, alertname: OntickTaskFailing, exp_alerts: []}
      - eval_time: 1m
        alertname: OntickTaskFailing
        exp_alerts:
          - exp_labels: *report
            exp_annotations:
              summary: Task shop/report failed its last run.
              description: See kubectl --namespace shop describe scheduledtask report (help in docs/troubleshooting.md#a-run-failed)
      - eval_time: 1m
        alertname: OntickExpectationMissed
        exp_alerts:
          - exp_labels: *report
            exp_annotations:
              summary: Task shop/report has not succeeded for too long, or its run takes too long.
              description: See kubectl --namespace shop describe scheduledtask report (help in docs/troubleshooting.md#a-run-hangs-or-nothing-has-succeeded)
      - {eval_time: 6m, alertname: OntickTaskFailing, exp_alerts: []}
      - {eval_time: 6m, alertname: OntickExpectationMissed, exp_alerts: []}
