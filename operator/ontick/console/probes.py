"""/healthz, /readyz and /metrics. They need no sign-in, and say nothing of any task."""

from collections.abc import Callable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest


def probe_routes(ready: Callable[[], bool], registry: CollectorRegistry) -> list[web.RouteDef]:
    """A database or an API server that goes away fails neither probe: a restart would not help."""

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if ready():
            return web.Response(text="ok\n")
        return web.Response(status=503, text="still loading the tasks\n")

    async def metrics(_: web.Request) -> web.Response:
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(registry), headers=headers)

    return [web.get(f"/{view.__name__}", view) for view in (healthz, readyz, metrics)]
