"""Namespaces that are hard to live beside, although nobody in them does anything unusual."""

import itertools
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

from devtools.chaos.background import repeating
from devtools.chaos.history import History
from devtools.chaos.plan import Plan
from devtools.chaos.users import ask
from devtools.chaos.workload import every, manifest, shell
from devtools.cluster.client import Cluster, Object
from devtools.cluster.waiting import wait_for
from devtools.cluster.webhook import Webhook

SLOW_WEBHOOK, FAILS_OPEN, JANITOR = "slow-webhook", "fails-open", "janitor"
FULL_QUOTA, BUSY, COSTLY = "full-quota", "busy", "costly"
RUN_COMMANDS = {JANITOR: True} | dict.fromkeys(
    [SLOW_WEBHOOK, FAILS_OPEN, FULL_QUOTA, BUSY, COSTLY], False
)
"""By namespace: whether its pods really run, or succeed at once."""

_BUSY_PERIOD = 4
_SECONDS_BETWEEN_BACKFILLS = 1
_TTL_OF_ZERO = [{"op": "add", "path": "/spec/ttlSecondsAfterFinished", "value": 0}]


def tasks(plan: Plan) -> list[Object]:
    usual, many, few = {"trigger": every(plan.period)}, plan.neighbours, -(-plan.neighbours // 3)
    gives_up = {"pendingTimeout": f"{plan.period}s", "retry": {"maxAttempts": 1}}
    kinds: list[tuple[str, int, Object]] = [
        (SLOW_WEBHOOK, many, usual),
        (FAILS_OPEN, many, usual),
        (JANITOR, few, usual | shell("sleep 1")),
        (FULL_QUOTA, many, usual | gives_up),
        # With no jitter they are due together, and at the same instant as the quiet tasks.
        (BUSY, many, {"trigger": {"every": f"{_BUSY_PERIOD}s"}, "priority": 100}),
        (COSTLY, few, {"trigger": _costly_trigger()}),
    ]
    return [
        manifest(namespace, f"{namespace}-{number}", spec)
        for namespace, count, spec in kinds
        for number in range(count)
    ]


def _costly_trigger() -> Object:
    """It has no slot, but it takes all of its exceptions to show that."""
    today = datetime.now(UTC).date()
    minutes = [f"{minute},{minute + 30} * * * *" for minute in range(30)]
    dates = [str(today + timedelta(days=3 * number)) for number in range(330)]
    return {"every": "60s", "except": minutes + dates}


class Neighbours:
    """They misbehave inside the `with` block, and stop after it, so that their runs can end."""

    def __init__(self, cluster: Cluster, plan: Plan) -> None:
        self._cluster, self._plan = cluster, plan
        self._webhooks = {
            SLOW_WEBHOOK: Webhook(cluster, SLOW_WEBHOOK, "jobs"),
            FAILS_OPEN: Webhook(
                cluster, FAILS_OPEN, "jobs", failure_policy="Ignore", timeout=plan.webhook_seconds
            ),
            JANITOR: Webhook(cluster, JANITOR, "jobs"),
        }

    def __enter__(self) -> None:
        cluster = self._cluster
        with ExitStack() as stack:
            for webhook in self._webhooks.values():
                stack.enter_context(webhook)
            self._webhooks[SLOW_WEBHOOK].delay(self._plan.webhook_seconds)
            self._webhooks[FAILS_OPEN].hang()
            self._webhooks[JANITOR].patch(lambda job: _TTL_OF_ZERO)
            stack.enter_context(_no_room_for_jobs(cluster, FULL_QUOTA))

            costly = itertools.cycle(
                task for task in tasks(self._plan) if task["metadata"]["namespace"] == COSTLY
            )
            stack.enter_context(
                repeating(
                    lambda: ask(cluster, next(costly), _backfill_of_ten_years()),
                    pause=_SECONDS_BETWEEN_BACKFILLS,
                )
            )
            self._cleanup = stack.pop_all()

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def deeds(self, history: History) -> dict[str, int]:
        """What shows that each was really there."""
        jobs, deleted, answers = Counter[str](), Counter[str](), Counter[str]()
        for job in history.jobs.values():
            namespace = history.tasks[job.attempt.task].namespace
            jobs[namespace] += 1
            deleted[namespace] += job.deleted is not None and job.has_ttl
        for task in history.tasks.values():
            answers[task.namespace] += sum(map(bool, task.requests.values()))
        refused = (t for t in history.tasks.values() if t.namespace == FULL_QUOTA and t.refused)
        return {
            "Jobs sent to a slow webhook": len(self._webhooks[SLOW_WEBHOOK].requests),
            "Jobs sent to one that fails open": len(self._webhooks[FAILS_OPEN].requests),
            "Jobs deleted by a janitor": deleted[JANITOR],
            "tasks refused by a full quota": len(list(refused)),
            "Jobs of high priority": jobs[BUSY],
            "backfills of a costly spec": answers[COSTLY],
        }


@contextmanager
def _no_room_for_jobs(cluster: Cluster, namespace: str) -> Iterator[None]:
    cluster.create(
        {
            "apiVersion": "v1",
            "kind": "ResourceQuota",
            "metadata": {"name": "full", "namespace": namespace},
            "spec": {"hard": {"count/jobs.batch": "0"}},
        }
    )
    wait_for(
        lambda: (cluster.get("ResourceQuota", "full", namespace) or {})["status"].get("used"),
        "the quota to take effect",
    )
    yield
    cluster.delete("ResourceQuota", "full", namespace)


def _backfill_of_ten_years() -> str:
    now = datetime.now(UTC)
    start, end = (f"{time:%Y-%m-%dT%H:%M:%SZ}" for time in (now - timedelta(days=3650), now))
    return f"backfill {start} {end}"
