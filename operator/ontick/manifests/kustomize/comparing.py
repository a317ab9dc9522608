"""How a build differs from what it should be, and the patches that would close the gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ontick.api import names
from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.converting.cronjobs import followed_by, identity
from ontick.manifests.faults import Path, dotted
from ontick.manifests.kustomize.patches import BACKOFF_LIMIT, RESTART_POLICY, SUSPEND
from ontick.views.words import some_of


@dataclass(frozen=True)
class Difference:
    """One object, as it should be and as it is built. None means that there is no such object."""

    wanted: Json | None
    built: Json | None

    @property
    def subject(self) -> Json:
        return self.wanted or self.built or {}

    @property
    def fields(self) -> list[Path]:
        return list(_differing(self.wanted or {}, self.built or {}, ()))

    @property
    def is_fixable(self) -> bool:
        """Whether it is only in what `convert` works out, and not in what the user wrote."""
        if followed_by(self.subject):
            return True
        if not (self.wanted and self.built):
            return False
        if self.subject["kind"] == "CronJob":
            return self.fields == [SUSPEND]
        return self.subject["kind"] == names.KIND and all(map(_is_policy, self.fields))

    def merge_patch(self) -> Json:
        patch: Json = {}
        for path in self.fields:
            patch = nested.put(patch, path, nested.get(self.wanted, path))
        return patch

    def __str__(self) -> str:
        """It names fields and never values, since a build holds Secrets."""
        what = f"{self.subject.get('kind')} {identity(self.subject)[1]}"
        if self.wanted and self.built:
            return f"{what} would differ in {some_of([dotted(f) for f in self.fields], 5)}"
        return f"{what} would {'be missing' if self.wanted else 'still be in the build'}"


def differences(wanted: list[Json], built: list[Json]) -> list[Difference]:
    left, right = ({_key(each): each for each in objects} for objects in (wanted, built))
    pairs = (Difference(left.get(key), right.get(key)) for key in left | right)
    return [pair for pair in pairs if pair.fields]


def _key(data: Json) -> tuple[str, ...]:
    return (str(data.get("apiVersion")), str(data.get("kind")), *identity(data))


def _differing(left: Any, right: Any, path: Path) -> Iterator[Path]:
    if isinstance(left, dict) and isinstance(right, dict):
        for key in left | right:
            yield from _differing(left.get(key), right.get(key), (*path, key))
    elif _plain(left) != _plain(right):
        yield path


def _plain(value: Any) -> Any:
    """Kustomize drops null fields when it merges, and to Kubernetes they mean nothing."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        fields = {key: _plain(item) for key, item in value.items()}
        return {key: item for key, item in fields.items() if item is not None} or None
    return value


def _is_policy(path: Path) -> bool:
    in_spec = path[0] == "spec" and path[1:2] not in ((), ("jobTemplate",))
    return in_spec or path in (BACKOFF_LIMIT, RESTART_POLICY)
