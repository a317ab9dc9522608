"""`ontick console` up to the point where it needs a cluster."""

import pytest
from click.testing import CliRunner

from ontick.cli.main import main
from tests.console.receiver import SECRET, Receiver


@pytest.fixture
def console(monkeypatch):
    monkeypatch.setattr("ontick.controller.telemetry.logs.configure_logging", lambda *_: None)
    return lambda *flags: CliRunner().invoke(main, ["console", *map(str, flags)])


def test_a_test_tries_every_route_and_fails_if_one_does(console, receiver, tmp_path):
    with Receiver() as broken:
        broken.status = 404
        file = tmp_path / "routes.yaml"
        file.write_text(f"routes:\n- url: {broken.url()}\n- url: {receiver.url()}\n")
        result = console("--notify", file, "--test", "--external-url=https://ontick.example.com/")
        assert result.exit_code == 1
        assert result.stdout.splitlines() == [
            "not sent to the route at routes.yaml:2 (JSON): it answered with HTTP 404",
            "sent to the route at routes.yaml:3 (JSON)",
        ]
        assert SECRET not in result.output
        assert receiver.body("Test from ontick").endswith("\nhttps://ontick.example.com/")

        broken.status = 200
        assert console("--notify", file, "--test").exit_code == 0


@pytest.mark.parametrize(
    ("flags", "code", "said"),
    [
        (["--test"], 2, "--test needs --notify"),
        (["--retention=0s"], 2, "--retention"),
        (["--max-database-bytes=10GB"], 2, "such as 500Mi"),
        (["--max-database-bytes=10"], 2, "4Mi or more"),
        (["--copy-from=sqlite:///old.db"], 2, "needs --database"),
        (["--copy-from=sqlite:///missing.db", "--database=sqlite:///new.db"], 1, "no file"),
        (["--log-bytes=-1"], 2, "--log-bytes"),
        (["--external-url=ontick.example.com"], 2, "--external-url"),
        (["--notify=missing.yaml"], 1, "missing.yaml: cannot read it"),
        (["--database=mysql://127.0.0.1/db"], 1, "mysql is not supported"),
        ([], 1, "no cluster"),
    ],
)
def test_bad_input_stops_it_at_start(flags, code, said, console):
    result = console(*flags)
    assert result.exit_code == code
    assert said in result.stderr
