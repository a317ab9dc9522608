"""Runs the passes that the work queue hands out."""

import asyncio
from collections.abc import Callable, Container, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.work_queue import WORKERS, WorkQueue

_DRAIN_CHECK_SECONDS = 0.05


class Loop(Protocol):
    """What a dispatcher needs of asyncio. The simulation has its own, on a fake clock."""

    def time(self) -> float: ...

    def call_soon(self, callback: Callable[[], None], /) -> object: ...

    def call_at(self, when: float, callback: Callable[[], None], /) -> object: ...

    def create_task(self, coroutine: Coroutine[Any, Any, None], /) -> asyncio.Task[None]: ...


class Dispatcher:
    def __init__(
        self,
        work: Callable[[TaskKey, Lane], Coroutine[Any, Any, None]],
        *,
        on_slow: Callable[[str, bool], None] = lambda namespace, slow: None,
        is_paced: Callable[[str], bool] = lambda namespace: False,
        workers: Mapping[Lane, int] = WORKERS,
        get_loop: Callable[[], Loop] = asyncio.get_running_loop,
    ) -> None:
        self._work, self._get_loop = work, get_loop
        self.queue = WorkQueue(workers, on_slow, is_paced)
        self._passes: dict[TaskKey, asyncio.Task[None]] = {}
        self._start_pending = self._check_pending = False

    def add(self, key: TaskKey, lane: Lane, priority: int = 0) -> None:
        self.queue.add(key, lane, priority)
        self._start_soon()

    def add_to_sweep(self, key: TaskKey) -> None:
        self.queue.add_to_sweep(key)
        self._start_soon()

    async def drain(
        self,
        seconds: float,
        must_finish: Callable[[TaskKey], bool] = lambda key: False,
        spared: Container[TaskKey] = (),
    ) -> None:
        """Drop the waiting work, and give the work under way so many seconds to finish.

        A slow namespace would use them all, so its passes get them only if they `must_finish`.
        Those that are `spared` go on: they are neither waited for nor cancelled.
        """
        self.queue.drop_waiting()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while awaited := [
                    task
                    for key, task in self._passes.items()
                    if key not in spared
                    and (must_finish(key) or not self.queue.is_slow(key.namespace))
                ]:
                    await asyncio.wait(awaited, timeout=_DRAIN_CHECK_SECONDS)
        late = [task for key, task in self._passes.items() if key not in spared]
        for task in late:
            task.cancel()
        await asyncio.gather(*late, return_exceptions=True)

    def _start_soon(self) -> None:
        if not self._start_pending:
            self._start_pending = True
            self._get_loop().call_soon(self._start)

    def _start(self) -> None:
        self._start_pending = False
        loop = self._get_loop()
        for key, lane in self.queue.take(loop.time()):
            self._passes[key] = loop.create_task(self._work(key, lane))
            self._passes[key].add_done_callback(partial(self._finish, key))
            self._start_soon()  # There may be more.
        if not self._check_pending and (time := self.queue.next_check) is not None:
            self._check_pending = True
            loop.call_at(time, self._check)

    def _check(self) -> None:
        self._check_pending = False
        self._start_soon()

    def _finish(self, key: TaskKey, _: object) -> None:
        del self._passes[key]
        self.queue.finish(key, self._get_loop().time())
        self._start_soon()
