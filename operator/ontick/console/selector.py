"""Label selectors, as kubectl's -l takes them, matched without the API server."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

_VALUE = "[A-Za-z0-9](?:[-A-Za-z0-9_.]*[A-Za-z0-9])?"
_KEY = f"(?:[a-z0-9][-a-z0-9.]*/)?{_VALUE}"
_REQUIREMENT = re.compile(
    rf"""\s*(?:
        !\s*(?P<absent>{_KEY})
      | (?P<key>{_KEY})
        (?: \s*(?P<sign>==?|!=)\s*(?P<value>{_VALUE}|)
          | \s+(?P<word>in|notin)\s*\((?P<values>[-\w.,\s]*)\)
        )?
    )\s*(?:,(?!\s*\Z)|\Z)""",
    re.VERBOSE | re.ASCII,
)
_LONGEST = 1024


@dataclass(frozen=True)
class _Requirement:
    key: str
    values: frozenset[str] | None
    """None stands for any value."""
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


@dataclass(frozen=True)
class Selector:
    """With no requirements, it matches everything."""

    requirements: tuple[_Requirement, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Selector":
        """Raises ValueError."""
        if len(text) > _LONGEST:
            raise ValueError(f"a label selector has at most {_LONGEST} characters")
        text = " ".join(text.split())
        requirements, at = [], 0
        while at < len(text):
            if not (found := _REQUIREMENT.match(text, at)):
                raise ValueError(
                    "write a label selector, such as team=shop or tier in (a, b),!test"
                )
            requirements.append(_requirement(found))
            at = found.end()
        return cls(tuple(requirements))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


def _requirement(found: re.Match[str]) -> _Requirement:
    if found["sign"]:
        return _Requirement(found["key"], frozenset([found["value"]]), found["sign"] == "!=")
    if found["word"]:
        values = frozenset(value.strip() for value in found["values"].split(","))
        return _Requirement(found["key"], values, found["word"] == "notin")
    return _Requirement(found["key"] or found["absent"], None, bool(found["absent"]))
