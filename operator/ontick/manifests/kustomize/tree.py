"""The kustomizations in a folder, and the files that each of them names."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from ontick.api.model import Json
from ontick.manifests.kubectl_yaml import load
from ontick.manifests.sources import SourceError, read_text

_FILE_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_INCLUDING = ("resources", "bases", "components")


@dataclass(frozen=True)
class Kustomization:
    file: Path
    data: Json

    @property
    def folder(self) -> Path:
        return self.file.parent

    @property
    def is_component(self) -> bool:
        return self.data.get("kind") == "Component"

    def entries(self, *fields: str) -> list[Any]:
        lists = (self.data.get(field) for field in fields)
        return [entry for each in lists if isinstance(each, list) for entry in each]

    def locate(self, entry: Any) -> Path | None:
        """The local file or folder that `entry` names, if it names one."""
        if not isinstance(entry, str) or not os.path.exists(self.folder / entry):  # noqa: PTH110
            return None  # Unlike Path.exists, this takes a long inline patch for a missing file.
        return (self.folder / entry).resolve()

    def included(self) -> list[Path]:
        """The local files and folders from which its objects come."""
        return [path for entry in self.entries(*_INCLUDING) if (path := self.locate(entry))]


def kustomization_file(folder: Path) -> Path | None:
    return next((folder / name for name in _FILE_NAMES if (folder / name).is_file()), None)


def kustomization_files(folder: Path, depth: int | None = None) -> Iterator[Path]:
    """Those in `folder` and up to `depth` levels below, but not in hidden folders."""
    for parent, folders, files in os.walk(folder):
        deepest = len(Path(parent).relative_to(folder).parts) == depth
        folders[:] = [] if deepest else sorted(name for name in folders if name[0] != ".")
        yield from [Path(parent, name) for name in _FILE_NAMES if name in files][:1]


def bases_first(kustomizations: list[Kustomization]) -> list[Kustomization]:
    """Each after those that it includes. A cycle is left for Kustomize to report."""
    waiting, ordered = {each.folder: each for each in kustomizations}, []

    def visit(folder: Path) -> None:
        if kustomization := waiting.pop(folder, None):
            for included in kustomization.included():
                visit(included)
            ordered.append(kustomization)

    for each in kustomizations:
        visit(each.folder)
    return ordered


def kustomizations_outside(folder: Path) -> Iterator[Kustomization]:
    """The kustomizations outside `folder`: in its Git repository, or else close beside it."""
    root = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), None)
    for file in kustomization_files(root) if root else kustomization_files(folder.parent, depth=2):
        if not file.is_relative_to(folder):
            with suppress(SourceError, yaml.YAMLError):  # It is not ours to check.
                if isinstance(data := load(read_text(str(file))), dict):
                    yield Kustomization(file, data)
