"""Users with rights on a real API server."""

import secrets

from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.waiting import wait_for

TASKS = {"apiGroups": ["ontick.dev"], "resources": ["scheduledtasks"], "verbs": ["list"]}
PATCH = TASKS | {"verbs": ["patch"]}
LOGS = {"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]}

_RBAC = {"apiVersion": "rbac.authorization.k8s.io/v1"}


def grant(cluster, kind, name, rule, namespace=None):
    """Give a User or a Group a right, by default everywhere. Returns a function that revokes it."""
    role = f"test-{secrets.token_hex(6)}"
    binding = "RoleBinding" if namespace else "ClusterRoleBinding"
    cluster.create(_RBAC | {"kind": "ClusterRole", "metadata": {"name": role}, "rules": [rule]})
    metadata = {"name": role} | ({"namespace": namespace} if namespace else {})
    bound = {"roleRef": {"kind": "ClusterRole", "name": role}}
    bound["subjects"] = [{"kind": kind, "name": name}]
    cluster.create(_RBAC | {"kind": binding, "metadata": metadata} | bound)

    resource, _, subresource = rule["resources"][0].partition("/")
    asked = {"verb": rule["verbs"][0], "group": rule["apiGroups"][0], "namespace": namespace}
    asked["name"] = rule.get("resourceNames", [None])[0]
    spec = {"resourceAttributes": asked | {"resource": resource, "subresource": subresource}}
    spec |= {"user": name} if kind == "User" else {"groups": [name]}
    review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview"}
    review |= {"metadata": {}, "spec": spec}
    wait_for(lambda: cluster.create(review)["status"]["allowed"], "the binding to take effect")
    return lambda: cluster.delete(binding, role, namespace)


class Account:
    """A service account, with its token."""

    def __init__(self, cluster, namespace, name):
        metadata = {"name": name, "namespace": namespace}
        cluster.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        self._cluster, self.name = cluster, f"system:serviceaccount:{namespace}:{name}"
        self.kubeconfig = cluster.kubeconfig_for(name, namespace)
        self.token = Kubeconfig.read(self.kubeconfig).token
        self.headers = {"Authorization": f"Bearer {self.token}"}

    def grant(self, rule, namespace=None):
        return grant(self._cluster, "User", self.name, rule, namespace)
