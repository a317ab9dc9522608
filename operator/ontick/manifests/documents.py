"""The Kubernetes objects in a set of files, each of which knows the line of its every field."""

import gc
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, TypeVar

import yaml

from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.faults import MAX_FAULTS_PER_OBJECT, UNRENDERED, Fault, FileFault, Path
from ontick.manifests.kubectl_yaml import LimitError, Loader
from ontick.manifests.sources import SourceError, check_size, files_in, read_text, split

MAX_FAULTS = 10_000

T = TypeVar("T")

_GO_TEMPLATE = re.compile(r"(?<!\$)\{\{")
_BARE_CRON = re.compile(r"(:|-|\[|,)\s+(\*[ /,]|@[a-z]+)")


@dataclass(frozen=True)
class Document:
    """What stands between two `---`: one object, a List of them, or only comments."""

    file: str
    first_line: int
    span: slice
    text: str
    root: yaml.Node | None
    data: Any

    @property
    def is_list(self) -> bool:
        return (
            isinstance(self.data, dict)
            and str(self.data.get("kind")).endswith("List")
            and isinstance(self.data.get("items"), list)
        )

    def manifests(self) -> Iterator["Manifest"]:
        if not self.is_list:
            if isinstance(self.data, dict):
                yield Manifest(self, (), self.data)
            return
        # The items of a CronJobList, as the API server sends one, do not say what they are.
        kind = self.data["kind"].removesuffix("List")
        implied = {"apiVersion": self.data.get("apiVersion"), "kind": kind} if kind else {}
        for index, item in enumerate(self.data["items"]):
            if isinstance(item, dict):
                yield Manifest(self, ("items", index), implied | item)

    def parts(self) -> list[tuple[Path, Any]]:
        """The items of a List, or else the whole document, whatever that is."""
        if self.is_list:
            return [(manifest.path, manifest.data) for manifest in self.manifests()]
        return [((), self.data)]

    def line_of(self, path: Path) -> int:
        """The line of the field at `path`, or of the nearest field around it that is written."""
        node = self.root
        line = node.start_mark.line if node else 0
        for step in path:
            if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
                marked = node = node.value[step]
            elif isinstance(node, yaml.MappingNode) and (
                pairs := [pair for pair in node.value if pair[0].value == step]
            ):
                marked, node = pairs[-1]
            else:
                break
            line = marked.start_mark.line
        return self.first_line + line


@dataclass(frozen=True)
class Manifest:
    """One object."""

    document: Document
    path: Path
    data: Json

    @property
    def kind(self) -> str:
        return str(self.data.get("kind"))

    @property
    def group(self) -> str:
        return str(self.data.get("apiVersion")).partition("/")[0]

    @property
    def is_template(self) -> bool:
        """Whether it is an OpenShift Template."""
        return (
            self.kind == "Template"
            and self.group in ("v1", "template.openshift.io")
            and isinstance(objects := self.data.get("objects"), list)
            and all(isinstance(each, dict) for each in objects)
        )

    def unwrapped(self) -> Iterator["Manifest"]:
        """The objects of a Template, or else this one."""
        if not self.is_template:
            yield self
            return
        for index, data in enumerate(self.data["objects"]):
            yield Manifest(self.document, (*self.path, "objects", index), data)

    def metadata(self, key: str) -> str:
        metadata = self.data.get("metadata")
        return str(metadata.get(key) or "") if isinstance(metadata, dict) else ""

    def place(self, fault: Fault) -> FileFault:
        value = nested.get(self.data, fault.path)
        if isinstance(value, str) and _GO_TEMPLATE.search(value):
            fault = replace(fault, message=UNRENDERED)
        return FileFault(self.document.file, self.document.line_of(self.path + fault.path), fault)


