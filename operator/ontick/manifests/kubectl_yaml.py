"""YAML as kubectl reads it, with bounds on what a small file can make us do.

It is YAML 1.1, so `no` and `y` are booleans, but a timestamp or `12:30` is a string.
"""

import math
import re
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import ConstructorError, SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
_CHARACTERS_PER_VALUE = 32

_TAG = "tag:yaml.org,2002:"
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
_DIGITS = "[0-9][0-9_]{0,63}"
_PLAIN_SCALARS = (
    ("null", "~|null|Null|NULL|", [*"~nN", ""]),
    ("bool", f"{_TRUE}|{_FALSE}", "yYtToOnNfF"),
    ("int", "[-+]?(0|0o?[0-7]{1,22}|0x[0-9a-fA-F]{1,16}|[1-9][0-9_]{0,63})", "-+0123456789"),
    ("float", rf"[-+]?(\.{_DIGITS}|{_DIGITS}(\.[0-9]*)?)([eE][-+]?[0-9]+)?", "-+.0123456789"),
    ("merge", "<<", "<"),
)


class LimitError(yaml.MarkedYAMLError):
    """The input is built to exhaust its reader."""


class Loader(Composer, CParser, SafeConstructor, BaseResolver):
    """libyaml's parser under PyYAML's own composer, which unlike libyaml's can be bounded."""

    def __init__(self, text: str, aliased: int = 0) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        SafeConstructor.__init__(self)
        BaseResolver.__init__(self)
        self.aliased = aliased
        """How many values aliases have repeated, those of the file's earlier documents included."""
        self.repeated_keys: list[yaml.Node] = []
        self._depth = self._deepest = self._size = 0
        self._anchored: dict[yaml.Node, tuple[int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event: Any = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            node: Any = super().compose_node(parent, index)
            # A node that is not yet complete holds itself, and so has no end.
            size, height = self._anchored.get(node, (MAX_ALIASED_VALUES + 1, 0))
            self._size += size
            self.aliased += size
            self._check_limits(self._depth + height, event)
            return node

        size, deepest = self._size, self._deepest
        self._size += 1 + len(getattr(event, "value", "")) // _CHARACTERS_PER_VALUE
        self._depth = self._deepest = self._depth + 1
        self._check_limits(self._depth, event)
        self.anchors.pop(event.anchor, None)  # An anchor may be defined again.
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._anchored[node] = (self._size - size, self._deepest - self._depth)
        self._deepest = max(self._deepest, deepest)
        return node

    def _check_limits(self, depth: int, event: Any) -> None:
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} levels deep"
        elif self.aliased > MAX_ALIASED_VALUES:
            problem = f"aliases repeat more than {MAX_ALIASED_VALUES:,} values"
        else:
            return
        raise LimitError(problem=problem, problem_mark=event.start_mark)

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Keys become strings, as in JSON."""
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise ConstructorError(None, None, "a key must be text", key.start_mark)
            if key.tag != f"{_TAG}merge":
                key.tag = f"{_TAG}str"
                if key.value in seen:
                    self.repeated_keys.append(key)
                seen.add(key.value)
        return node

    def construct_plain(self, node: yaml.ScalarNode) -> Any:
        text, kind = self.construct_scalar(node), node.tag.removeprefix(_TAG)
        if kind == "bool":
            return bool(re.fullmatch(_TRUE, text))
        try:
            if kind == "int":
                return self.construct_yaml_int(node)
            number = self.construct_yaml_float(node)
        except (ValueError, IndexError):
            raise ConstructorError(None, None, "not a number", node.start_mark) from None
        return int(number) if number.is_integer() else number if math.isfinite(number) else text


class _Dumper(yaml.CSafeDumper):
    """Quotes each string that kubectl or PyYAML would take for something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        # What is filled in for a placeholder may need quotes, as `*/5 * * * *` does.
        style = "|" if "\n" in text else '"' if "${" in text else None
        return self.represent_scalar(f"{_TAG}str", text, style)


for _kind, _pattern, _first in _PLAIN_SCALARS:
    for _class in (Loader, _Dumper):
        _class.add_implicit_resolver(_TAG + _kind, re.compile(f"({_pattern})$"), list(_first))
for _kind in ("bool", "int", "float"):
    Loader.add_constructor(_TAG + _kind, Loader.construct_plain)  # type: ignore[type-var]
for _kind in ("timestamp", "binary", "merge"):
    Loader.add_constructor(_TAG + _kind, Loader.construct_yaml_str)  # type: ignore[type-var]
Loader.add_constructor(f"{_TAG}set", Loader.construct_yaml_map)  # type: ignore[type-var]
_Dumper.add_representer(str, _Dumper.represent_text)


def load(text: str) -> Any:
    return Loader(text).get_single_data()


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=-1)
