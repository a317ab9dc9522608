"""Each of our parsers gives any input an answer or a clear error.

`make test` tries the same few inputs each time. `make fuzz` tries new ones at length, and also
fails an input that takes over a second.
"""

import json
import os
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ontick.api.scalars import parse_duration
from ontick.api.spec import Trigger
from ontick.api.status import TaskStatus
from ontick.core.schedule import TriggerError, schedule_of
from ontick.manifests import kubectl_yaml
from ontick.manifests.checks.tasks import check_task
from ontick.manifests.documents import Reader
from ontick.manifests.sources import SourceError
from ontick.views.schedule_words import in_words
from tests.unit.world import World

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "0"))
fuzz = settings(
    max_examples=EXAMPLES or 40,
    derandomize=not EXAMPLES,
    deadline=1000 if EXAMPLES else None,
    suppress_health_check=list(HealthCheck),
)
NOW = datetime(2027, 1, 7, 10, tzinfo=UTC)
SECOND = timedelta(seconds=1)

PIECES = [
    *"*/,-#?LWH@ \t\n\r:+TZ.=\\'\"$(){}[]&!|<>%~\0\x1b\x85\xa0\u2028\ufeff٣²ßİ😀0179",
    *("LW", "SUN", "FEB", "31", "60", "24", "9999", "0001", "9" * 70, "+23:59", "-00:00"),
    *("---\n", "...\n", ": ", "- ", "? ", "&a ", "*a", "<<: ", "${X}", "{{", "\\ud800", "1e999"),
    *(
        f"!!{tag} "
        for tag in ("int", "float", "bool", "set", "omap", "pairs", "map", "seq", "null")
    ),
]


def mangled(*valid):
    """Valid texts with a few edits, which reach far deeper into a parser than random text does."""

    def edit(text, edits):
        for where, removed, piece in edits:
            at = where % (len(text) + 1)
            text = text[:at] + piece + text[at + removed :]
        return text

    piece = st.sampled_from(["", *PIECES]) | st.text(max_size=3)
    edits = st.lists(st.tuples(st.integers(0, 5000), st.integers(0, 3), piece), max_size=3)
    return st.builds(edit, st.sampled_from(valid), edits)


def mostly(*valid):
    """For one field among many, which a single bad one would hide."""
    return st.one_of(*[st.sampled_from(valid)] * 2, mangled(*valid))


def cron_field(*terms):
    return st.lists(st.sampled_from(["*", "?", "*/2", "*/99", *terms]), min_size=1, max_size=2)


CRONS = mangled("30 2 * * *", "*/5 9-17 1,15 JAN-MAR SAT-SUN", "0 18 LW * 5L", "@daily\n@yearly")
CRONS |= st.tuples(
    cron_field("0", "59", "5/20", "1-1", "0-59/61"),
    cron_field("2", "23", "1-3/2"),
    cron_field("1", "29-31", "L", "LW", "L/2", "31/5"),
    cron_field("2", "DEC", "FEB/3", "jan-mar"),
    cron_field("0", "7", "7/2", "5L", "0L", "MON#5", "7#1", "SAT-SUN", "1-0/2", "6-7", "TUE/2"),
).map(lambda fields: " ".join(map(",".join, fields)))
DURATIONS = ("1s", "0s", "61s", "24h", "1d2h3m4s", "9999d99999h9999999m999999999s")
TIMES = ("2027-03-28T02:30", "2027-10-31 02:30:00.5+01:00", "1970-01-01", "8999-12-31")
TIMES += ("1970-01-01T00:00+23:59", "8999-12-31T23:59:59-23:59", "2011-12-30T12:00")
ZONES = ("UTC", "Europe/Berlin", "Pacific/Apia", "Africa/Monrovia", "Pacific/Kiritimati")
EXCEPTIONS = CRONS | mostly(
    "2027-12-25",
    "2027-01-01/2028-01-02",
    "0001-01-01/9999-12-31",
    "9999-12-31",
    *(f"{TIMES[4]}/{end}" for end in TIMES[:2]),
    f"{TIMES[0]}/{TIMES[5]}",
)


def triggers(kind, values, **more):
    optional = {
        "timeZone": mostly(*ZONES),
        "notBefore": mostly(*TIMES),
        "notAfter": mostly(*TIMES),
        "except": st.lists(EXCEPTIONS, max_size=2),
        "weekInterval": st.sampled_from([1, 2, 520]),
        "jitter": mostly(*DURATIONS),
    }
    return st.fixed_dictionaries({kind: values}, optional=optional | more)


