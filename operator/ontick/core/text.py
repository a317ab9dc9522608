"""Bounding text that others wrote, by the room it takes once the API server has stored it."""

from collections.abc import Iterable

from ontick.api.limits import MAX_MESSAGE

_CUT = "..."
_DEAREST = 6  # The bytes of an escape such as \u003c.


def fits(text: str, limit: int) -> bool:
    return len(text) * _DEAREST <= limit or _fitting(text, limit) == len(text)


def head(text: str, limit: int = MAX_MESSAGE) -> str:
    """`text`, or as much of its beginning as fits."""
    if fits(text, limit):
        return text
    return text[: _fitting(text, limit - len(_CUT))] + _CUT


def tail(text: str, limit: int = MAX_MESSAGE) -> str:
    """`text`, or as much of its end as fits."""
    return head(text[::-1], limit)[::-1]


def sentence(text: str) -> str:
    """`text` bounded, on one line, and with nothing that a terminal would act on."""
    if not text.isprintable():
        text = "".join(c if c.isprintable() else "\ufffd" for c in " ".join(text.split()))
    return head(text)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _fitting(characters: Iterable[str], limit: int) -> int:
    """How many of `characters` fit in `limit` bytes of JSON as Go writes it."""
    count = 0
    for character in characters:
        if character in '"\\\n\r\t':
            limit -= 2
        elif character < " " or character in "<>&\u2028\u2029":
            limit -= _DEAREST
        else:
            limit -= len(character.encode(errors="replace"))
        if limit < 0:
            break
        count += 1
    return count
