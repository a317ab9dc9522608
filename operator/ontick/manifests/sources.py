"""From the paths given with `-f` to the text of each document in them."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

MAX_FILE_BYTES = 32 * 2**20
MAX_DOCUMENTS = 100_000
MAX_LINES = 2_000_000
MAX_VALUES = 1_000_000
STDIN = "<stdin>"

_SUFFIXES = (".yaml", ".yml", ".json")
_SEPARATOR = re.compile(r"^---(?:[ \t]*\n|[ \t]+|\Z)", re.MULTILINE)
# One of these comes before each value. Counting them takes no parser, so a refusal is quick.
_VALUE_MARKS = (",", "[", "{", *(mark + space for mark in ":-?" for space in " \t\n"))
_SPACE = re.compile(r"\s*")
_JSON_ESCAPE = re.compile(r"(?:\\\\)++|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}", re.IGNORECASE)


class SourceError(Exception):
    """A file that cannot be read."""


class Piece(NamedTuple):
    """The text of one document, and where it stands in its file."""

    line: int
    span: slice
    text: str


def files_in(paths: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each file's name, and whether it was found in a folder rather than named."""
    for path in dict.fromkeys(paths):
        if path == "-":
            yield STDIN, False
        elif (folder := Path(path)).is_dir():
            for file in sorted(folder.rglob("*")):
                hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
                if file.suffix.lower() in _SUFFIXES and not hidden and not file.is_dir():
                    yield str(file), True
        else:
            yield path, False


def read_text(file: str) -> str:
    try:
        with sys.stdin.buffer if file == STDIN else Path(file).open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise SourceError(f"larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise SourceError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SourceError("not UTF-8 text; save it as UTF-8") from None


def check_size(text: str) -> None:
    """Raises SourceError for a text that is within MAX_FILE_BYTES, but would take long to parse."""
    if text.count("\n") > MAX_LINES:
        raise SourceError(f"has more than {MAX_LINES:,} lines; split it")
    if sum(map(text.count, _VALUE_MARKS)) > MAX_VALUES:
        raise SourceError(f"has more than {MAX_VALUES:,} fields and list items; split it")


def split(text: str) -> Iterator[Piece]:
    """Each document, cut apart first so that one fault hides no others. Raises SourceError."""
    json_spans = _json_values(text)
    spans = json_spans or list(islice(_yaml_documents(text), MAX_DOCUMENTS + 1))
    if len(spans) > MAX_DOCUMENTS:
        raise SourceError(f"has more than {MAX_DOCUMENTS:,} documents; split it")
    line, counted_to = 1, 0
    for span in spans:
        line += text.count("\n", counted_to, span.start)
        counted_to = span.start
        document = _JSON_ESCAPE.sub(_as_yaml_escape, text[span]) if json_spans else text[span]
        yield Piece(line, span, document)


def _yaml_documents(text: str) -> Iterator[slice]:
    start = 0
    for separator in _SEPARATOR.finditer(text):
        yield slice(start, separator.start())
        start = separator.end()
    yield slice(start, len(text))


def _json_values(text: str) -> list[slice]:
    """The values of a stream of JSON, as `jq` writes one; none if the text is anything else."""
    spans: list[slice] = []
    end, decoder = 0, json.JSONDecoder()
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        try:
            _, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            return []
        spans.append(slice(start, end))
        if len(spans) > MAX_DOCUMENTS:
            break
    return spans


def _as_yaml_escape(escape: re.Match[str]) -> str:
    """JSON is YAML, but for its pairs of surrogates."""
    if escape[0].startswith("\\\\"):
        return escape[0]
    return "\\U{:08x}".format(ord(json.loads(f'"{escape[0]}"')))
