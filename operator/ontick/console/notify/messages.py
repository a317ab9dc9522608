"""The words of a notification, and its fields for programs."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

from ontick.api.model import Json
from ontick.api.names import task_label
from ontick.api.reasons import ProblemType
from ontick.api.scalars import format_instant
from ontick.console.notify.delivery import Destination, Message, Tone
from ontick.console.notify.events import Event
from ontick.console.notify.outbox import Unsent
from ontick.views.about import About
from ontick.views.escaping import printable
from ontick.views.words import counted

_MOST_SEPARATE = 3
_MOST_LISTED = 10
_SHORTEST_LINE, _LONGEST_LISTED = 60, 200
_SPARE = 0.1  # Of a service's limit, for the escapes that Apprise adds.
_CUT = "..."
_TONES = {
    Event.RECOVERED: Tone.SUCCESS,
    Event.RESOLVED: Tone.SUCCESS,
    Event.MISSED: Tone.WARNING,
    Event.LATE: Tone.WARNING,
}
# Some services act on @name, <tag> and [text](link) even in plain text. A zero-width space
# after the first character stops that. An e-mail address stays as it is.
_ACTIVE = re.compile(r"(?<![A-Za-z0-9])@(?=\S)|@(?=everyone|here)|<(?=\S)|\](?=[(\[:])")


class _Whole(str):
    """A line that is never cut, because half of a link would lead somewhere else."""

    __slots__ = ()


@dataclass(frozen=True)
class Writer:
    base_url: str
    cluster: str
    destination: Destination

    def group(self, unsent: Sequence[Unsent]) -> Iterator[list[Unsent]]:
        """What each message is about, in the order to send them."""
        by_event = defaultdict(list)
        for item in unsent:
            by_event[item.event].append(item)
        for items in by_event.values():
            size = (self.destination.most_tasks or len(items)) if len(items) > _MOST_SEPARATE else 1
            yield from (items[first : first + size] for first in range(0, len(items), size))

    def about_one(self, item: Unsent, output: str | None) -> Message:
        detail, title = item.update.detail, f"{item.event}: {_name(item)}"
        lines = [f"{_name(item)}: {_summary(item)}."]
        if amount := _amount([item]):
            lines.append(f"{amount} since the last message.")
        lines.append(f"Seen at {format_instant(detail.time.replace(microsecond=0))}.")
        lines += [_Whole(self._link(item)), *_about(detail.about)]
        room = self._room(title)
        body = _fit(lines, room * 2 // 3 if output else room)
        if output:
            body += "\n\nThe end of its output:\n"
            text = _as_text(output.replace("\r\n", "\n"), keep="\n\t")
            left = max(room - len(body), _SHORTEST_LINE)
            body += text if len(text) <= left else _CUT + text[len(_CUT) - left :]
        fields = self._fields(item)
        return Message(title, body, _tone(item), fields | {"tasks": [fields]})

    def about_many(self, items: Sequence[Unsent]) -> Message:
        event, tasks = items[0].event, counted(len(set(map(_name, items))), "task")
        title, amount = f"{event}: {tasks}", _amount(items)
        where = f"{tasks} in {counted(len({item.namespace for item in items}), 'namespace')}"
        reasons = Counter(item.update.detail.reason for item in items).most_common()
        link = self.base_url + ("/runs?state=Failed" if event == Event.FAILED else "/")
        for listed in range(min(len(items), _MOST_LISTED), -1, -1):
            lines = [f"{amount}, of {where}." if amount else f"{where}."]
            lines.append(", ".join(f"{reason}: {n:,}" for reason, n in reasons) + ".")
            for item in items[:listed]:
                lines += [
                    f"{_name(item)}: {_summary(item)}",
                    *_about(item.update.detail.about, "  "),
                ]
            lines += [f"And {len(items) - listed:,} more."] if len(items) > listed else []
            body = _cut([*lines, _Whole(link)], _LONGEST_LISTED)
            if len(body) <= self._room(title):
                break
        fields = {"event": event, "link": link, "tasks": [self._fields(item) for item in items]}
        return Message(title, body, _tone(items[0]), fields)

    def _room(self, title: str) -> int:
        return int(self.destination.room * (1 - _SPARE)) - len(title)

    def _link(self, item: Unsent) -> str:
        """A task that is made again gives out the same ids, so a run's link says which is meant."""
        detail, page = item.update.detail, f"{self.base_url}/tasks/{_name(item)}"
        if not detail.run:
            return page
        which = {name: v for name, v in (("uid", detail.task_uid), ("slot", detail.slot)) if v}
        return f"{page}/runs/{detail.run}?{urlencode(which, safe=':')}".rstrip("?")

    def _fields(self, item: Unsent) -> Json:
        detail = item.update.detail
        key = f"ontick/{self.cluster}/{item.namespace}/{task_label(item.task)}/{item.problem}"
        return {
            "event": item.event,
            "problem": item.problem if detail.listed else None,
            "key": key if detail.listed else None,
            "namespace": item.namespace,
            "task": item.task,
            "run": detail.run,
            "reason": detail.reason,
            "count": item.update.times,
            **detail.about._asdict(),
            "link": self._link(item),
        }


