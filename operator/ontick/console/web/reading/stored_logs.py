"""Stored logs. One may have 16 MiB, so it is never unpacked whole."""

import codecs
import zlib
from collections.abc import Iterator

from sqlalchemy import Connection, LargeBinary, select, type_coerce

from ontick.console.storage.tables import attempts
from ontick.console.web.reading.history import StoredRun

_PIECE_BYTES = 256 << 10


def compressed_log(connection: Connection, run: StoredRun, number: int) -> bytes | None:
    query = select(type_coerce(attempts.c.log, LargeBinary))
    log: bytes | None = connection.scalar(
        query.where(attempts.c.run == run.id, attempts.c.number == number)
    )
    return log


def pieces_of(compressed: bytes) -> Iterator[str]:
    """Each ends with a line, unless that line is longer than a piece."""
    rest = ""
    for text in codecs.iterdecode(_unpacked(compressed), "utf-8"):
        lines, newline, rest = (rest + text).rpartition("\n")
        yield lines + newline
        if len(rest) > _PIECE_BYTES:
            yield rest
            rest = ""
    yield rest


def end_of(compressed: bytes, size: int) -> tuple[str, bool]:
    """The last `size` bytes, and whether there are more."""
    end, total = b"", 0
    for piece in _unpacked(compressed):
        end, total = (end + piece)[-size:], total + len(piece)
    return end.decode(errors="ignore"), total > size


def _unpacked(compressed: bytes) -> Iterator[bytes]:
    stream = zlib.decompressobj()
    while piece := stream.decompress(compressed, _PIECE_BYTES):
        compressed = stream.unconsumed_tail
        yield piece
