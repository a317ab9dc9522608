"""The two forms in which a log is sent: plain text, and the events that the page's script reads."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from ontick.console.storage.tables import LogState
from ontick.console.web.reading.history import StoredAttempt
from ontick.console.web.reading.pod_logs import Gap, Offset, Piece, Source
from ontick.console.web.reading.stored_logs import end_of, pieces_of
from ontick.views.escaping import plain

_SHOWN_BYTES = 1 << 20
_GAPS = {
    Gap.START: "Earlier lines are left out. The command ontick logs shows them.",
    Gap.ROTATION: "Lines may be missing here: the log was rotated, or the container restarted.",
}
_STORED_GAPS = {
    LogState.TRUNCATED: "Earlier lines were not kept.",
    LogState.ROTATED: "Earlier lines are missing: the node rotated the log.",
}


class Place(NamedTuple):
    """How far a reader has come, and in which container's log."""

    source: str
    offset: Offset

    def text(self) -> str:
        return f"{self.source} {self.offset.time.isoformat()} {self.offset.lines}"

    @classmethod
    def parse(cls, text: str) -> "Place":
        try:
            source, time, lines = text.split()
            if (instant := datetime.fromisoformat(time)).tzinfo and instant.year in range(2, 9999):
                return cls(source, Offset(instant, int(lines)))
        except ValueError:
            pass
        raise ValueError("must be the value of after in an earlier event")


class LogFormat(Protocol):
    @property
    def content_type(self) -> str: ...

    def stored(self, attempt: StoredAttempt, compressed: bytes) -> Iterator[str]: ...

    def live(self, source: Source, piece: Piece) -> str: ...


@dataclass(frozen=True)
class Text:
    raw: bool
    content_type = "text/plain; charset=utf-8"

    def stored(self, attempt: StoredAttempt, compressed: bytes) -> Iterator[str]:
        return map(self._clean, pieces_of(compressed))

    def live(self, source: Source, piece: Piece) -> str:
        return self._clean(piece.text)

    def _clean(self, text: str) -> str:
        return text if self.raw else plain(text)


class Events:
    content_type = "application/jsonl; charset=utf-8"

    def stored(self, attempt: StoredAttempt, compressed: bytes) -> Iterator[str]:
        text, is_cut = end_of(compressed, _SHOWN_BYTES)
        gap = "Earlier lines are in the plain text." if is_cut else None
        gap = gap or _STORED_GAPS.get(attempt.log_state)
        yield _event(container=attempt.container, gap=gap, text=plain(text), stored=True)

    def live(self, source: Source, piece: Piece) -> str:
        gap = _GAPS[piece.gap_before] if piece.gap_before else None
        after = Place(source.name, piece.end).text() if piece.end else None
        return _event(container=source.container, gap=gap, text=plain(piece.text), after=after)


def _event(**fields: object) -> str:
    return json.dumps({name: value for name, value in fields.items() if value is not None}) + "\n"
