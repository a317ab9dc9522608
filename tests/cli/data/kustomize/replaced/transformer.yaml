apiVersion: builtin
kind: PatchTransformer
metadata: {name: zone}
target: {kind: CronJob}
patch: '[{"op": "add", "path": "/spec/timeZone", "value": "Europe/Lisbon"}]'
