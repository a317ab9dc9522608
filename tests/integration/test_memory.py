"""What would make the operator's memory grow under load."""

import asyncio
import gc
import platform
import subprocess
import sys
import tracemalloc
from types import SimpleNamespace

import pytest
import uvloop

from ontick.controller.cache.kopf_operator import KopfOperator
from ontick.controller.first_of import first_of
from ontick.kube.client import Client
from ontick.kube.login import Login


async def test_kopf_keeps_no_old_version_of_a_task_until_the_next_collection(cluster, new_task):
    task, versions = new_task(suspend=True), asyncio.Queue()
    marker = f"of {task.namespace}"

    def on_event(kind, raw):
        versions.put_nowait(raw["metadata"]["generation"])

    listener = SimpleNamespace(on_event=on_event, on_exchange=id, on_complete_reply=tuple)
    login = await Login.load(str(cluster.kubeconfig), None)
    scope = {"namespaces": [task.namespace], "selector": None, "watch_seconds": 60}

    async def edit():
        await versions.get()
        for number in range(20):
            task.edit(env=[{"name": f"N{number}", "value": marker}])
        while await versions.get() < 21:
            pass

    gc.disable()
    try:
        await first_of(KopfOperator(login, listener, **scope).run(), edit())
        lists = (each for each in gc.get_objects() if type(each) is list and each)
        kept = [env for env in lists if type(env[0]) is dict and env[0].get("value") == marker]
    finally:
        gc.enable()
    assert len(kept) < 5


def test_a_small_reply_needs_no_large_block_of_memory(cluster):
    async def peak_of_a_request():
        async with Client(await Login.load(str(cluster.kubeconfig), None)) as client:
            await client.get("/version")
            tracemalloc.start()
            try:
                await client.get("/version")
                return tracemalloc.get_traced_memory()[1]
            finally:
                tracemalloc.stop()

    assert uvloop.run(peak_of_a_request()) < 200_000


async def test_nothing_is_kept_of_the_replies_that_were_parsed(cluster):
    client = Client(await Login.load(str(cluster.kubeconfig), None))
    pods = [b'{"f:ownerReferences": {"k:{uid:%d}": {}}}' % number for number in range(2000)]
    tracemalloc.start()
    try:
        for pod in pods:
            client.parse(pod)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept < 20_000


_SHARE_OF_BUFFERS_THAT_STAYS = """
import os
from devtools.bench.usage import own_megabytes
from ontick.controller.memory import configure_memory

configure_memory()
bytearray(1 << 20)  # Once a block this large was freed, glibc keeps smaller ones in its heap.
before = own_megabytes(os.getpid())
buffers, others = zip(*((bytearray(256 << 10), bytearray(30_000)) for _ in range(100)))
del buffers
print((own_megabytes(os.getpid()) - before) / 26)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's heap")
def test_the_buffers_of_closed_connections_go_back_to_the_system(pytestconfig):
    command = [sys.executable, "-c", _SHARE_OF_BUFFERS_THAT_STAYS]
    assert float(subprocess.check_output(command, cwd=pytestconfig.rootpath)) < 0.5
