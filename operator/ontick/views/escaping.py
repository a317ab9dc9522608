"""Other people's text, made safe to show."""

import re

# C0 and C1 controls, line separators, overrides of the writing direction, and stray surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, *, keep: str = "") -> str:
    r"""`text` with each control character spelt out, as in `\x1b`, but for those in `keep`."""
    return _UNPRINTABLE.sub(
        lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text
    )
