---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    spec:
      containers:
        - {name: web, image: example.com/web, command: [serve]}
--- # The nightly export.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: export
  labels: {tier: batch}
spec:
  schedule: SET_BY_EACH_OVERLAY
  jobTemplate:
    metadata:
      annotations: {secret: keys}
    spec:
      template:
        spec:
          restartPolicy: Never
          serviceAccountName: export
          priorityClassName: low
          imagePullSecrets: [{name: keys}]
          initContainers:
            - name: wait
              image: example.com/export
              args: [$(SYNC)]
              envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}]
              env:
                - {name: A, valueFrom: {configMapKeyRef: {name: settings, key: A}}}
                - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: key}}}
          containers:
            - name: export
              image: example.com/export
              command: [export, $(SYNC)]
              envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}]
              env:
                - {name: A, valueFrom: {configMapKeyRef: {name: settings, key: A}}}
                - {name: KEY, valueFrom: {secretKeyRef: {name: keys, key: key}}}
                - {name: AFTER, value: $(SYNC)}
              volumeMounts: [{name: data, mountPath: /$(SYNC)}]
          volumes:
            - {name: data, persistentVolumeClaim: {claimName: data}}
            - {name: settings, configMap: {name: settings}}
            - {name: keys, secret: {secretName: keys}}
            - name: both
              projected: {sources: [{configMap: {name: settings}}, {secret: {name: keys}}]}
---
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: export}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: low}, value: 1}
