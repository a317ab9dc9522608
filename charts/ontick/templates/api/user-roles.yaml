{{- if and .Values.api.install .Values.api.userRoles }}
# Kubernetes itself folds view into edit, and edit into admin.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ontick-aggregate-to-view
  {{- include "ontick.apiMetadata" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks]
    verbs: [get, list, watch]
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks/status]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ontick-aggregate-to-edit
  {{- include "ontick.apiMetadata" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks]
    verbs: [create, update, patch, delete, deletecollection]
---
# One can grant only what one holds, so a namespace's admin needs these to install an operator.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ontick-aggregate-to-admin
  {{- include "ontick.apiMetadata" . | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks/status]
    verbs: [patch]
  - apiGroups: [ontick.dev]
    resources: [scheduledtasks/finalizers]
    verbs: [update]
  - apiGroups: [batch]
    resources: [cronjobs/status]
    verbs: [patch]
  {{- if .Values.api.adminsMayLaunchDirectly }}
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs/finalizers]
    verbs: [update]
  {{- end }}
{{- end }}
