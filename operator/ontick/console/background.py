"""What the console's background jobs share."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NoReturn

from ontick.console.metrics import Metrics
from ontick.console.storage.database import Database, DatabaseError
from ontick.console.storage.space import Space
from ontick.kube.backoff import backoff

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Background:
    database: Database
    now: Callable[[], datetime]
    metrics: Metrics

    @cached_property
    def space(self) -> Space:
        return Space(self.database, self.metrics.dropped)

    async def repeat(self, what: str, step: Callable[[], Awaitable[float]]) -> NoReturn:
        """Run `step` until cancelled. It returns the seconds to wait before the next time.

        A database that is away ends nothing: the step is tried again.
        """
        failures = 0
        while True:
            try:
                pause, failures = await step(), 0
            except DatabaseError as error:
                failures += 1
                self.metrics.database_errors.inc()
                log.warning("Cannot %s for now: %s", what, error)
                pause = backoff(failures)
            await asyncio.sleep(pause)
