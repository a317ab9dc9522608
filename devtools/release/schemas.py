"""JSON schemas for editors and kubeconform, from the CRDs."""

from collections.abc import Iterator

from ontick.api.crd import DEFINITIONS
from ontick.api.model import Json


def schemas() -> Iterator[tuple[str, Json]]:
    """Each with the file name that kubeconform looks for."""
    for define in DEFINITIONS.values():
        spec = define()["spec"]
        kind, (version,) = spec["names"]["kind"], spec["versions"]
        schema = _strict(version["schema"]["openAPIV3Schema"])
        schema["properties"] |= {
            "apiVersion": {"const": f"{spec['group']}/{version['name']}"},
            "kind": {"const": kind},
            "metadata": {"type": "object"},
        }
        schema["$schema"] = "http://json-schema.org/draft-07/schema#"
        yield f"{kind.lower()}_{version['name']}.json", schema


def _strict(node: Json) -> Json:
    """Refuse unknown fields, as kubectl does. CEL rules have no equal in a JSON schema."""
    plain = {key: value for key, value in node.items() if not key.startswith("x-kubernetes-")}
    if "items" in node:
        plain["items"] = _strict(node["items"])
    if "properties" in node:
        plain["properties"] = {name: _strict(each) for name, each in node["properties"].items()}
        if not node.get("x-kubernetes-preserve-unknown-fields"):
            plain["additionalProperties"] = False
    return plain
