"""An admission policy on the Jobs of one namespace."""

import json

from devtools.cluster.waiting import wait_for
from tests.tasks import container, template

_KINDS = ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding")


class JobPolicy:
    def __init__(self, cluster, namespace):
        self._cluster, self._namespace = cluster, namespace

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lift()

    def require(self, expression, reason="Invalid"):
        """Admit only the Jobs that meet an expression. A bare one with a deadline must not."""
        cluster, namespace = self._cluster, self._namespace
        jobs = {"apiGroups": ["batch"], "apiVersions": ["v1"], "resources": ["jobs"]}
        policy = {
            "matchConstraints": {
                "resourceRules": [jobs | {"operations": ["CREATE", "UPDATE"]}],
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            },
            "validations": [{"expression": expression, "message": "house rules", "reason": reason}],
        }
        binding = {"policyName": namespace, "validationActions": ["Deny"]}
        common = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": namespace}}
        for kind, spec in zip(_KINDS, (policy, binding), strict=True):
            cluster.create(common | {"kind": kind, "spec": spec})

        job = template(
            container("a", "true"), job={"activeDeadlineSeconds": 1}, restartPolicy="Never"
        )["jobTemplate"]
        job |= {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "probe"}}
        create = ("create", "-n", namespace, "--dry-run=server", "--filename=-")
        wait_for(
            lambda: (
                "house rules" in cluster.kubectl(*create, stdin=json.dumps(job), check=False).stderr
            ),
            "the API server to load the policy",
        )

    def lift(self):
        for kind in _KINDS:
            self._cluster.delete(kind, self._namespace)
