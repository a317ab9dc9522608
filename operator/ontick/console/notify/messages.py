"""The words of a notification."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ontick.api.scalars import format_instant
from ontick.console.notify.delivery import Message, Tone
from ontick.console.notify.events import Event
from ontick.console.notify.outbox import Unsent
from ontick.core.text import head
from ontick.views.escaping import printable
from ontick.views.words import counted

_MOST_SEPARATE = 3
_MOST_LISTED = 10
_TONES = {Event.RECOVERED: Tone.SUCCESS, Event.MISSED: Tone.WARNING}
# Chat services act on these even in plain text. A zero-width space after the @ stops that.
_MENTION = re.compile(r"@(?=everyone|here|channel|all\b|[&!]?[0-9]{15})", re.IGNORECASE)


def compose(unsent: Sequence[Unsent], base_url: str) -> Iterator[tuple[Message, list[Unsent]]]:
    """The messages in the order to send them, each with the part of `unsent` that it covers."""
    for event in Event:
        items = [item for item in unsent if item.event == event]
        items.sort(key=lambda item: (item.time, item.namespace, item.task))
        if len(items) > _MOST_SEPARATE:
            yield _about_many(event, items, base_url), items
        else:
            yield from ((_about_one(item, base_url), [item]) for item in items)


def trial_message(base_url: str) -> Message:
    return Message("Test from ontick", f"This route works.\n{base_url}/", Tone.INFO)


def _about_one(item: Unsent, base_url: str) -> Message:
    detail, time = item.detail, format_instant(item.time.replace(microsecond=0))
    lines = [f"{_name(item)}: {_summary(item)}."]
    if item.count > 1:
        lines.append(f"{_amount(item.event, item.count)} since the last message.")
    lines.append(f"Seen at {time}.")
    run = f"/runs/{detail.run}" if detail.run else ""
    lines.append(f"{base_url}/tasks/{_name(item)}{run}")
    if detail.output:
        output = _as_text(detail.output.replace("\r\n", "\n"), keep="\n\t")
        lines += ["", "The end of its output:", output]
    return _message(item.event, _name(item), lines)


def _about_many(event: Event, items: Sequence[Unsent], base_url: str) -> Message:
    tasks, total = counted(len(items), "task"), sum(item.count for item in items)
    namespaces = counted(len({item.namespace for item in items}), "namespace")
    lines = [f"{_amount(event, total)}, of {tasks} in {namespaces}."]
    if reasons := Counter(filter(None, (item.detail.reason for item in items))):
        lines.append(", ".join(f"{reason}: {n:,}" for reason, n in reasons.most_common()) + ".")
    lines += [f"{_name(item)}: {head(_summary(item), 140)}" for item in items[:_MOST_LISTED]]
    if len(items) > _MOST_LISTED:
        lines.append(f"And {len(items) - _MOST_LISTED:,} more.")
    lines.append(base_url + ("/runs?state=Failed" if event == Event.FAILED else "/"))
    return _message(event, tasks, lines)


def _message(event: Event, subject: str, lines: Sequence[str]) -> Message:
    return Message(f"{event}: {subject}", "\n".join(lines), _TONES.get(event, Tone.FAILURE))


def _name(item: Unsent) -> str:
    return f"{item.namespace}/{item.task}"


def _summary(item: Unsent) -> str:
    detail = item.detail
    reason = f" ({detail.reason})" if detail.reason else ""
    run = f"Run {detail.run}" if detail.run else "A run that is no longer listed"
    if item.event == Event.RECOVERED:
        return f"{run} succeeded"
    if item.event == Event.FAILED:
        code = "" if detail.exit_code is None else f", exit code {detail.exit_code}"
        attempt = f". Attempt {detail.attempt} ended with {detail.attempt_reason}{code}"
        return f"{run} failed{reason}{attempt if detail.attempt else ''}"
    # Only missed slots can come without a message: the status keeps it for the last stretch alone.
    return _as_text(detail.message or "Slots were missed").rstrip(".") + reason


def _amount(event: Event, count: int) -> str:
    match event:
        case Event.FAILED:
            return f"{counted(count, 'run')} failed"
        case Event.MISSED:
            return f"{counted(count, 'slot')} missed"
    return f"{event} {counted(count, 'time')}"


def _as_text(text: str, *, keep: str = "") -> str:
    return _MENTION.sub("@\N{ZERO WIDTH SPACE}", printable(text, keep=keep))
