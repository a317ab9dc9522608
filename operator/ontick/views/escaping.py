"""Other people's text, made safe to show."""

import re

# C0 and C1 controls, line separators, overrides of the writing direction, and stray surrogates.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ESCAPE = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]"  # A control sequence, such as a colour.
    r"|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"  # A command, such as a link or a title.
    r"|\x1b[ -/]*[0-~]|[\x0e\x0f]"  # Others, such as the choice of a character set.
)


def plain(output: str) -> str:
    r"""A program's output without colours. Of a line that `\r` redraws, the last state is left."""
    lines = _ESCAPE.sub("", output).split("\n")
    last_states = (line.rstrip("\r").rpartition("\r")[2] for line in lines)
    return printable("\n".join(last_states), keep="\n\t")


def printable(text: str, *, keep: str = "") -> str:
    r"""`text` with each control character spelt out, as in `\x1b`, but for those in `keep`."""
    return _UNPRINTABLE.sub(
        lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text
    )
