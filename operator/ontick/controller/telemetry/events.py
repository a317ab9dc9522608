"""Kubernetes Events, sent in turns between namespaces, and thinned out for a task that floods."""

import asyncio
import logging
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress

from ontick.api import names
from ontick.api.model import Json
from ontick.api.reasons import EventReason
from ontick.api.scalars import format_instant
from ontick.api.task import Metadata
from ontick.controller.keys import Lane, TaskKey
from ontick.controller.queue.dispatcher import Dispatcher
from ontick.core.reports import Notice
from ontick.core.text import head, sentence, tail
from ontick.kube.client import Client
from ontick.kube.clock import ServerClock
from ontick.kube.errors import KubeError, NotLeaderError
from ontick.kube.resources import EVENTS

log = logging.getLogger(__name__)

_BACKLOG = 10_000
# For each task and reason: a burst of so many, then one in so many seconds.
_BURST, _INTERVAL = 25, 30
# An Event gives way to the launches of its own namespace, until it is so many seconds old.
_PATIENCE, _CHECK_SECONDS = 10, 0.05


class EventRecorder:
    """Events are a courtesy, and one may be lost. The status has the facts."""

    def __init__(
        self,
        client: Client,
        clock: ServerClock,
        *,
        instance: str,
        is_launching: Callable[[str], bool],
    ) -> None:
        self._client, self._clock, self._instance = client, clock, instance
        self._is_launching = is_launching
        self._unsent: dict[str, deque[tuple[float, Json]]] = {}
        """By namespace, with their times. A namespace sends one at a time, to keep their order."""
        self._backlog = 0
        self._all_sent = asyncio.Event()
        self._senders = Dispatcher(self._send_next)
        self._serial = 0
        self._paid_until = OrderedDict[tuple[str, EventReason], float]()

    def record(self, task: Metadata, notice: Notice) -> None:
        if not self._admit(task.uid, notice.reason):
            return
        event = self._clock.timestamp(), self._event(task, notice)
        self._unsent.setdefault(task.namespace, deque()).append(event)
        if self._backlog < _BACKLOG:
            self._backlog += 1
        else:  # The namespace that has filled the backlog loses its oldest.
            max(self._unsent.values(), key=len).popleft()
        self._senders.add(TaskKey.for_namespace(task.namespace), Lane.BOOKKEEPING)

    async def close(self, seconds: float) -> None:
        """Send what can be sent in so many seconds, and drop the rest."""
        self._all_sent.clear()
        if self._unsent:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._all_sent.wait()
        self._unsent.clear()
        await self._senders.drain(0)

    async def _send_next(self, key: TaskKey, lane: Lane) -> None:
        while self._gives_way(key.namespace):  # noqa: ASYNC110
            await asyncio.sleep(_CHECK_SECONDS)
        if events := self._unsent.get(key.namespace):
            self._backlog -= 1
            try:
                await self._client.create(EVENTS.path(key.namespace), events.popleft()[1])
            except (KubeError, NotLeaderError) as error:
                log.debug("Dropped an Event: %s", type(error).__name__)
        if self._unsent.get(key.namespace):
            self._senders.add(key, lane)
        else:
            self._unsent.pop(key.namespace, None)
            if not self._unsent:
                self._all_sent.set()

    def _gives_way(self, namespace: str) -> bool:
        events = self._unsent.get(namespace)
        young = events and self._clock.timestamp() < events[0][0] + _PATIENCE
        return bool(young) and self._is_launching(namespace)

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
