"""Converting a whole Kustomize folder, and proving the result by building it.

The proof is an equation. For every kustomization, building the converted folder must give the same
objects as converting the old build.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ontick.api import names
from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.converting.cronjobs import followed_by, full_name, identity, is_cronjob
from ontick.manifests.faults import ManifestError, dotted
from ontick.manifests.kubectl_yaml import dump
from ontick.manifests.kustomize.building import BuildError, Workspace
from ontick.manifests.kustomize.comparing import Difference, differences
from ontick.manifests.kustomize.component import is_generated
from ontick.manifests.kustomize.editing import Editor
from ontick.manifests.kustomize.tree import (
    Kustomization,
    bases_first,
    kustomization_files,
    kustomizations_outside,
)
from ontick.manifests.sources import files_in

_ADDED = "# Added by `ontick convert`, so that the task does here what the CronJob did.\n"
# One round may add a task, and the next may have to patch it.
_ROUNDS_OF_FIXES = 2
_CRONJOB = re.compile(rb"""^ *"?kind"?: *["']?CronJob""", re.MULTILINE)
_NOT_OURS = (
    "comes from a chart, a remote base or a file outside the folder, so it cannot be replaced; "
    "convert a folder that holds its file, or give a mode"
)


@dataclass
class FolderConversion:
    """After `run`, the editor holds the changes, and its reader holds the faults."""

    editor: Editor
    build_command: Sequence[str]
    notes: dict[str, list[str]] = field(default_factory=dict)
    """By the name of a built CronJob: what will differ."""

    def run(self) -> None:
        editor = self.editor
        files = (file for file in kustomization_files(editor.folder) if not is_generated(file))
        found = list(map(editor.read_kustomization, files))
        if not found:
            raise ManifestError(f"there is no kustomization.yaml in {editor.folder} or below")
        kustomizations = bases_first(found)
        editor.convert_resources(kustomizations)
        for kustomization in kustomizations:
            editor.convert_patches(kustomization)
        if not editor.reader.failed:
            self._prove(kustomizations)
        if not editor.reader.failed:
            self._check_surroundings(kustomizations)

    def _prove(self, kustomizations: list[Kustomization]) -> None:
        bases = {path for each in kustomizations for path in each.included()}
        with TemporaryDirectory(prefix="ontick-") as scratch:
            folders = [each.folder for each in kustomizations]
            workspace = Workspace(Path(scratch), self.build_command, folders)
            before = [
                (each, self._build_as_it_was(workspace, each, kustomizations))
                for each in kustomizations
                if not each.is_component
            ]
            broken: set[Path] = set()
            for kustomization, objects in before:
                if objects is None or broken.intersection(kustomization.included()):
                    broken.add(kustomization.folder)  # Its faults would only repeat its base's.
                    continue
                wanted = self._convert(kustomization, objects, kustomization.folder not in bases)
                unchanged = wanted is not None and not differences(wanted, objects)
                if unchanged and not self._is_affected(kustomization, kustomizations):
                    continue
                if wanted is None or not self._fix(workspace, kustomization, wanted):
                    broken.add(kustomization.folder)

    def _build_as_it_was(
        self, workspace: Workspace, kustomization: Kustomization, others: list[Kustomization]
    ) -> list[Json] | None:
        try:
            return workspace.build(kustomization.folder)
        except BuildError as error:
            message = f"does not build, so it cannot be checked (see --build-with): {error}"
            unaffected = not self._is_affected(kustomization, others)
            self.editor.report(kustomization.file, message, warning=unaffected)
            return None

    def _is_affected(self, kustomization: Kustomization, others: list[Kustomization]) -> bool:
        """Whether its own folder, or anything that it includes, has a changed file."""
        changed = self.editor.changes.texts
        affected = {*changed, *(file.parent for file in changed)}
        for each in others:  # Bases come first.
            if affected.intersection(each.included()):
                affected.add(each.folder)
        return kustomization.folder in affected

    def _convert(
        self, kustomization: Kustomization, objects: list[Json], complete: bool
    ) -> list[Json] | None:
        """What the build should become, or None if it has a CronJob that cannot be converted."""
        converter, wanted, failed = self.editor.resources.converter, [], False
        followed = set(map(followed_by, objects))
        cronjobs = {identity(data): data for data in objects if is_cronjob(data)}
        for data in objects:
            if source := followed_by(data):
                converted = converter.change_mode(data, cronjobs.pop(source, None))
            elif not is_cronjob(data):
                wanted.append(data)
                continue
            elif identity(data) in followed:
                continue  # It comes with its task.
            else:
                converted = converter.convert(data, complete=complete)
            name = full_name(data)
            for fault in converted.faults:
                message = f"CronJob {name}: {dotted(fault.path)}: {fault.message}"
                self.editor.report(kustomization.file, message, warning=fault.warning)
                failed |= not fault.warning
            if complete:
                self.notes[name] = list(dict.fromkeys(self.notes.get(name, []) + converted.notes))
            wanted += converted.objects
        return None if failed else wanted

    def _fix(self, workspace: Workspace, kustomization: Kustomization, wanted: list[Json]) -> bool:
        """Add patches until the kustomization builds `wanted`, or report why it does not."""
        for rounds_left in range(_ROUNDS_OF_FIXES, -1, -1):
            workspace.replace(self.editor.changes.texts)
            try:
                found = differences(wanted, workspace.build(kustomization.folder))
            except BuildError as error:
                self.editor.report(kustomization.file, f"would not build once converted: {error}")
                return False
            if not found:
                return True
            unfixable = [each for each in found if not (rounds_left and each.is_fixable)]
            if unfixable:
                self._report(kustomization, unfixable)
                break
            for difference in found:
                self._add_fix(kustomization, difference, wanted)
        return False

    def _add_fix(
        self, kustomization: Kustomization, difference: Difference, wanted: list[Json]
    ) -> None:
        subject = difference.subject
        namespace, built_name = identity(subject)
        # Patches and resources come before the kustomization's own prefix and suffix.
        prefix, suffix = (kustomization.data.get(key) or "" for key in ("namePrefix", "nameSuffix"))
        name = built_name.removeprefix(prefix).removesuffix(suffix)
        if not difference.built:
            task = nested.put(subject, ("metadata", "name"), name)
            self.editor.add_task(
                kustomization, nested.put(task, ("spec", "cronJobRef", "name"), name)
            )
            return
        target = {"kind": subject["kind"], "name": name}
        if (
            len({space for space, other in map(identity, wanted) if space and other == built_name})
            > 1
        ):
            target["namespace"] = namespace
        head = {"apiVersion": subject["apiVersion"], "kind": subject["kind"], "metadata": {}}
        body = difference.merge_patch() if difference.wanted else {"$patch": "delete"}
        patch = _ADDED + dump(nested.put(head | body, ("metadata", "name"), name))
        self.editor.append(kustomization, "patches", {"target": target, "patch": patch})

    def _report(self, kustomization: Kustomization, found: list[Difference]) -> None:
        left = {identity(each.subject) for each in found if _is_leftover(each)}
        for difference in found:
            if _is_leftover(difference):
                message = f"CronJob {identity(difference.subject)[1]} {_NOT_OURS}"
            elif difference.subject["kind"] == names.KIND and identity(difference.subject) in left:
                continue
            else:
                message = (
                    f"{difference}; look for a patch, replacement, transformer or `openapi` "
                    "setting that touches it, and make that name the kind CronJob, or give a mode"
                )
            self.editor.report(kustomization.file, message)

    def _check_surroundings(self, kustomizations: list[Kustomization]) -> None:
        """Name what the proof has not seen: overlays outside the folder, and unused CronJobs."""
        editor = self.editor
        affected = {
            each.folder for each in kustomizations if self._is_affected(each, kustomizations)
        }
        for outside in kustomizations_outside(editor.folder):
            if (affected | editor.changes.texts.keys()).intersection(outside.included()):
                message = "uses the folder, but is outside it; convert a folder that holds both"
                editor.report(outside.file, message)
        for name, _ in files_in([str(editor.folder)]):
            file = Path(name).resolve()
            if file in editor.visited or not file.is_file() or is_generated(file):
                continue
            if _CRONJOB.search(file.read_bytes()):
                message = "mentions a CronJob, but no kustomization lists it; it is left as it is"
                editor.report(file, message, warning=True)


def _is_leftover(difference: Difference) -> bool:
    return difference.wanted is None and is_cronjob(difference.subject)