def trial_messages(base_url: str, destination: Destination) -> Iterator[Message]:
    """An incident that a test opens is closed again."""
    fields = {"event": "Test", "key": "ontick/test", "link": f"{base_url}/", "tasks": []}
    for tone in (Tone.INFO, Tone.SUCCESS) if destination.pages else (Tone.INFO,):
        yield Message("Test from ontick", f"This route works.\n{base_url}/", tone, fields)


def _name(item: Unsent) -> str:
    return f"{item.namespace}/{item.task}"


def _tone(item: Unsent) -> Tone:
    return _TONES.get(item.event, Tone.FAILURE)


def _summary(item: Unsent) -> str:
    detail = item.update.detail
    text = _as_text(detail.message).rstrip(".")
    if item.update.ends:
        return text if item.event == Event.RECOVERED else f"{item.problem} has ended. {text}"
    return text if item.event == Event.FAILED else f"{text} ({detail.reason})"


def _amount(items: Sequence[Unsent]) -> str | None:
    """How often it happened, where the rest of the message does not say that."""
    first, times = items[0], sum(item.update.times for item in items)
    if times <= (0 if first.update.ends else 1):
        return None
    problems = {item.problem for item in items}
    if problems == {ProblemType.FAILING}:
        return f"{counted(times, 'run')} failed"
    if problems == {ProblemType.MISSING_SLOTS}:
        return f"{counted(times, 'slot')} missed"
    return f"It happened {counted(times, 'time')}" if len(items) == 1 else None


def _about(about: About, indent: str = "") -> Iterator[str]:
    if about.owner:
        yield f"{indent}Owner: {_as_text(about.owner)}"
    if link := about.runbook_link:
        yield _Whole(f"{indent}Runbook: {_as_text(link.replace('/@', '/%40'))}")
    elif about.runbook:
        yield f"{indent}Runbook: {_as_text(about.runbook)}"
    if about.description:
        yield f"{indent}Description: {_as_text(about.description)}"


def _fit(lines: Sequence[str], room: int) -> str:
    """The longest lines are cut first, so that each keeps its beginning."""
    longest = max(map(len, lines))
    while len(text := _cut(lines, longest)) > room and longest > _SHORTEST_LINE:
        longest -= 10
    return text


def _cut(lines: Sequence[str], longest: int) -> str:
    return "\n".join(
        line if isinstance(line, _Whole) or len(line) <= longest else line[:longest] + _CUT
        for line in lines
    )


def _as_text(text: str, *, keep: str = "") -> str:
    return _ACTIVE.sub("\\g<0>\N{ZERO WIDTH SPACE}", printable(text, keep=keep))
