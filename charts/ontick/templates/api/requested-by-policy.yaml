{{- if and .Values.api.install .Values.api.admissionPolicy }}
# The operator copies `requested-by` to the status and to Events, so nobody may name someone else.
# Creation needs no such check: the operator refuses the requests that a task is created with.
#
# The one exception is an account with the verb `relay`, which is the console's. It names the viewer
# who pressed a button. In return it may change nothing but the annotations of requests.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: requested-by.ontick.dev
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
  variables:
    # A role with the verb "*" has every verb, and must not count.
    - name: relays
      expression: >-
        authorizer.requestResource.check('relay').allowed() &&
        !authorizer.requestResource.check('any-other-verb').allowed()
    - name: after
      expression: "has(object.metadata.annotations) ? object.metadata.annotations : {}"
    - name: before
      expression: >-
        oldObject != null && has(oldObject.metadata.annotations) ?
        oldObject.metadata.annotations : {}
    # For each annotation of a request that is added or changed, that request's `requested-by`.
    - name: claims
      expression: >-
        variables.after.filter(key,
        (key.startsWith('request.ontick.dev/') || key.startsWith('reason.ontick.dev/') ||
        key.startsWith('requested-by.ontick.dev/')) &&
        !(key in variables.before && variables.before[key] == variables.after[key]))
        .map(key, 'requested-by.ontick.dev/' + key.split('/')[1])
    - name: wrong
      expression: >-
        variables.claims.filter(key,
        key in variables.after && variables.after[key] != request.userInfo.username)
    - name: request
      expression: "'^(request|reason|requested-by)[.]ontick[.]dev/'"
    - name: onlyRequests
      expression: >-
        oldObject != null && object.spec == oldObject.spec &&
        object.metadata.?labels == oldObject.metadata.?labels &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
        variables.after.all(key, key.matches(variables.request) ||
        (key in variables.before && variables.before[key] == variables.after[key])) &&
        variables.before.all(key, key.matches(variables.request) || key in variables.after)
  validations:
    - expression: "!variables.relays || variables.onlyRequests"
      reason: Forbidden
      message: the console may change only the annotations of requests
    - expression: oldObject == null || variables.relays || size(variables.wrong) == 0
      reason: Forbidden
      messageExpression: >-
        'the annotation ' + variables.wrong[0] + ' must name you, ' + request.userInfo.username +
        ', or be left out; to ask for something of your own, use a new token'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: requested-by.ontick.dev
  {{- include "ontick.apiMetadata" . | nindent 2 }}
spec:
  policyName: requested-by.ontick.dev
  validationActions: [Deny]
{{- end }}
