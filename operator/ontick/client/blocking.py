"""The client, for programs without asyncio."""

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine
from datetime import timedelta
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from ontick.client.async_client import AsyncClient

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["Client", P], T]:
    @functools.wraps(method)
    def call(self: "Client", /, *args: P.args, **kwargs: P.kwargs) -> T:
        loop, client = self._started()
        future = asyncio.run_coroutine_threadsafe(method(client, *args, **kwargs), loop)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C.

    return call


class Client:
    """AsyncClient, with calls that block. Threads may share one."""

    def __init__(
        self,
        namespace: str | None = None,
        *,
        kubeconfig: str | None = None,
        context: str | None = None,
        patience: timedelta = timedelta(seconds=30),
    ) -> None:
        self._new_client = functools.partial(
            AsyncClient, namespace, kubeconfig=kubeconfig, context=context, patience=patience
        )
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, AsyncClient, threading.Thread] | None = None

    submit = _blocking(AsyncClient.submit)
    run = _blocking(AsyncClient.run)
    get = _blocking(AsyncClient.get)
    list = _blocking(AsyncClient.list)
    cancel = _blocking(AsyncClient.cancel)
    wait = _blocking(AsyncClient.wait)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running, None
        if running and running[2].is_alive():
            loop, client, thread = running
            asyncio.run_coroutine_threadsafe(_wind_up(client), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    def _started(self) -> tuple[asyncio.AbstractEventLoop, AsyncClient]:
        """The thread starts at the first call, and again in a process that was forked since."""
        with self._lock:
            if not (self._running and self._running[2].is_alive()):
                loop = asyncio.new_event_loop()
                thread = threading.Thread(target=loop.run_forever, name="ontick", daemon=True)
                thread.start()
                self._running = loop, self._new_client(), thread
            return self._running[:2]


async def _wind_up(client: AsyncClient) -> None:
    """A call that is interrupted still needs the connection, to withdraw its request."""
    calls = asyncio.all_tasks() - {asyncio.current_task()}
    for call in calls:
        if not call.cancelling():
            call.cancel()
    await asyncio.gather(*calls, return_exceptions=True)
    await client.close()
