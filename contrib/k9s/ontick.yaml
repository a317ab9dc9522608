# Keys for ScheduledTasks in k9s. docs/guides/on-call.md says how to install them.
plugins:
  ontick-describe:
    shortCut: i
    description: Explain
    scopes: [scheduledtasks]
    command: sh
    args: [-c, &script 'ontick "$@"; echo "Press Enter"; read -r _', sh, describe, $NAME, -n, $NAMESPACE, --context, $CONTEXT]
  ontick-logs:
    shortCut: l
    description: Logs
    scopes: [scheduledtasks]
    command: sh
    args: [-c, *script, sh, logs, $NAME, -n, $NAMESPACE, --context, $CONTEXT]
  ontick-run:
    shortCut: t
    description: Run now
    scopes: [scheduledtasks]
    confirm: true
    dangerous: true
    command: sh
    args: [-c, *script, sh, run, $NAME, -n, $NAMESPACE, --context, $CONTEXT]
  ontick-pause:
    shortCut: p
    description: Pause for 1h
    scopes: [scheduledtasks]
    confirm: true
    dangerous: true
    command: sh
    args: [-c, *script, sh, suspend, --for, 1h, $NAME, -n, $NAMESPACE, --context, $CONTEXT]
  ontick-resume:
    shortCut: r
    description: Resume
    scopes: [scheduledtasks]
    confirm: true
    dangerous: true
    command: sh
    args: [-c, *script, sh, resume, $NAME, -n, $NAMESPACE, --context, $CONTEXT]
