"""How work on a task is named and ranked."""

from enum import IntEnum
from typing import NamedTuple, Self


class TaskKey(NamedTuple):
    namespace: str
    name: str

    @classmethod
    def for_namespace(cls, namespace: str) -> Self:
        """The key of work for a whole namespace. No task has it."""
        return cls(namespace, "")

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


class Lane(IntEnum):
    """In a namespace, work that may start something goes ahead of work that records or tidies."""

    LAUNCH = 0
    BOOKKEEPING = 1
