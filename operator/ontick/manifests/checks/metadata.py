"""What the API server asks of any object's names, labels and annotations."""

import re
from collections.abc import Iterator
from typing import Any

from ontick.api.model import Json
from ontick.manifests.faults import Fault, Path

_MAX_ANNOTATION_BYTES = 256 * 1024
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_SUBDOMAIN = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_WORD_RULE = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"


def check_identity(metadata: Json) -> Iterator[Fault]:
    name = metadata.get("name")
    if not name and not metadata.get("generateName"):
        yield Fault(("metadata", "name"), "is required")
    elif name:
        yield from check_subdomain(name, ("metadata", "name"))
    if metadata.get("namespace"):
        yield from check_dns_label(metadata["namespace"], ("metadata", "namespace"))


def check_subdomain(name: str, path: Path) -> Iterator[Fault]:
    if not _is_subdomain(name):
        yield Fault(
            path,
            "use at most 253 lower-case letters, digits, '-' and '.', "
            "with a letter or digit at each end",
        )


def check_dns_label(name: str, path: Path) -> Iterator[Fault]:
    if len(name) > 63 or not re.fullmatch(_DNS_LABEL, name):
        yield Fault(
            path,
            "use at most 63 lower-case letters, digits and '-', with a letter or digit at each end",
        )


def check_labels_and_annotations(metadata: Any, path: Path) -> Iterator[Fault]:
    labels, annotations = ((metadata or {}).get(name) or {} for name in ("labels", "annotations"))
    yield from check_labels(labels, (*path, "labels"))
    for key in annotations:
        yield from _check_key(key.lower(), (*path, "annotations", key))
    size = sum(len(f"{key}{value or ''}".encode()) for key, value in annotations.items())
    if size > _MAX_ANNOTATION_BYTES:
        yield Fault((*path, "annotations"), "may hold at most 256 KiB in all")


def check_labels(labels: Json, path: Path) -> Iterator[Fault]:
    for key, value in labels.items():
        yield from _check_key(key, (*path, key))
        if value and not re.fullmatch(_WORD, value):
            yield Fault((*path, key), f"a label's value is {_WORD_RULE}")


def _check_key(key: str, path: Path) -> Iterator[Fault]:
    prefix, slash, word = key.rpartition("/")
    if not re.fullmatch(_WORD, word) or (slash and not _is_subdomain(prefix)):
        yield Fault(path, f"a key is an optional domain and '/', then {_WORD_RULE}")


def _is_subdomain(name: str) -> bool:
    return len(name) <= 253 and bool(re.fullmatch(_SUBDOMAIN, name))