TRIGGERS = st.one_of(
    triggers("cron", CRONS, onExcept=st.sampled_from(["PreviousWeekday", "NextWeekday"])),
    triggers("every", mostly(*DURATIONS), initialDelay=mostly(*DURATIONS)),
    triggers("afterEachRun", mostly(*DURATIONS)),
    triggers("onceAfter", mostly(*DURATIONS)),
    triggers("at", mostly(*TIMES)),
    triggers("afterTask", mostly("backup")),
)


def check_trigger(written):
    task = {"apiVersion": "ontick.dev/v1", "kind": "ScheduledTask", "metadata": {"name": "a"}}
    _, faults = check_task(task | {"spec": {"image": "a", "trigger": written}}, NOW)
    refused = any(not fault.warning for fault in faults)
    try:
        trigger = Trigger.model_validate(written)
        assert in_words(trigger) is not None
        schedule = schedule_of(trigger, created=NOW)
    except (ValidationError, TriggerError):
        assert refused, "validate accepts what the operator refuses"
        return
    assert not refused, "validate refuses what the operator accepts"
    after = max(datetime.fromtimestamp(schedule.start, UTC) - SECOND, NOW)
    if slots := list(islice(schedule.slots_after(after), 4)):
        assert slots == sorted(set(slots))
        assert schedule.span(after, slots[-1]) == (len(slots), slots[0], slots[-1])


@fuzz
@given(TRIGGERS)
def test_triggers(trigger):
    check_trigger(trigger)


@fuzz
@given(CRONS, st.sampled_from(ZONES))
def test_cron_expressions(cron, zone):
    check_trigger({"cron": cron, "timeZone": zone})


@fuzz
@given(st.lists(EXCEPTIONS, min_size=1, max_size=2), st.sampled_from(ZONES))
def test_exceptions(texts, zone):
    check_trigger(
        {"cron": "30 2 L * *", "except": texts, "timeZone": zone, "onExcept": "NextWeekday"}
    )


@fuzz
@given(mangled(*DURATIONS) | st.text())
@example("999999999s")  # Its shortest spelling has more days than a duration may.
def test_durations(text):
    try:
        duration = parse_duration(text)
    except ValueError as error:
        assert "write a duration" in str(error)
    else:
        saved = Trigger(once_after=text).to_json()
        assert Trigger.model_validate(saved).once_after == duration


REQUESTS = mangled(
    *("run", "run WHO='a b' MODE=quick", "cancel 1", "replay 1", "dismiss 1", "skip", "resume"),
    *("cancel backfill", "cancel skip", "backfill 2027-01-01 2027-01-06T10:00Z WHO=x"),
    *(f"suspend {end}" for end in ("", *DURATIONS, *TIMES)),
    *(f"backfill {TIMES[4]} {end}" for end in TIMES),
)
PARAMETERS = [
    {"name": "WHO", "default": "", "pattern": ".*"},
    {"name": "MODE", "default": "full", "choices": ["full", "quick"]},
]


@fuzz
@given(st.lists(REQUESTS, min_size=1, max_size=3), st.sampled_from(ZONES))
def test_requests(values, zone):
    world = World(trigger={"cron": "@daily", "timeZone": zone}, parameters=PARAMETERS)
    for value in values:
        answer = world.request(value)
        assert answer.message.isprintable()
        assert (answer.state == "Refused") == (answer.reason is not None)
    assert TaskStatus.model_validate_json(json.dumps(world.status.to_json())) == world.status


MANIFESTS = mangled(
    *(file.read_text() for file in sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))),
    "a: &a {b: [1, 0x1f, 1_0, .5, no, ~]}\nc: {<<: *a, 'd': \"e\"}\n--- |\n text\n",
    "{a: b, ? c : [d], <<: [{e: 1}]}",
    "- 1\n- [a]\n- {a: b}\n- ''",
)


@fuzz
@given(MANIFESTS)
def test_manifests(text):
    reader, documents = Reader(["file"]), []
    with suppress(SourceError):
        documents = list(reader.parse("file", text))
    for document in documents:
        assert json.loads(json.dumps(document.data, allow_nan=False)) == document.data
        for manifest in document.manifests():
            reader.report(manifest, check_task(manifest.data, NOW)[1])
    assert all(finding.fault.message and finding.line > 0 for finding in reader.file_faults)


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63)
WORDS = mangled("no", "1_0", "0o7", "1e3", "~", "<<", "=", "12:30", "2027-01-01", "a\n b\n", "- a")


@fuzz
@given(st.dictionaries(WORDS, st.lists(SCALARS | WORDS, max_size=3), max_size=3))
def test_what_is_written_as_yaml_reads_back_the_same(value):
    assert kubectl_yaml.load(kubectl_yaml.dump(value)) == value
