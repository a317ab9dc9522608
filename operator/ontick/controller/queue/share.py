"""A number of places, such as workers, that no namespace can take away from the others."""

from dataclasses import dataclass, field


@dataclass
class _Group:
    held: dict[str, int] = field(default_factory=dict)
    """By namespace, for those that hold any."""
    total: int = 0

    def add(self, namespace: str, count: int) -> None:
        self.total += count
        if held := self.held.pop(namespace, 0) + count:
            self.held[namespace] = held


class Share:
    """One namespace alone may use all `size` places. Two rules keep it from blocking others:

    - A namespace that holds no place gets one on top of `size`, while fewer than `size`
      namespaces hold any. So it never waits for a namespace that has more than its share.
    - Slow namespaces are counted apart, against another `size` places. So it does not matter
      how many of them there are, or how long they keep their places.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._slow_namespaces: set[str] = set()
        self._prompt, self._slow = _Group(), _Group()

    @property
    def size(self) -> int:
        return self._size

    @property
    def is_open(self) -> bool:
        """If it is not, no namespace has room."""
        return len(self._prompt.held) < self.size

    def has_room(self, namespace: str) -> bool:
        group = self._group_of(namespace)
        return self.is_open and (group.total < self.size or namespace not in group.held)

    def add(self, namespace: str, count: int) -> None:
        """Take places, or with a negative count give them back."""
        self._group_of(namespace).add(namespace, count)

    def set_slow(self, namespace: str, slow: bool) -> None:
        held = self._group_of(namespace).held.get(namespace, 0)
        self.add(namespace, -held)
        if slow:
            self._slow_namespaces.add(namespace)
        else:
            self._slow_namespaces.discard(namespace)
        self.add(namespace, held)

    def _group_of(self, namespace: str) -> _Group:
        return self._slow if namespace in self._slow_namespaces else self._prompt
