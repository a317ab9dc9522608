{{- if and .Values.api.install .Values.api.admissionPolicy }}
# The operator makes a Job from whatever a task says, so writing a spec amounts to creating a Job.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: scheduledtasks.ontick.dev
  {{- include "ontick.apiMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
  # Server-side apply compares this field whole, so its defaults are spelt out.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [ontick.dev]
        apiVersions: ["*"]
        resources: [scheduledtasks]
        operations: [CREATE, UPDATE]
        scope: Namespaced
  matchConditions:
    - name: writes-the-spec
      expression: oldObject == null || object.spec != oldObject.spec
    # With this dry run, the console checks that the policy requested-by.ontick.dev holds it.
    - name: is-no-probe
      expression: "!(request.?dryRun.orValue(false) && request.name == 'ontick-console-probe')"
  validations:
    - expression: >-
        authorizer.group('batch').resource('jobs').namespace(request.namespace)
        .check('create').allowed()
      reason: Forbidden
      messageExpression: >-
        'a ScheduledTask creates Jobs, so ' + request.userInfo.username +
        ' needs permission to create jobs.batch in namespace ' + request.namespace +
        ' to create a task or change its spec'
    # A mode lets the task stop the CronJob's Jobs or take its slots.
    - expression: >-
        !has(object.spec.cronJobRef) || !has(object.spec.cronJobRef.mode) ||
        (oldObject != null && has(oldObject.spec.cronJobRef) &&
        oldObject.spec.cronJobRef == object.spec.cronJobRef) ||
        authorizer.group('batch').resource('cronjobs').namespace(request.namespace)
        .name(object.spec.cronJobRef.name).check('patch').allowed()
      reason: Forbidden
      messageExpression: >-
        request.userInfo.username + ' needs permission to patch the CronJob ' +
        object.spec.cronJobRef.name + ' in namespace ' + request.namespace +
        ' to set spec.cronJobRef.mode'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: scheduledtasks.ontick.dev
  {{- include "ontick.apiMetadata" . | nindent 2 }}
spec:
  policyName: scheduledtasks.ontick.dev
  validationActions: [Deny]
{{- end }}