@dataclass
class Reader:
    """Reads on past a fault, and keeps all that it met in `file_faults`."""

    paths: Iterable[str]
    file_faults: list[FileFault] = field(default_factory=list)
    files: int = 0
    _gave_up: bool = False

    @property
    def failed(self) -> bool:
        return any(not found.fault.warning for found in self.file_faults)

    def report(self, manifest: Manifest, faults: Iterable[Fault]) -> None:
        errors_first = sorted(faults, key=lambda fault: fault.warning)
        self.file_faults += map(manifest.place, errors_first[:MAX_FAULTS_PER_OBJECT])

    def until_full(self, items: Iterable[T], file: str) -> Iterator[T]:
        """The items of a file, for as long as there is room for more faults."""
        for item in items:
            if len(self.file_faults) >= MAX_FAULTS:
                if not self._gave_up:
                    message = f"stopped at the limit of {MAX_FAULTS:,} errors and warnings"
                    self.file_faults.append(FileFault(file, None, Fault((), message)))
                self._gave_up = True
                return
            yield item

    def manifests(self) -> Iterator[Manifest]:
        for document in self.documents():
            yield from self.until_full(document.manifests(), document.file)

    def documents(self) -> Iterator[Document]:
        for file, in_folder in files_in(self.paths):
            if self._gave_up:
                return
            self.files += 1
            try:
                documents = self.parse(file, read_text(file))
                yield from (each for each in documents if self._is_kubernetes(each, in_folder))
            except SourceError as error:
                self.file_faults.append(FileFault(file, None, Fault((), str(error))))

    def parse(self, file: str, content: str) -> Iterator[Document]:
        """Every document, Kubernetes object or not. Raises SourceError."""
        check_size(content)
        aliased = 0
        for first_line, span, text in self.until_full(split(content), file):
            loader = Loader(text, aliased)
            try:
                with _no_garbage_collection():
                    root = loader.get_single_node()
                    data = root and loader.construct_document(root)
            except yaml.YAMLError as error:
                line, cause = _explain(error, text)
                self.file_faults.append(FileFault(file, first_line + line, Fault((), cause)))
                if isinstance(error, LimitError):
                    return
                continue
            finally:
                aliased = loader.aliased
            for key in islice(loader.repeated_keys, MAX_FAULTS_PER_OBJECT):
                fault = Fault((), f'"{key.value}" is set twice; the last one counts', warning=True)
                self.file_faults.append(FileFault(file, first_line + key.start_mark.line, fault))
            yield Document(file, first_line, span, text, root, data)

    def _is_kubernetes(self, document: Document, in_folder: bool) -> bool:
        data = document.data
        fields = data if isinstance(data, dict) else {}
        if data is None or (fields.get("apiVersion") and fields.get("kind")):
            return True
        # A folder may hold other YAML too, such as a chart's values.
        if "spec" in fields or not in_folder:
            fault = Fault((), "not a Kubernetes object: it needs apiVersion and kind")
            self.file_faults.append(FileFault(document.file, document.line_of(()), fault))
        return False


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Parsing makes many objects and little garbage. Looking for it would double the time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def _explain(error: yaml.YAMLError, text: str) -> tuple[int, str]:
    """The line, from 0, and the cause of a parser's error, in the terms of the usual mistakes."""
    if isinstance(error, yaml.reader.ReaderError):
        return text.encode().count(b"\n", 0, error.position), "a control character is not YAML"
    assert isinstance(error, yaml.MarkedYAMLError)
    lines = text.split("\n")
    line = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    if isinstance(error, LimitError):
        return line, f"{error.problem}, which is the limit"
    if _BARE_CRON.search(lines[line]) and "{{" not in lines[line]:
        return line, 'put the schedule in quotes, as in "* * * * *": YAML reserves * and @'
    for near in (line, max(line - 1, 0)):  # A parser often notices on the next line.
        if "{{" in lines[near]:
            return near, UNRENDERED
        if "\xa0" in lines[near]:
            return near, "a no-break space, as pasting from a web page leaves; type a space"
    if "\t" in lines[line][: len(lines[line]) - len(lines[line].lstrip())]:
        return line, "indented with a tab; YAML takes only spaces"
    return line, f"not valid YAML: {' '.join(filter(None, (error.problem, error.context)))}"
