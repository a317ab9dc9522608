"""The check of leadership is the last thing that happens before a write leaves."""

import asyncio

from ontick.kube.client import Client
from ontick.kube.errors import NotLeaderError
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
