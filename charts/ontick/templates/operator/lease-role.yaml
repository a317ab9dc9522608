{{- if and .Values.operator.install .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "ontick.qualifiedName" . }}.lease
  namespace: {{ include "ontick.leaseNamespace" . | quote }}
  labels:
    {{- include "ontick.labels" . | nindent 4 }}
rules:
  # RBAC cannot limit a creation by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "ontick.leaseName" . | quote }}]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "ontick.qualifiedName" . }}.lease
  namespace: {{ include "ontick.leaseNamespace" . | quote }}
  labels:
    {{- include "ontick.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "ontick.qualifiedName" . }}.lease
subjects:
  - kind: ServiceAccount
    name: {{ include "ontick.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
