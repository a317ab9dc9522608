"""Draws job_fields.json from the Kubernetes client: `python -m tests.cli.job_fields`."""

import json
import re
from pathlib import Path

from kubernetes.aio import client

import ontick.manifests.checks

FILE = Path(ontick.manifests.checks.__file__).with_name("job_fields.json")
# The client calls these strings, but they may be numbers too.
QUANTITIES = {"limits", "requests", "overhead", "sizeLimit", "divisor"}
SCALARS = {"str": "str", "int": "int", "bool": "bool", "datetime": "str", "object": "any"}


def generate():
    types = {}

    def kind_of(annotation, field):
        if inner := re.fullmatch(r"List\[(.*)\]", annotation):
            return "[]" + kind_of(inner[1], field)
        if inner := re.fullmatch(r"Dict\[str, (.*)\]", annotation):
            return "{}" + kind_of(inner[1], field)
        if annotation in SCALARS:
            return "Quantity" if field in QUANTITIES else SCALARS[annotation]
        model, name = getattr(client, annotation), re.sub("^(Core)?V1", "", annotation)
        types[name] = {
            wire: kind_of(model.openapi_types[attribute], wire)
            for attribute, wire in model.attribute_map.items()
        }
        return name

    kind_of("V1JobTemplateSpec", "jobTemplate")
    rows = (f"  {json.dumps(name)}: {json.dumps(types[name])}" for name in sorted(types))
    return "{\n" + ",\n".join(rows) + "\n}\n"


if __name__ == "__main__":
    FILE.write_text(generate())
