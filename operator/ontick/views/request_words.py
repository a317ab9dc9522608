"""Parameters, suspensions and who asked for them, in words."""

import shlex
from collections.abc import Iterator, Mapping
from datetime import datetime

from ontick.api.spec import Parameter
from ontick.api.status import Backfill, Requested, Run
from ontick.api.task import ScheduledTask
from ontick.core.runs.requesters import who_and_why
from ontick.views.run_words import stamp
from ontick.views.words import relative


def assignments(values: Mapping[str, str] | None) -> str:
    """As a request writes them: `CUSTOMER=acme TITLE='two words'`."""
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in (values or {}).items())


def asked_for(work: Run | Backfill) -> str:
    """Its values, who asked for it and why. Empty for a scheduled run."""
    return "; ".join(filter(None, (assignments(work.parameters), who_and_why(work))))


def declaration(parameter: Parameter) -> str:
    parts = [assignments({parameter.name: parameter.default})]
    if parameter.choices:
        parts.append(f"one of {', '.join(map(shlex.quote, parameter.choices))}")
    if parameter.pattern:
        parts.append(f"matches {parameter.pattern}")
    return "; ".join(filter(None, (*parts, parameter.description)))


def suspensions(task: ScheduledTask, now: datetime) -> Iterator[str]:
    """For each suspension that is in force: until when, by whom and why."""
    status = task.status
    if task.spec.suspend:
        yield with_requester("until resumed", status.spec_suspension)
    if until := status.suspended_until:
        yield with_requester(f"until {stamp(until)} ({relative(until, now)})", status.suspension)


def with_requester(text: str, requested: Requested | None) -> str:
    return ", ".join(filter(None, (text, who_and_why(requested))))
