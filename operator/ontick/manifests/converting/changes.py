"""Changes to files, held in memory until all of them can be written."""

import codecs
import difflib
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ontick.manifests.sources import read_text


class Changes:
    """Paths are resolved, so a change goes to the file behind a symbolic link."""

    def __init__(self) -> None:
        self.texts: dict[Path, str] = {}

    def read(self, file: Path) -> str:
        """The file as it will be. Raises SourceError."""
        return self.texts[file] if file in self.texts else read_text(str(file))

    def write(self, file: Path, text: str) -> None:
        if file.exists() and text == read_text(str(file)):
            self.texts.pop(file, None)
        else:
            self.texts[file] = text

    def diff(self) -> Iterator[str]:
        for file, text in sorted(self.texts.items()):
            name = os.path.relpath(file)
            old, old_name = (read_text(str(file)), name) if file.exists() else ("", os.devnull)
            before, after = old.splitlines(), text.splitlines()
            yield from difflib.unified_diff(before, after, old_name, name, lineterm="")

    def save(self) -> None:
        """Write every file, or raise OSError and leave every file as it was."""
        with _uninterrupted(), ExitStack() as undo:
            drafts = {file: self._write_draft(file, undo) for file in self.texts}
            for file, draft in drafts.items():
                old = file.read_bytes() if file.exists() else None
                draft.replace(file)
                if old is None:
                    undo.callback(file.unlink)
                else:
                    undo.callback(file.write_bytes, old)
            undo.pop_all()

    def _write_draft(self, file: Path, undo: ExitStack) -> Path:
        """Write the new text beside the file, with its mode, line ends and byte-order mark."""
        for folder in reversed(file.parents):
            if not folder.exists():
                folder.mkdir()
                undo.callback(folder.rmdir)
        old = file.read_bytes() if file.exists() else b""
        draft = file.with_name(f".{file.name}.{os.getpid()}")
        draft.touch(exist_ok=False)
        undo.callback(draft.unlink, missing_ok=True)
        encoding = "utf-8-sig" if old.startswith(codecs.BOM_UTF8) else "utf-8"
        with draft.open("w", encoding=encoding, newline="\r\n" if b"\r\n" in old else "\n") as out:
            if file.exists():
                shutil.copymode(file, draft)
            out.write(self.texts[file])
        return draft


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and its like until the end of the block."""
    held = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, held)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
