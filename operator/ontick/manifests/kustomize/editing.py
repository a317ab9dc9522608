"""Editing the files of a Kustomize folder: resources, patches, selectors and kustomizations."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ontick.api.model import Json
from ontick.api.spec import FollowMode
from ontick.manifests.converting.changes import Changes
from ontick.manifests.converting.cronjobs import RENAMES, identity
from ontick.manifests.converting.documents import DocumentConverter
from ontick.manifests.converting.rewriting import Rewrite, rewrite_file
from ontick.manifests.documents import Document, Reader
from ontick.manifests.faults import Fault, FileFault
from ontick.manifests.kubectl_yaml import dump
from ontick.manifests.kustomize import patches
from ontick.manifests.kustomize.component import add_component, is_generated
from ontick.manifests.kustomize.selectors import selecting_tasks, uncopyable_fields
from ontick.manifests.kustomize.tree import Kustomization, kustomization_file
from ontick.manifests.sources import SourceError

_PATCH_LISTS = ("patches", "patchesJson6902", "patchesStrategicMerge")
_SELECTOR_LISTS = ("replacements", "vars", "labels")
_CONFIG_LISTS = ("transformers", "configurations")

Change = Callable[[Any], Any]
"""From what a document says to what it should say."""


@dataclass
class Editor:
    """Changes only files inside `folder`, and puts the faults that it finds into the reader."""

    folder: Path
    component: Path
    resources: DocumentConverter
    changes: Changes = field(default_factory=Changes)
    visited: set[Path] = field(default_factory=set)
    """The files that it has read."""

    @property
    def reader(self) -> Reader:
        return self.resources.reader

    @property
    def mode(self) -> FollowMode | None:
        return self.resources.converter.mode

    def report(self, file: Path, message: str, *, warning: bool = False) -> None:
        self.reader.file_faults.append(FileFault(_shown(file), None, Fault((), message, warning)))

    def documents(self, file: Path) -> list[Document]:
        self.visited.add(file)
        try:
            return list(self.reader.parse(_shown(file), self.changes.read(file)))
        except SourceError as error:
            self.report(file, str(error))
            return []

    def read_kustomization(self, file: Path) -> Kustomization:
        found = (each.data for each in self.documents(file.resolve()))
        return Kustomization(file, next((data for data in found if isinstance(data, dict)), {}))

    def convert_resources(self, kustomizations: list[Kustomization]) -> None:
        listed = dict.fromkeys(path for each in kustomizations for path in each.included())
        files = [path for path in listed if self._is_ours(path) and _may_matter(path)]
        documents = {file: self.documents(file) for file in files}
        for document in (each for in_file in documents.values() for each in in_file):
            self.resources.find_followers(document)
        for file, in_file in documents.items():
            self._write(file, map(self.resources.convert, in_file))
        for kustomization in kustomizations:
            if self.changes.texts.keys() & set(kustomization.included()):
                self.use_component(kustomization)

    def convert_patches(self, kustomization: Kustomization) -> None:
        """Those in the kustomization itself, and those in the files that it names."""

        def change(data: Json) -> Json:
            data = dict(data)
            for name in (*_PATCH_LISTS, *_SELECTOR_LISTS, *_CONFIG_LISTS):
                if isinstance(data.get(name), list):
                    data[name] = [self._entry(kustomization, name, each) for each in data[name]]
            return data

        self._edit_kustomization(kustomization, change)

    def use_component(self, kustomization: Kustomization) -> None:
        """It goes first, so that the other components' patches and labels know tasks too."""
        listed = filter(None, map(kustomization.locate, kustomization.entries("components")))
        files = filter(None, map(kustomization_file, listed))
        if any(map(is_generated, files)):
            return
        add_component(self.component, self.changes)
        entry = os.path.relpath(self.component, kustomization.folder)

        def change(data: Json) -> Json:
            others = [each for each in data.get("components") or () if each != entry]
            return data | {"components": [entry, *others]}

        self._edit_kustomization(kustomization, change)

    def append(self, kustomization: Kustomization, name: str, entry: Any) -> None:
        self._edit_kustomization(
            kustomization, lambda data: data | {name: [*(data.get(name) or ()), entry]}
        )

    def add_task(self, kustomization: Kustomization, task: Json) -> None:
        stem, number = f"{identity(task)[1]}-task", 1
        file = kustomization.folder / f"{stem}.yaml"
        while file.exists() or file in self.changes.texts:
            number += 1
            file = file.with_name(f"{stem}-{number}.yaml")
        self.changes.write(file, dump(task))
        self.append(kustomization, "resources", file.name)
        self.use_component(kustomization)

    def _entry(self, kustomization: Kustomization, name: str, entry: Any) -> Any:
        if name in _PATCH_LISTS and isinstance(entry, dict):
            return self._patch_entry(kustomization, entry)
        if name in _PATCH_LISTS:
            return self._file_or_text(kustomization, entry, lambda each: self._patch(each, None))
        if name in _CONFIG_LISTS:
            return self._file_or_text(
                kustomization, entry, lambda each: self._config(kustomization, each)
            )
        if isinstance(entry, dict) and name == "replacements" and "path" in entry:
            self._file_or_text(
                kustomization, entry["path"], lambda each: self._selectors(kustomization, each)
            )
        return self._selectors(kustomization, entry)

    def _config(self, kustomization: Kustomization, config: Any) -> Any:
        if isinstance(config, dict) and config.get("kind") == "PatchTransformer":
            return self._patch_entry(kustomization, config)
        return self._selectors(kustomization, config)

    def _selectors(self, kustomization: Kustomization, data: Any) -> Any:
        if self.mode:
            return data
        for fault in uncopyable_fields(data):
            self.report(kustomization.file, fault.message)
        return selecting_tasks(data)

    def _patch_entry(self, kustomization: Kustomization, entry: Json) -> Json:
        target, seen = entry.get("target"), []

        def change(patch: Any) -> Any:
            seen.append(patch)
            return self._patch(patch, target)

        entry = entry | {
            key: self._file_or_text(kustomization, entry[key], change)
            for key in ("path", "patch")
            if key in entry
        }
        if not isinstance(target, dict):
            return entry
        if not self.mode:
            return entry | {"target": selecting_tasks(target)}
        if not target.get("kind") and any(map(patches.sets_cronjob_fields, seen)):
            # The task has the CronJob's name and labels, so this target would select it too.
            return entry | {"target": target | {"kind": "CronJob"}}
        return entry

    def _patch(self, patch: Any, target: Any) -> Any:
        if not patches.is_for_cronjobs(patch, target):
            return patch
        if self.mode is None:
            return patches.for_tasks(patch)
        return patches.keeping_suspended(patch) if self.mode == FollowMode.EXCLUSIVE else patch

    def _file_or_text(self, kustomization: Kustomization, entry: Any, change: Change) -> Any:
        """Change the file that `entry` names, or `entry` itself if it is the YAML."""
        if file := kustomization.locate(entry):
            if self._is_ours(file):
                self._write(file, _rewrites(self.documents(file), change))
        elif isinstance(entry, str):
            documents = self.reader.parse(f"{_shown(kustomization.file)} (inline)", entry)
            return rewrite_file(entry, _rewrites(documents, change))
        return entry

    def _edit_kustomization(self, kustomization: Kustomization, change: Change) -> None:
        if self._is_ours(file := kustomization.file.resolve()):
            mappings = [each for each in self.documents(file) if isinstance(each.data, dict)]
            self._write(file, _rewrites(mappings, change))

    def _write(self, file: Path, rewrites: Iterable[Rewrite | None]) -> None:
        if found := [each for each in rewrites if each]:
            self.changes.write(file, rewrite_file(self.changes.read(file), found))

    def _is_ours(self, path: Path) -> bool:
        return path.is_relative_to(self.folder) and path.is_file()


def _rewrites(documents: Iterable[Document], change: Change) -> list[Rewrite]:
    rewrites = []
    for document in documents:
        old = [data for _, data in document.parts()]
        new = [change(data) for data in old]
        if new != old:
            is_object = any(isinstance(data, dict) and "spec" in data for data in new)
            rewrites.append(Rewrite(document, new, renames=RENAMES if is_object else {}))
    return rewrites


def _may_matter(resource: Path) -> bool:
    """Whether it may hold a CronJob or a `cronJobRef`. Parsing every resource would be slow."""
    return b"cronjob" in resource.read_bytes().lower()


def _shown(file: Path) -> str:
    return os.path.relpath(file)
