{{- if and .Values.operator.install .Values.rbac.create }}
{{- $direct := eq (.Values.operator.launcher | default "") "direct" }}
{{- $mark := "ontick.dev/finishes-direct-jobs" }}
{{- /* A Role in each listed namespace, or else one ClusterRole. */}}
{{- range $namespace := .Values.operator.namespaces | default (list "") }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
{{- /*
Direct Jobs must still finish after a switch back, so an installed role keeps that right.
A role from 0.2.0 has no mark. Its right to create pods shows that it launched directly.
*/}}
{{- $finishes := $.Values.rbac.finishDirectJobs }}
{{- if not (kindIs "bool" $finishes) }}
{{- $installed := lookup "rbac.authorization.k8s.io/v1" $kind $namespace (include "ontick.qualifiedName" $) }}
{{- $createsPods := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "create") }}
{{- $finishes = or (dig "metadata" "annotations" $mark "" $installed) (has $createsPods ($installed.rules | default list)) }}
{{- end }}
{{- $finishes = or $direct $finishes }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ include "ontick.qualifiedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "ontick.labels" $ | nindent 4 }}
  {{- if $finishes }}
  annotations:
    {{ $mark }}: "true"
  {{- end }}
rules:
  # Deleting is for ttlAfterFinished.
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks]
    verbs: [list, watch, delete]
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks/status]
    verbs: [patch]
  # For blockOwnerDeletion on a Job's owner reference. No finalizer is ever written.
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  {{- if $finishes }}
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  {{- end }}
  {{- if $direct }}
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  # For blockOwnerDeletion on a pod's owner reference.
  - apiGroups: [batch]
    resources: [jobs/finalizers]
    verbs: [update]
  {{- end }}
  # For cronJobRef, and to notice a CronJob that has a task's name. No spec is ever written.
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [cronjobs/status]
    verbs: [patch]
  # Patching lifts a scheduling gate, or stops a pod and keeps its logs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, patch, delete]
  # Listing finds out why a Job has no pod.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ include "ontick.qualifiedName" $ }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "ontick.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "ontick.qualifiedName" $ }}
subjects:
  - kind: ServiceAccount
    name: {{ include "ontick.serviceAccountName" $ | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
