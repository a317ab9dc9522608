"""What the release had and today lacks. Each function yields one line for each such thing."""

from ast import literal_eval
from functools import reduce
from operator import getitem

_UPPER_LIMITS = ("maximum", "maxLength", "maxItems", "maxProperties")
_LOWER_LIMITS = ("minimum", "minLength", "minItems", "minProperties")
_FIXED = ("format", "pattern", "default", "const", "$ref", "x-kubernetes-list-type")
_ALLOWANCES = ("nullable", "x-kubernetes-preserve-unknown-fields", "x-kubernetes-int-or-string")


def narrowed(old, new, path=""):
    """Where the schema `new` refuses, drops or defaults differently what `old` accepted."""
    if "enum" in old and "enum" not in new:  # A rule lists the values, so that null is allowed.
        (listed,) = (each["rule"] for each in new["x-kubernetes-validations"])
        new = new | {"enum": literal_eval(listed.removeprefix("self in "))}
        old = old | {"maxLength": max(map(len, old["enum"]))}
    if "type" in new and not _types(old) <= _types(new):
        yield f"{path}: type was {old.get('type')!r}, and is {new['type']!r}"
    for key in _FIXED:
        if old.get(key) != new.get(key) and (key in new or key == "default"):
            yield f"{path}: {key} was {old.get(key)!r}, and is {new.get(key)!r}"
    for keys, sign in ((_UPPER_LIMITS, 1), (_LOWER_LIMITS, -1)):
        for key in keys:
            if key in new and (key not in old or sign * new[key] < sign * old[key]):
                yield f"{path}: {key} was {old.get(key)}, and is {new[key]}"
    yield from (f"{path}: lost {key}" for key in _ALLOWANCES if old.get(key) and not new.get(key))
    if "enum" in new:
        lost = [value for value in old.get("enum", ["any value"]) if value not in new["enum"]]
        yield from (f"{path}: refuses {value}" for value in lost)
    for name in set(new.get("required", ())) - set(old.get("required", ())):
        yield f"{path}: now requires {name}"

    for group in ("properties", "definitions"):
        for name, inner in old.get(group, {}).items():
            if name in new.get(group, {}):
                yield from narrowed(inner, new[group][name], f"{path}.{name}")
            else:
                yield f"{path}.{name}: is gone"
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from narrowed(old[key], new[key], f"{path}[]")


def inlined(node, schema):
    """With each `$ref` replaced by its definition."""
    if not isinstance(node, dict):
        return node
    own = {key: inlined(each, schema) for key, each in node.items() if key != "$ref"}
    named = reduce(getitem, node["$ref"].split("/")[1:], schema) if "$ref" in node else {}
    return (named and inlined(named, schema)) | own


def _types(schema):
    types = schema.get("type", "any")
    return {types} if isinstance(types, str) else set(types)


def lost(old, new, path=""):
    """Where the value `new` differs from `old` by more than added keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, inner in old.items():
            yield from lost(inner, new.get(key), f"{path}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from lost(*pair, f"{path}[{at}]")
    elif old != new:
        yield f"{path}: was {old!r}, and is {new!r}"


def shape(value, path=""):
    """Each path in a JSON value, with the type found there."""
    if isinstance(value, dict):
        inner = (shape(each, f"{path}.{key}") for key, each in value.items())
    else:
        inner = (shape(each, f"{path}[]") for each in (value if isinstance(value, list) else ()))
    return {f"{path}: {type(value).__name__}"}.union(*inner)


def without_sentences(status):
    """A status without what is worded for people, which a new version may word better."""
    facts = {key: value for key, value in status.items() if key not in ("message", "schedule")}
    conditions = {each["type"]: each | {"message": ""} for each in status["conditions"]}
    return facts | {"conditions": conditions}
