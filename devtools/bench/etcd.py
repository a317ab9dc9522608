"""A testbed's etcd, for putting more objects into a cluster than the API could in time."""

import base64
from collections.abc import Iterable
from itertools import islice

import urllib3

from devtools.bench.trial import BenchError
from devtools.cluster.client import Object

_PUTS_PER_TRANSACTION = 100


class Etcd:
    def __init__(self, url: str) -> None:
        self._url = url
        self._pool = urllib3.PoolManager(retries=False, timeout=60)

    def get(self, key: bytes) -> bytes:
        return base64.b64decode(self._call("range", {"key": _encode(key)})["kvs"][0]["value"])

    def put(self, pairs: Iterable[tuple[bytes, bytes]]) -> None:
        puts = ({"requestPut": {"key": _encode(k), "value": _encode(v)}} for k, v in pairs)
        while batch := list(islice(puts, _PUTS_PER_TRANSACTION)):
            self._call("txn", {"success": batch})

    def _call(self, method: str, body: Object) -> Object:
        response = self._pool.request("POST", f"{self._url}/v3/kv/{method}", json=body)
        if response.status != 200:
            raise BenchError(f"etcd refused a {method}: {response.data.decode()}")
        return dict(response.json())


def _encode(raw: bytes) -> str:
    return base64.b64encode(raw).decode()
