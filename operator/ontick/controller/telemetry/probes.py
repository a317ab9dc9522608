"""/healthz, /readyz and /metrics."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from ontick.controller.queue.timers import Timers
from ontick.kube.election import Election
from ontick.kube.watch import Feed

_TIMER_PATIENCE = 30


class ListenError(Exception):
    pass


@dataclass(frozen=True, kw_only=True)
class Health:
    timers: Timers
    feeds: Sequence[Feed]
    election: Election
    watch_patience: float
    monotonic: Callable[[], float] = time.monotonic

    def fault(self) -> str | None:
        """What a restart might mend. An API server that is away is no such thing."""
        if min(self.timers.overdue, self.monotonic() - self.timers.last_turn) > _TIMER_PATIENCE:
            return "the timer is stuck"
        if contact := self.election.contact:
            for feed in self.feeds:
                if contact.last - max(feed.last_progress, contact.since) > self.watch_patience:
                    return f"the watch of {feed.scope} is stuck"
        return None

    def unloaded(self) -> str | None:
        waiting = [str(feed.scope) for feed in self.feeds if not feed.loaded.is_set()]
        return f"still loading {', '.join(waiting)}" if waiting else None


@asynccontextmanager
async def serve_probes(
    host: str, port: int, health: Health, render_metrics: Callable[[], Iterator[bytes]]
) -> AsyncIterator[None]:
    def answer(problem: str | None) -> web.Response:
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    async def healthz(_: web.Request) -> web.Response:
        return answer(health.fault())

    async def readyz(_: web.Request) -> web.Response:
        return answer(health.unloaded())

    async def rendered() -> AsyncIterator[bytes]:
        """A large fleet's text is too slow to format on the event loop, and too large to hold."""
        parts = render_metrics()
        while part := await asyncio.to_thread(next, parts, b""):
            yield part

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(body=rendered(), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes([web.get(f"/{view.__name__}", view) for view in (healthz, readyz, metrics)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            cause = error.strerror or error
            raise ListenError(f"cannot listen on {host}:{port}: {cause}; see --listen") from None
        yield
    finally:
        await runner.cleanup()
