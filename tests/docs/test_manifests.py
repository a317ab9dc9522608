"""Every task in the docs passes `ontick validate --strict`, and so does every part of one."""

import re

import pytest
import yaml
from click.testing import CliRunner

from ontick.api.spec import TaskSpec
from ontick.cli.main import main
from tests.docs.pages import PAGES, blocks

SPEC_FIELDS = {field.alias or name for name, field in TaskSpec.model_fields.items()}


def yaml_texts(page):
    for language, text in blocks(page):
        if language == "yaml":
            yield text
        elif language == "sh":
            yield from re.findall(r"\.yaml <<'EOF'\n(.*?)^EOF$", text, re.DOTALL | re.MULTILINE)


def is_part_of_a_task(document):
    """Other blocks hold chart values, routes, or parts of another tool's objects."""
    if "apiVersion" in document:
        return False
    if "spec" in document:
        return bool(SPEC_FIELDS & document["spec"].keys())
    return "metadata" in document


def completed(part):
    spec = part.get("spec", {})
    work = {} if spec.keys() & {"jobTemplate", "cronJobRef"} else {"image": "example"}
    return {
        "apiVersion": "ontick.dev/v1",
        "kind": "ScheduledTask",
        "metadata": {"name": "example"} | part.get("metadata", {}),
        "spec": work | spec,
    }


def manifests():
    for page in PAGES:
        for number, text in enumerate(yaml_texts(page), start=1):
            documents = list(yaml.safe_load_all(text))
            if any(each.get("apiVersion") == "ontick.dev/v1" for each in documents):
                yield pytest.param(text, id=f"{page.name}-{number}")
            elif parts := [completed(each) for each in documents if is_part_of_a_task(each)]:
                yield pytest.param(yaml.safe_dump_all(parts), id=f"{page.name}-{number}")


@pytest.mark.parametrize("manifest", list(manifests()))
def test_a_manifest_in_the_docs_is_valid(manifest):
    result = CliRunner().invoke(main, ["validate", "--strict", "-f", "-"], manifest)
    assert result.exit_code == 0, result.output
