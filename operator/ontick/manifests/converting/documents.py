"""Converting the CronJobs in a set of documents, and naming those that are left as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.converting.cronjobs import (
    RENAMES,
    Converter,
    followed_by,
    full_name,
    identity,
    is_cronjob,
)
from ontick.manifests.converting.rewriting import Rewrite
from ontick.manifests.documents import Document, Manifest, Reader
from ontick.manifests.faults import Fault


@dataclass
class DocumentConverter:
    """Puts the faults that it finds into the reader's faults."""

    converter: Converter
    reader: Reader
    complete: bool = True
    followers: dict[tuple[str, str], Json] = field(default_factory=dict)
    """The tasks that follow a CronJob already, by that CronJob's namespace and name."""
    cronjobs: dict[tuple[str, str], Json] = field(default_factory=dict)
    notes: list[tuple[str, list[str]]] = field(default_factory=list)
    """For each CronJob that was converted, its name and what will differ."""

    def find_followers(self, document: Document) -> None:
        """Call this for every document before converting any."""
        for manifest in document.manifests():
            for data in (each.data for each in manifest.unwrapped()):
                if followed := followed_by(data):
                    self.followers[followed] = data
                elif is_cronjob(data):
                    self.cronjobs[identity(data)] = data

    def convert(self, document: Document) -> Rewrite | None:
        """None if nothing in the document changes."""
        manifests = list(document.manifests())
        results = list(map(self._objects_for, self.reader.until_full(manifests, document.file)))
        if len(results) < len(manifests) or results == [[each.data] for each in manifests]:
            return None
        added = [extra for objects in results for extra in objects[1:]]
        return Rewrite(document, [objects[0] for objects in results], added, RENAMES)

    def _objects_for(self, manifest: Manifest) -> list[Json]:
        if manifest.is_template:
            inner = self.reader.until_full(manifest.unwrapped(), manifest.document.file)
            objects = [each for held in inner for each in self._objects_for(held)]
            return [manifest.data | {"objects": objects}]
        data = manifest.data
        if (followed := followed_by(data)) and self.converter.mode:
            cronjob = self.cronjobs.get(followed)
            changed = self.converter.change_mode(data, cronjob, complete=self.complete)
            self.reader.report(manifest, changed.faults)
            self.notes.append((full_name(data), changed.notes))
            return changed.objects[-1:]
        if not is_cronjob(data):
            self.reader.report(manifest, _mentions(data))
            return [data]
        if task := self.followers.get(identity(data)):
            if not self.converter.mode:
                message = "a task already follows this CronJob, so it is left as it is"
                self.reader.report(manifest, [Fault((), message, warning=True)])
            return self.converter.change_mode(task, data).objects[:1]
        converted = self.converter.convert(data, complete=self.complete)
        self.reader.report(manifest, converted.faults)
        self.notes.append((full_name(data), converted.notes))
        return converted.objects


def _mentions(data: Json) -> Iterator[Fault]:
    """The first CronJob that another kind holds or selects, as Flux's patches do."""
    for path, mapping in nested.mappings_in(nested.without(data, ("metadata",))):
        if path and mapping.get("kind") == "CronJob":
            message = f"this {data['kind']} holds or selects a CronJob, and is left as it is"
            yield Fault(path, f"{message}; change it by hand if it needs to", warning=True)
            return
