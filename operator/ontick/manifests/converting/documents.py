"""Converting the CronJobs in a set of documents, and naming those that are left as they are."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.converting.cronjobs import (
    RENAMES,
    Converter,
    followed_by,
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
    followed: set[tuple[str, str]] = field(default_factory=set)
    """The CronJobs that already have a task, by namespace and name."""
    notes: list[tuple[str, list[str]]] = field(default_factory=list)
    """For each CronJob that was converted, its name and what will differ."""

    def find_followers(self, document: Document) -> None:
        """Call this for every document before converting any."""
        for manifest in document.manifests():
            found = (followed_by(each.data) for each in manifest.unwrapped())
            self.followed.update(filter(None, found))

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
        if not is_cronjob(manifest.data):
            self.reader.report(manifest, _mentions(manifest.data))
            return [manifest.data]
        if identity(manifest.data) in self.followed:
            fault = Fault(
                (), "a task already follows this CronJob, so it is left as it is", warning=True
            )
            self.reader.report(manifest, [fault])
            return [manifest.data]
        converted = self.converter.convert(manifest.data, complete=self.complete)
        self.reader.report(manifest, converted.faults)
        self.notes.append((manifest.metadata("name"), converted.notes))
        return converted.objects


def _mentions(data: Json) -> Iterator[Fault]:
    """The first CronJob that another kind holds or selects, as Flux's patches do."""
    for path, mapping in nested.mappings_in(nested.without(data, ("metadata",))):
        if path and mapping.get("kind") == "CronJob":
            message = f"this {data['kind']} holds or selects a CronJob, and is left as it is"
            yield Fault(path, f"{message}; change it by hand if it needs to", warning=True)
            return
