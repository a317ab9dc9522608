"""Files as people save them, and files that are built to hurt."""

import copy
import json
import re

import pytest
import yaml

from ontick.manifests.faults import MAX_FAULTS_PER_OBJECT
from ontick.manifests.sources import MAX_FILE_BYTES
from tests.cli.manifests import DATA, cronjob, job_template, stream, task

CLEAN = (DATA / "tasks.yaml").read_text()
OBJECTS = list(yaml.safe_load_all(CLEAN))
NEXT = ("next", "-f-", "--after=2027-03-27", "-ojson")
HEAD = "apiVersion: ontick.dev/v1\nkind: ScheduledTask\nmetadata: {name: a}\nspec:\n"

SAVED_AS = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "empty documents": "---\n# none\n---\n" + CLEAN.replace("---", "--- # next\n---") + "---",
    "unquoted times": re.sub('"(2[0-9]{3}-.*?)"', r"\1", CLEAN),
    "trailing spaces": CLEAN.replace('* *"', '* *  "'),
    "merge key": CLEAN.replace("timeZone: Europe/Berlin", "<<: &z {timeZone: Europe/Berlin}"),
    "nulls": CLEAN.replace("maxAttempts: 5", "maxAttempts:\n  lease:"),
    "json values": stream(*OBJECTS),
    "json with tabs": json.dumps(
        {"apiVersion": "v1", "kind": "List", "items": OBJECTS}, indent="\t"
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_a_clean_one(invoke, form):
    assert invoke(*NEXT, stdin=SAVED_AS[form].encode()).stdout == invoke(*NEXT, stdin=CLEAN).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  trigger:\n    cron: * * * * *\n", ":6: error: put the schedule in quotes"),
        ("  trigger:\n    cron: */5 * * * *\n", ":6: error: put the schedule in quotes"),
        ("  trigger: {cron: @daily}\n", ":5: error: put the schedule in quotes"),
        ("  image: {{ .Values.image }}\n", ":5: error: an unrendered template"),
        ("  {{- if .Values.on }}\n  image: x\n", ":5: error: an unrendered template"),
        ('  image: x\n  pool: "{{ .Values.pool }}"\n', ":6: error: spec.pool: an unrendered"),
        ("\timage: x\n", ":5: error: indented with a tab"),
        ("  image:\xa0x\n  pool: a\n", "error: a no-break space"),
        ("  image: \x1b[2J\n", ":5: error: a control character"),
        ('  "\\e[2J[red]": x\n', ":5: error: spec.\\x1b[2J[red]: unknown field"),
        ("  image: !!python/name:len x\n", ":5: error: not valid YAML"),
        ("  priority: !!int x\n", ":5: error: not valid YAML: not a number"),
        ("  args: &loop [*loop]\n", ":5: error: aliases repeat more than 1,000,000 values"),
        ("  args: " + "[" * 500, ":5: error: nested more than 100 levels deep"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_broken_file_gets_a_message_that_names_the_cause(invoke, text, message):
    assert message in invoke("validate", "-f-", stdin=HEAD + text, exits=1).stdout


@pytest.mark.parametrize("command", ["validate", "convert", "next"])
def test_an_alias_bomb_is_refused(invoke, command):
    levels = [f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(12)]
    bomb = HEAD + "  a0: &a0 x\n" + "".join(levels)
    assert "aliases repeat more than" in invoke(command, "-f-", stdin=bomb, exits=1).output


def test_a_file_that_cannot_be_read_is_a_finding(invoke, tmp_path):
    with (tmp_path / "large.yaml").open("w") as large:
        large.truncate(MAX_FILE_BYTES + 1)
    (tmp_path / "wide.yaml").write_text(CLEAN, "utf-16")
    found = invoke("validate", "-f", tmp_path, tmp_path / "none.yaml", exits=1).stdout
    assert "large.yaml: error: larger than 32 MiB" in found
    assert "wide.yaml: error: not UTF-8 text" in found
    assert "none.yaml: error: cannot read it: No such file" in found


@pytest.mark.parametrize(
    ("unit", "limit"),
    [
        ("---\n", "2,000,000 lines"),
        ("#\r", "2,000,000 lines"),
        ("1 ", "100,000 documents"),
        ("[", "1,000,000 fields and list items"),
        ("- ", "1,000,000 fields and list items"),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_file_of_many_small_things_is_refused_before_it_is_parsed(invoke, unit, limit):
    text = unit * min(MAX_FILE_BYTES // len(unit), 2_000_001)
    assert f"has more than {limit}" in invoke("validate", "-f-", stdin=text, exits=1).stdout


def test_empty_documents_count_towards_their_limit(invoke):
    found = invoke("validate", "-f-", stdin="---\n" * 100_000, exits=1).stdout
    assert "has more than 100,000 documents" in found


def test_findings_stop_at_a_limit(invoke, monkeypatch):
    monkeypatch.setattr("ontick.manifests.documents.MAX_FAULTS", 150)
    wrong = task(**{f"field{number}": 1 for number in range(1000)})
    listing = {"apiVersion": "v1", "kind": "List", "items": [wrong] * 5}
    result = invoke("validate", "-f-", "-ojson", stdin=stream(listing, wrong), exits=1)
    stop, *faults = json.loads(result.stdout)
    assert "stopped at the limit of 150" in stop["message"]
    assert len(faults) == 2 * MAX_FAULTS_PER_OBJECT


def paths_in(value, path=()):
    if isinstance(value, dict | list):
        for step in value if isinstance(value, dict) else range(len(value)):
            yield (*path, step)
            yield from paths_in(value[step], (*path, step))


TEMPLATE = job_template(
    {"backoffLimit": 1},
    {"volumes": [{"name": "v"}]},
    env=[{"name": "A"}],
    volumeMounts=[{"name": "v"}],
) | {"metadata": {"labels": {"a": "b"}}}


@pytest.mark.parametrize(
    ("command", "sound"),
    [
        ("validate", task(trigger={"cron": "@daily", "except": ["@weekly"]}, env=[{"name": "A"}])),
        ("validate", task(jobTemplate=TEMPLATE, mainContainer="main")),
        ("convert", cronjob(jobTemplate=TEMPLATE, timeZone="UTC", startingDeadlineSeconds=9)),
    ],
    ids=["image", "template", "cronjob"],
)
def test_no_value_in_any_field_causes_a_crash(invoke, command, sound):
    mutants = []
    for *parents, last in paths_in(sound):
        for value in (None, True, -1, 10**30, 0.5, "", "x", [], [None], {}, {"x": None}):
            holder = mutant = copy.deepcopy(sound)
            for step in parents:
                holder = holder[step]
            holder[last] = value
            mutants.append(mutant)
    assert "error: " in invoke(command, "-f-", stdin=stream(*mutants), exits=1).output
