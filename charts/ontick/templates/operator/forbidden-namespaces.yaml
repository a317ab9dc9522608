{{- if and .Values.operator.install .Values.operator.forbiddenNamespaces }}
# A role cannot say "everywhere but here". Whoever may create a Job can reach its namespace's Secrets.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "ontick.qualifiedName" . }}
  labels:
    {{- include "ontick.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  # Server-side apply compares this field whole, so its defaults are spelt out.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson .Values.operator.forbiddenNamespaces }}
    objectSelector: {}
    # Changing a pod's image reaches as far as creating one does.
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: ["*"]
        resources: [jobs, jobs/status, cronjobs/status]
        operations: [CREATE, UPDATE, DELETE]
        scope: Namespaced
  matchConditions:
    - name: is-the-operator
      expression: >-
        request.userInfo.username ==
        'system:serviceaccount:{{ .Release.Namespace }}:{{ include "ontick.serviceAccountName" . }}'
  validations:
    - expression: "false"
      reason: Forbidden
      messageExpression: >-
        'the operator may create or change nothing in namespace ' + request.namespace +
        '; see the chart value operator.forbiddenNamespaces'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ include "ontick.qualifiedName" . }}
  labels:
    {{- include "ontick.labels" . | nindent 4 }}
spec:
  policyName: {{ include "ontick.qualifiedName" . }}
  validationActions: [Deny]
{{- end }}
