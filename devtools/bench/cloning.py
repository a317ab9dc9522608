"""Copies of one task with its finished Job and pod, written straight into the testbed's etcd.

Through the API a copy would take six writes, and 10,000 would take minutes. Here each is the
stored bytes of the original with other names and UIDs. These keep their lengths, so the protobuf
of the Job and the pod stays valid.
"""

import uuid
from collections.abc import Sequence
from functools import partial

from devtools.bench.contenders import NAME_LABEL
from devtools.bench.etcd import Etcd
from devtools.cluster.client import Object
from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.discovery import Discovery
from devtools.cluster.waiting import wait_for
from ontick.api.names import GROUP, KIND, PLURAL, job_prefix

_FOLDERS = {KIND: f"{GROUP}/{PLURAL}", "Job": "jobs", "Pod": "pods"}
_SECONDS_TO_CACHE_ONE = 0.005

_Renaming = dict[str, str]


class Original:
    def __init__(
        self, plane: ControlPlane, namespace: str, name: str, kinds: Sequence[str] = tuple(_FOLDERS)
    ) -> None:
        self._cluster, self._etcd = plane.cluster, Etcd(plane.etcd_url)
        self._namespace, self._name = namespace, name
        self._discovery = Discovery(plane.cluster.transport)
        self._metadata: dict[str, Object] = {}
        for kind in kinds:
            selector = None if kind == KIND else f"{NAME_LABEL}={name}"
            (found,) = self._cluster.list(kind, namespace, selector)
            self._metadata[kind] = found["metadata"]

    def clone(self, namespace: str, names: Sequence[str]) -> None:
        """Return once the API server serves every copy."""
        renamings = [self._renaming(namespace, name) for name in names]
        for kind, metadata in self._metadata.items():
            name = metadata["name"].encode()
            key = f"/registry/{_FOLDERS[kind]}/{self._namespace}/".encode() + name
            value = self._etcd.get(key)
            self._etcd.put((_rename(key, each), _rename(value, each)) for each in renamings)
            last = _rename(name, renamings[-1]).decode()
            arrived = partial(self._is_cached, kind, namespace, last)
            wait_for(arrived, f"the last copied {kind}", 60 + _SECONDS_TO_CACHE_ONE * len(names))

    def _is_cached(self, kind: str, namespace: str, name: str) -> bool:
        """Whether the cache that feeds watches has it, and so all that was written before it."""
        path = self._discovery.path(kind, namespace)
        query = {"resourceVersion": "0", "fieldSelector": f"metadata.name={name}"}
        return bool(self._cluster.transport.fetch(path, **query)["items"])

    def _renaming(self, namespace: str, name: str) -> _Renaming:
        uids = {metadata["uid"]: str(uuid.uuid4()) for metadata in self._metadata.values()}
        renaming = {self._name: name, self._namespace: namespace, **uids}
        if task := self._metadata.get(KIND):  # A Job's prefix holds the name, so it goes first.
            uid = task["uid"]
            renaming = {job_prefix(self._name, uid): job_prefix(name, uids[uid])} | renaming
        if any(len(old) != len(new) for old, new in renaming.items()):
            raise ValueError(f"{namespace}/{name} differs in length from the original's name")
        return renaming


def _rename(stored: bytes, renaming: _Renaming) -> bytes:
    for old, new in renaming.items():
        stored = stored.replace(old.encode(), new.encode())
    return stored
