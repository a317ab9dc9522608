{{- if .Values.api.install }}
# Everybody may read the policies, so an operator that a team installs for itself obeys them too.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: ontick-read-policies
  {{- include "ontick.apiMetadata" . | nindent 2 }}
rules:
  - apiGroups: [ontick.dev]
    resources: [schedulepolicies]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: ontick-read-policies
  {{- include "ontick.apiMetadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: ontick-read-policies
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: system:authenticated
{{- end }}
