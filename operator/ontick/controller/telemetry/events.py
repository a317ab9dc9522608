"""Kubernetes Events, sent when no launch is waiting, and thinned out for a task that floods."""

import asyncio
import logging
from collections import OrderedDict
from contextlib import suppress

from ontick.api import names
from ontick.api.model import Json
from ontick.api.reasons import EventReason
from ontick.api.scalars import format_instant
from ontick.api.task import Metadata
from ontick.core.reports import Notice
from ontick.core.text import head, sentence, tail
from ontick.kube.client import Client
from ontick.kube.clock import ServerClock
from ontick.kube.election import NotLeaderError
from ontick.kube.errors import KubeError
from ontick.kube.resources import EVENTS

log = logging.getLogger(__name__)

_BACKLOG = 10_000
# For each task and reason: a burst of so many, then one in so many seconds.
_BURST, _INTERVAL = 25, 30
_LONGEST_DEFERRAL = 1.0


class EventRecorder:
    """Events are a courtesy, and one may be lost. The status has the facts."""

    def __init__(self, client: Client, clock: ServerClock, *, instance: str) -> None:
        self._client, self._clock, self._instance = client, clock, instance
        self._queue = asyncio.Queue[Json](_BACKLOG)
        self._serial = 0
        self._paid_until = OrderedDict[tuple[str, EventReason], float]()

    def record(self, task: Metadata, notice: Notice) -> None:
        if self._admit(task.uid, notice.reason):
            with suppress(asyncio.QueueFull):
                self._queue.put_nowait(self._event(task, notice))

    async def run(self, quiet: asyncio.Event) -> None:
        while True:
            event = await self._queue.get()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LONGEST_DEFERRAL):
                    await quiet.wait()
            try:
                await self._client.create(EVENTS.path(event["metadata"]["namespace"]), event)
            except (KubeError, NotLeaderError) as error:
                log.debug("Dropped an Event: %s", type(error).__name__)
            finally:
                self._queue.task_done()

    async def flush(self, patience: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._queue.join()

    def _admit(self, uid: str, reason: EventReason) -> bool:
        """A token bucket, kept as the time at which it will be full again."""
        now, buckets = asyncio.get_running_loop().time(), self._paid_until
        while buckets and next(iter(buckets.values())) < now:
            buckets.popitem(last=False)
        paid_until = max(buckets.get((uid, reason), now), now) + _INTERVAL
        if paid_until > now + _BURST * _INTERVAL:
            return False
        buckets[uid, reason] = paid_until
        buckets.move_to_end((uid, reason))
        return True

    def _event(self, task: Metadata, notice: Notice) -> Json:
        now = format_instant(self._clock.now().replace(microsecond=0))
        # Events are listed by name, so a name holds the time, as those of client-go do.
        self._serial = max(self._serial + 1, int(self._clock.timestamp() * 1e9))
        message = head(notice.message, 400)
        if notice.detail:
            # The end of a pod's output matters most, and the start of any other text.
            cut = tail if notice.attempt else head
            message += f" ({cut(notice.detail, 600)})"
        return {
            "metadata": {
                "name": f"{task.name[:200].rstrip('.-')}.{self._serial:x}",
                "namespace": task.namespace,
            },
            "involvedObject": {
                "apiVersion": names.API_VERSION,
                "kind": names.KIND,
                "namespace": task.namespace,
                "name": task.name,
                "uid": task.uid,
            },
            "type": "Warning" if notice.reason.warning else "Normal",
            "reason": notice.reason,
            "message": sentence(message),
            "source": {"component": "ontick"},
            "reportingComponent": "ontick",
            "reportingInstance": self._instance,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
