"""The cache of SchedulePolicies."""

import json
import logging
from collections.abc import Callable

from pydantic import ValidationError

from ontick.api.model import Json, first_fault
from ontick.api.policy import PolicySpec
from ontick.controller.cache.tasks import TaskCache
from ontick.controller.keys import TaskKey
from ontick.core.policy.rules import Policy, Rules

log = logging.getLogger(__name__)


class PolicyCache:
    def __init__(self, tasks: TaskCache, changed: Callable[[TaskKey], None]) -> None:
        self._tasks, self._changed = tasks, changed
        self._policies: dict[str, Policy] = {}
        self._versions: dict[str, tuple[str, int]] = {}
        """By name: the UID and the generation."""
        self._by_namespace: dict[str, tuple[Policy, ...]] = {}
        self._shared: dict[tuple[Policy, ...], Rules] = {}

    def rules_for(self, key: TaskKey) -> Rules:
        if (policies := self._by_namespace.get(key.namespace)) is None:
            by_name = (self._policies[name] for name in sorted(self._policies))
            policies = tuple(each for each in by_name if each.covers(key.namespace))
            self._by_namespace[key.namespace] = policies
        if any(each.spec.selector for each in policies) and (task := self._tasks.entries.get(key)):
            labels = json.loads(task.labels)
            policies = tuple(each for each in policies if each.selects(labels))
        return self._shared.get(policies) or self._shared.setdefault(policies, Rules(policies))

    def put(self, raw: Json) -> None:
        metadata = raw["metadata"]
        name, version = metadata["name"], (metadata["uid"], metadata["generation"])
        if self._versions.get(name) == version:
            return
        self._versions[name] = version
        try:
            self._replace(name, Policy(name, PolicySpec.model_validate(raw["spec"])))
        except ValidationError as error:  # Only a newer CRD lets it through.
            log.error("Cannot read the new version of policy %s: %s", name, first_fault(error))

    def remove(self, raw: Json) -> None:
        self._versions.pop(raw["metadata"]["name"], None)
        self._replace(raw["metadata"]["name"], None)

    def prune(self, namespace: str | None, listed: set[str], version: int) -> None:
        for name, (uid, _) in list(self._versions.items()):
            if uid not in listed:
                self.remove({"metadata": {"name": name}})

    def _replace(self, name: str, new: Policy | None) -> None:
        """The new rules hold from here on. The tasks' statuses follow, behind launches."""
        old = self._policies.get(name)
        if new:
            self._policies[name] = new
        else:
            self._policies.pop(name, None)
        self._by_namespace, self._shared = {}, {}
        namespaces = {key.namespace for key in self._tasks.entries}
        touched = {ns for ns in namespaces if any(each and each.covers(ns) for each in (old, new))}
        for key in self._tasks.entries:
            if key.namespace in touched:
                self._changed(key)
