"""Writing a changed object with the comments, order and quoting of the text that it came from."""

import io
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.util import load_yaml_guess_indent

from ontick.api.model import Json
from ontick.manifests import nested
from ontick.manifests.documents import Document
from ontick.manifests.faults import Path
from ontick.manifests.kubectl_yaml import dump, load

Renames = dict[Path, Path]
"""For a field that goes, the one that takes its place and its comments."""

_LONGEST_EDITED = 2**20
"""Editing is slow, so a longer document is written anew, with its comments at the top."""


class _Verbatim(VersionedResolver):
    """Takes each scalar for text, so that `0644`, `yes` and a timestamp go out as they came."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and value not in ("", "<<"):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


@dataclass(frozen=True)
class Rewrite:
    """What a document is to say."""

    document: Document
    parts: list[Any]
    """One for each of the document's `parts()`."""
    added: list[Json] = field(default_factory=list)
    """New objects, which come after the document."""
    renames: Renames = field(default_factory=dict)

    def as_yaml(self) -> str:
        """A List becomes several documents. No comment is lost."""
        source = self.document.text
        comments = _comments(source)
        generated = _is_json(source) or (self.document.is_list and "${" not in source)
        editable = (comments or not generated) and len(source) <= _LONGEST_EDITED
        texts = (self._edited() if editable else None) or map(dump, self.parts)
        text = "---\n".join([*texts, *map(dump, self.added)])
        displaced = comments - _comments(text) if comments else comments
        return "".join(f"{comment}\n" for comment in displaced.elements()) + text

    def as_json(self) -> str:
        items = [*self.parts, *self.added]
        listed = self.document.is_list or self.added
        value = {"apiVersion": "v1", "kind": "List", "items": items} if listed else items[0]
        one_line = "\n" not in self.document.text
        return json.dumps(value, indent=None if one_line else 2, ensure_ascii=False)

    def _edited(self) -> list[str] | None:
        """None if editing cannot give the parts, as when a changed field is shared by an anchor."""
        document, editor = self.document, YAML()
        editor.Resolver = _Verbatim
        editor.preserve_quotes = editor.allow_duplicate_keys = True
        editor.brace_single_entry_mapping_in_flow_sequence = True
        editor.width = 2**20
        failures = (YAMLError, yaml.YAMLError, LookupError)
        with suppress(*failures), warnings.catch_warnings(action="ignore"):
            tree, indent, dash = load_yaml_guess_indent(document.text, yaml=editor)
            if dash and indent == dash + 2 and isinstance(tree, dict) and not document.is_list:
                editor.indent(mapping=dash, sequence=indent, offset=dash)
            texts = []
            for (path, old), new in zip(document.parts(), self.parts, strict=True):
                node = tree["items"][path[-1]] if path else tree
                _Edit(editor, node, self.renames).apply((), old, new)
                editor.dump(node, stream := io.StringIO())
                texts.append(stream.getvalue())
            if list(map(load, texts)) == self.parts:
                return texts
        return None


def rewrite_file(content: str, rewrites: Iterable[Rewrite]) -> str:
    """`content`, with those documents replaced. JSON stays JSON."""
    pieces, done = [], 0
    for rewrite in rewrites:
        span = rewrite.document.span
        text = rewrite.as_json() if _is_json(content[span]) else rewrite.as_yaml()
        after_separator = content.endswith(" ", 0, span.start) and not text.startswith(("#", "{"))
        pieces += [content[done : span.start], "\n" if after_separator else "", text]
        done = span.stop
    return "".join(pieces) + content[done:]


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


@dataclass(frozen=True)
class _Edit:
    editor: YAML
    root: CommentedMap | CommentedSeq
    renames: Renames
    """Their paths start at `root`."""

    def apply(self, path: Path, old: Any, new: Any) -> None:
        """Make the mapping or list at `path`, which says `old`, say `new`."""
        node = self._at(path)
        if isinstance(old, list):
            self._apply_to_list(node, old, new)
            return
        for key in (key for key in new if key not in old):
            node.insert(self._place(path, key), key, self._node_for(new[key]))
        for key, value in old.items():
            if key not in new:
                self._remove((*path, key))
            elif value != new[key] and _are_alike(value, new[key]):
                self.apply((*path, key), value, new[key])
            elif value != new[key]:
                node[key] = self._node_for(new[key])

    def _apply_to_list(self, node: CommentedSeq, old: list[Any], new: list[Any]) -> None:
        matcher = SequenceMatcher(None, list(map(repr, old)), list(map(repr, new)))
        for change, start, end, new_start, new_end in reversed(matcher.get_opcodes()):
            if change == "equal":
                continue
            was, wanted = old[start:end], new[new_start:new_end]
            for index, (before, after) in enumerate(zip(was, wanted, strict=False), start):
                if _are_alike(before, after):
                    replace(self, root=node[index]).apply((), before, after)
                else:
                    node[index] = self._node_for(after)
            del node[start + len(wanted) : end]
            for index, added in enumerate(wanted[len(was) :], end):
                node.insert(index, self._node_for(added))

    def _place(self, path: Path, added: str) -> int:
        """A new key stands where the one that it replaces stood, or else near the end.

        The last key of an object's spec is usually its long template, which should stay last.
        """
        keys = list(self._at(path))
        for index, key in enumerate(keys):
            if self.renames.get((*path, key), ())[: len(path) + 1] == (*path, added):
                return index
        return max(len(keys) - bool(self.renames), 0)

    def _remove(self, path: Path) -> None:
        node, key = self._at(path[:-1]), path[-1]
        comments, value = node.ca.items.pop(key, None), node.pop(key, None)
        if successor := self.renames.get(path):
            heir, key = self._at(successor[:-1]), successor[-1]
            if key in heir and comments:
                heir.ca.items[key] = comments
                if after_value := comments[2]:
                    after_value.column = 0  # One space after the value, however long that now is.
            if key in heir and heir[key] == value:
                heir[key] = value  # With its quotes.

    def _at(self, path: Path) -> Any:
        node = nested.get(self.root, path)
        return CommentedMap() if node is None else node

    def _node_for(self, value: Any) -> Any:
        return self.editor.load(dump([value]))[0]


def _are_alike(old: Any, new: Any) -> bool:
    """Whether one can be edited into the other. An empty one has no style to keep."""
    return bool(old) and isinstance(old, dict | list) and type(old) is type(new)


def _comments(text: str) -> Counter[str]:
    """Comments are what is left between the tokens."""
    if "#" not in text:
        return Counter()
    tokens = list(yaml.scan(text, yaml.CSafeLoader))
    gaps = (text[one.end_mark.index : other.start_mark.index] for one, other in pairwise(tokens))
    return Counter(comment.rstrip() for gap in gaps for comment in re.findall("#.*", gap))
