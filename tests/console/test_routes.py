"""Reading the routes file, and label selectors."""

import io
import logging

import pytest

from ontick.console.errors import ConsoleError
from ontick.console.notify.routes import MAX_BYTES, RoutesFile
from ontick.console.selector import Selector
from tests.console.receiver import SECRET

URL = f"json://127.0.0.1:1/{SECRET}"
ROUTE = f"routes:\n  - url: {URL}\n"
FULL = f"""\
# Zoë's team
{ROUTE}    namespaces: [shop, 123, no]
    selector: team=shop
    events: [Failed]
    output: yes
"""
ALIASES = f"routes: [&r {{url: '{URL}', namespaces: [{'a,' * 3000}]}}, {'*r,' * 3000}]"


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "routes.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return RoutesFile(file).routes

    return load


@pytest.mark.parametrize(
    "content",
    [
        FULL,
        FULL.encode("utf-8-sig"),
        FULL.encode("utf-16"),
        FULL.replace("\n", "\r\n"),
        "---\n" + FULL,
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(content, load):
    ((destination, choice),) = load(content)
    assert choice.namespaces == {"shop", "123", "no"}
    assert (choice.selector, choice.events) == (Selector.parse("team=shop"), {"Failed"})
    assert choice.output
    assert destination.key == load(ROUTE)[0].destination.key


def test_routes_may_share_values_through_aliases(load):
    first, second = load(
        f"{ROUTE}    namespaces: &own [shop]\n  - {{url: '{URL}', namespaces: *own}}"
    )
    assert first.choice.namespaces == second.choice.namespaces == {"shop"}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("", ":1: it is empty"),
        (f"- url: {URL}\n", ":1: the file needs `routes:`"),
        (f"routes:\n  url: {URL}\n", ":1: routes: write a list"),
        (f"routes:\n  - {URL}\n", ":2: a route needs `url:`"),
        (f"routes:\n  - {URL}:\n", ":2: unknown field; use url"),
        ("routes:\n  - url:\n", ":2: url: write one value"),
        (f"routes:\n  - url: nosuch://{SECRET}\n", ":2: url: Apprise cannot use"),
        (f"routes:\n  - url: https://hooks.example.com/{SECRET}\n", "jsons:// for HTTPS"),
        (f"routes:\n  - url: slack://{SECRET}\n", ":2: url: Apprise cannot use"),
        (f"routes:\n  - url: json://[{SECRET}\n", ":2: url: Apprise cannot use"),
        (f"{ROUTE}    url: {URL}\n", ':3: the field "url" is set twice'),
        (f"{ROUTE}    event: [Failed]\n", ':3: unknown field "event"'),
        (
            f"{ROUTE}    events:\n      - Failed\n      - Failure\n",
            ':5: events: unknown event "Fail',
        ),
        (f"{ROUTE}    events: []\n", ":3: events: it is empty"),
        (f"{ROUTE}    namespaces: shop\n", ":3: namespaces: write a list"),
        (f"{ROUTE}    namespaces: [Shop]\n", ":3: namespaces: a namespace has lower-case"),
        (f"{ROUTE}    selector: {{team: shop}}\n", ":3: selector: write one value"),
        (f"{ROUTE}    selector: team shop\n", ":3: selector: write a label selector"),
        (f"{ROUTE}    output: maybe\n", ":3: output: write true or false"),
        (f"routes:\n\t- url: {URL}\n", ":2: not valid YAML"),
        (f'routes:\n  - url: "{URL}\n', ":3: not valid YAML"),
        (f'routes:\n  - url: "{URL}\\UFFFFFFFF"\n', ":2: not valid YAML: an escape"),
        (f'routes:\n  - url: "{URL}\\U00110000"\n', ":2: not valid YAML: an escape"),
        (f'routes:\n  - url: "{URL}\\ud800"\n', ":2: url: write one value"),
        (f'{ROUTE}    "\\ud800": x\n', ":3: unknown field"),
        (f"{ROUTE}    [a]: x\n", ":3: unknown field"),
        (f"routes:\n  - url: opsgenie://{SECRET}\n", ":2: url: ontick cannot close the incidents"),
        (f"routes:\n  - url: victorops://route@{SECRET}\n", "open in Splunk On-Call"),
        pytest.param(ALIASES, "its aliases expand to over 2 MiB", id="aliases"),
        ("routes: &all [*all]", "nested too deeply"),
        (FULL.encode("latin-1"), "save it as UTF-8"),
        pytest.param("#" * (MAX_BYTES + 1), "larger than 256 KiB", id="large"),
        pytest.param("routes:\n" + "- " * 5000, "nested too deeply", id="deep"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line_and_cause_but_no_url(
    content, said, load, monkeypatch
):
    # Not caplog, which also listens to the loggers that the console has cut off from its log.
    monkeypatch.setattr(logging.root, "handlers", [logging.StreamHandler(log := io.StringIO())])
    with pytest.raises(ConsoleError) as refusal:
        load(content)
    assert said in str(refusal.value)
    assert SECRET not in str(refusal.value) + log.getvalue()


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("team=shop", True),
        ("team == shop , example.com/tier", True),
        ("team!=shop", False),
        ("owner!=me", True),
        ("team in (a, shop)", True),
        ("team notin (a,shop)", False),
        ("owner notin (a)", True),
        ("!team", False),
        ("!owner,team=shop", True),
        ("example.com/tier=", True),
        ("team=shop,owner", False),
    ],
)
def test_a_selector_matches_as_in_kubernetes(text, matches):
    assert Selector.parse(text).matches({"team": "shop", "example.com/tier": ""}) is matches


@pytest.mark.parametrize("text", ["team=a,", ",", "team=a b", "team in a", "!team=a", "a" * 2000])
def test_a_wrong_selector_is_refused(text):
    with pytest.raises(ValueError, match="label selector"):
        Selector.parse(text)
