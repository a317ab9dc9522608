"""Parameters, and who asked for something, in words."""

import shlex
from collections.abc import Mapping

from ontick.api.spec import Parameter
from ontick.api.status import Backfill, Requested, Run
from ontick.core.runs.requesters import who_and_why


def assignments(values: Mapping[str, str] | None) -> str:
    """As a request writes them: `CUSTOMER=acme TITLE='two words'`."""
    return " ".join(f"{name}={shlex.quote(value)}" for name, value in (values or {}).items())


def asked_for(work: Run | Backfill) -> str:
    """Its values, who asked for it and why, and who cancelled it. Often empty."""
    by = work.cancelled_by if isinstance(work, Run) else None
    parts = assignments(work.parameters), who_and_why(work), by and f"cancelled by {by}"
    return "; ".join(filter(None, parts))


def declaration(parameter: Parameter) -> str:
    name, default = parameter.name, parameter.default
    parts = [name if default is None else assignments({name: default})]
    if parameter.choices:
        parts.append(f"one of {', '.join(map(shlex.quote, parameter.choices))}")
    if parameter.pattern:
        parts.append(f"matches {parameter.pattern}")
    return "; ".join(filter(None, (*parts, parameter.description)))


def with_requester(text: str, requested: Requested | None) -> str:
    return ", ".join(filter(None, (text, who_and_why(requested))))
