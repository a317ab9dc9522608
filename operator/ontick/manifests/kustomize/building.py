"""Running Kustomize on files as they will be, without touching the real ones."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import yaml

from ontick.api.model import Json
from ontick.manifests.faults import ManifestError
from ontick.manifests.kubectl_yaml import load
from ontick.manifests.sources import SourceError, split


class BuildError(Exception):
    """Kustomize failed. The message is its own."""


def find_kustomize() -> list[str]:
    for command in (["kustomize", "build"], ["kubectl", "kustomize"]):
        if shutil.which(command[0]):
            return command
    raise ManifestError(
        "a conversion is checked by building the folder, and neither kustomize nor kubectl is on "
        "the PATH; install one, or name the command with --build-with"
    )


class Workspace:
    """A view of the file system under `root`, in which files can be replaced.

    The folders on the way to a kustomization are real, and all else is a link to the original.
    So a path such as `../../shared` leads where it should, and nothing large is copied.
    """

    def __init__(self, root: Path, command: Sequence[str], folders: Iterable[Path]) -> None:
        self._root, self._command = root.resolve(), command
        self._real: set[Path] = set()
        for folder in folders:
            self._make_real(folder)

    def replace(self, texts: dict[Path, str]) -> None:
        for file, text in texts.items():
            self._make_real(file.parent)
            self._inside(file).unlink(missing_ok=True)  # Never write through a link.
            self._inside(file).write_text(text, "utf-8")

    def build(self, folder: Path) -> list[Json]:
        """Raises BuildError."""
        follow_links = "--load-restrictor=LoadRestrictionsNone"
        result = subprocess.run(
            [*self._command, follow_links, str(self._inside(folder))],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if result.returncode:
            lines = result.stderr.replace(str(self._root), "").splitlines()
            raise BuildError(" ".join(line.strip() for line in lines if not line.startswith("#")))
        try:
            documents = [load(piece.text) for piece in split(result.stdout)]
        except (SourceError, yaml.YAMLError) as error:
            raise BuildError(f"cannot read what the build printed: {error}") from None
        return [data for data in documents if isinstance(data, dict)]

    def _inside(self, path: Path) -> Path:
        return self._root / path.relative_to(path.anchor)

    def _make_real(self, folder: Path) -> None:
        for each in (*reversed(folder.parents), folder):
            if each in self._real:
                continue
            self._real.add(each)
            if (inside := self._inside(each)).is_symlink():
                inside.unlink()
            inside.mkdir(exist_ok=True)
            with suppress(FileNotFoundError, PermissionError):
                for entry in list(each.iterdir()):
                    # A link of the user's must lead to the replaced file, not to the original.
                    real = Path(os.path.realpath(entry))
                    target = self._inside(real) if entry.is_symlink() else entry
                    (inside / entry.name).symlink_to(target)
