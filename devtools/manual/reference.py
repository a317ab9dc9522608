"""The reference of fields, flags and chart values, made from their sources."""

import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import click
import yaml

from ontick.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[2]
Row = Sequence[str]
Schema = dict[str, Any]


def pages() -> dict[Path, str]:
    """The text of each generated page."""
    made = {"fields": _fields(), "flags": _flags(), "chart-values": _chart_values()}
    note = "<!-- `make generate` writes this page. Edit its source. -->"
    return {
        ROOT / f"docs/reference/{name}.md": "\n\n".join([note, *parts]) + "\n"
        for name, parts in made.items()
    }


def _table(head: Row, rows: Iterable[Row]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    cells = ([cell.replace("|", r"\|") for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def _text(plain: str) -> str:
    """Keep Markdown from reading a cron expression as emphasis, or <name> as a tag."""
    return re.sub(r"(`[^`]*`)|([*<\[])", lambda found: found[1] or f"\\{found[2]}", plain)


def _code(value: object) -> str:
    return f"`{value if isinstance(value, str) and value else json.dumps(value)}`"


def _fields() -> Iterator[str]:
    yield "# Fields"
    yield (
        "`kubectl explain scheduledtask.spec` prints the same. "
        "[How a ScheduledTask behaves](scheduledtask.md) has the rules behind the fields."
    )
    for path in sorted(ROOT.glob("crds/*.yaml")):
        crd = yaml.safe_load(path.read_text())["spec"]
        parts = crd["versions"][0]["schema"]["openAPIV3Schema"]["properties"]
        for part in ("spec", "status"):
            if part in parts:
                yield f"## {crd['names']['kind']} {part}"
                yield _table(("Field", "Type", "Meaning"), _field_rows(parts[part], "", {}))


def _field_rows(schema: Schema, prefix: str, listed: dict[str, str]) -> Iterator[Row]:
    """`listed` has the shapes that are in the table already, such as that of a run."""
    for name, field in schema["properties"].items():
        path, inner = prefix + name, field.get("items", field)
        meaning = _text(field.get("description", ""))
        if "default" in field:
            meaning += f" By default {_code(field['default'])}."
        if name in schema.get("required", ()) and prefix:
            meaning += " Required."
        shape = json.dumps(inner.get("properties"))
        if shape in listed:
            yield _code(path), _type(field), f"{meaning} Its fields are those of {listed[shape]}."
            continue
        yield _code(path), _type(field), meaning
        if "properties" in inner:
            listed[shape] = _code(path)
            yield from _field_rows(inner, f"{path}[]." if "items" in field else f"{path}.", listed)


def _type(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(map(_code, field["enum"]))
    if "maxItems" in field:
        return f"list of up to {field['maxItems']}"
    if "maximum" in field and "minimum" in field:
        return f"{field['minimum']} to {field['maximum']}"
    kind = str(field.get("format", field.get("type", "any")))
    return {"array": "list", "date-time": "time"}.get(kind, kind)


def _flags() -> Iterator[str]:
    root = click.Context(main, info_name="ontick")
    contexts = [
        click.Context(command, parent=root, info_name=name, **command.context_settings)
        for name in COMMANDS
        if (command := main.get_command(root, name))
    ]
    rows = {context: list(_flag_rows(context)) for context in contexts}
    (listing,) = (rows[context] for context in contexts if context.info_name == "list")
    (logs,) = (rows[context] for context in contexts if context.info_name == "logs")
    shared = [row for row in listing if row in logs]

    yield "# Commands and flags"
    yield (
        "`ontick COMMAND --help` prints the same. [The command line](cli.md) has examples. "
        "A variable that is named beside a flag sets it too, with commas between repeated values."
    )
    yield "The commands that work on a cluster's tasks share these flags:"
    yield _table(("Flag", "Meaning"), shared)
    for context, flags in rows.items():
        usage = [p for p in context.command.collect_usage_pieces(context)[1:] if p]
        yield f"## ontick {context.info_name}"
        if usage:
            yield _code(" ".join([context.command_path, *usage]))
        yield from _paragraphs(context.command.help or "")
        if own := [row for row in flags if row not in shared or not set(shared) <= set(flags)]:
            yield _table(("Flag", "Meaning"), own)


def _paragraphs(help_text: str) -> Iterator[str]:
    for paragraph in inspect.cleandoc(help_text).split("\n\n"):
        if paragraph.startswith("\b"):  # click's mark for lines that it must not wrap
            lines = textwrap.dedent(paragraph.removeprefix("\b\n"))
            yield f"```text\n{lines}\n```"
        else:
            yield _text(paragraph)


def _flag_rows(context: click.Context) -> Iterator[Row]:
    for option in context.command.params:
        if isinstance(option, click.Option) and (record := option.get_help_record(context)):
            extra = option.get_help_extra(context)
            notes = [_text(option.help or "")]
            notes += [f"By default {_code(extra['default'])}."] if "default" in extra else []
            notes += [f"Variable: {_code(name)}." for name in extra.get("envvars", ())]
            yield _code(record[0]), " ".join(notes)


def _chart_values() -> Iterator[str]:
    text = (ROOT / "charts/ontick/values.yaml").read_text()
    schema = json.loads((ROOT / "charts/ontick/values.schema.json").read_text())
    yield "# Chart values"
    yield (
        "`helm show values` prints the same. The chart refuses a misspelt value. "
        "[Install](../getting-started/install.md) shows how to set them."
    )
    values = yaml.compose(text)
    assert isinstance(values, yaml.MappingNode)
    yield _table(("Value", "Default", "Meaning"), _value_rows(values, schema, text, ""))


def _value_rows(node: yaml.MappingNode, schema: Schema, text: str, prefix: str) -> Iterator[Row]:
    """The meaning of a value is the comment above it."""
    for key, value in node.value:
        above = reversed([line.strip() for line in text.splitlines()[: key.start_mark.line]])
        comment = reversed(list(takewhile(lambda line: line.startswith("#"), above)))
        meaning = _text(" ".join(line.lstrip("# ") for line in comment))
        path, own = prefix + key.value, schema.get("properties", {}).get(key.value, {})
        if (
            value.id == "mapping" and not value.flow_style and own.get("type") != "object"
        ) or "properties" in own:
            if meaning:
                yield _code(path), "", meaning
            yield from _value_rows(value, own, text, f"{path}.")
        else:
            yield _code(path), _code(yaml.safe_load(yaml.serialize(value))), meaning
