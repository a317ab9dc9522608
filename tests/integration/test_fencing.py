"""The check of leadership is the last thing that happens before a write leaves."""

import asyncio

import uvloop

from devtools.cluster.waiting import wait_for
from ontick.kube.client import Client
from ontick.kube.errors import ApiError, NotLeaderError
from ontick.kube.login import Login
from ontick.kube.resources import JOBS


async def test_writes_that_waited_for_a_connection_are_not_sent_once_the_term_is_over(proxy):
    passed = 0

    def lead_until_all_have_begun():
        nonlocal passed
        if passed == 20:
            raise NotLeaderError
        passed += 1
        return 10

    login = await Login.load(str(proxy.kubeconfig), None)
    async with Client(login, before_write=lead_until_all_have_begun) as client:
        creations = [client.create(JOBS.path("default"), {}) for _ in range(20)]
        results = await asyncio.gather(*creations, return_exceptions=True)
        await client.get("/version")

    assert {type(result) for result in results} == {NotLeaderError}
    assert [request.path for request in proxy.requests] == ["/version"]


def test_on_the_operators_event_loop_a_write_has_left_before_the_next_is_checked(proxy):
    """Otherwise a leader that freezes could leave many writes in doubt, and not one."""
    checks = 0

    def check():
        nonlocal checks
        checks += 1
        if checks == 4:  # The second check of the second write. The loop stands still meanwhile.
            wait_for(lambda: any(each.method == "POST" for each in proxy.requests), "the first")
        return 100

    async def write_twice():
        login = await Login.load(str(proxy.kubeconfig), None)
        async with Client(login, before_write=check) as client:
            await asyncio.gather(client.get("/version"), client.get("/version"))
            creations = [client.create(JOBS.path("default"), {}) for _ in range(2)]
            return await asyncio.gather(*creations, return_exceptions=True)

    assert ([type(result) for result in uvloop.run(write_twice())], checks) == ([ApiError] * 2, 4)
