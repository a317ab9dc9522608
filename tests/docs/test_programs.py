"""The code of the guide for programs, run with the Roles that the guide gives."""

from datetime import timedelta

import pytest
import yaml

from ontick.client import ApiError
from tests.console.web.accounts import Account
from tests.docs.pages import ROOT, blocks
from tests.tasks import IMAGE

BLOCKS = blocks(ROOT / "docs/guides/programs.md")
OBJECTS = {
    each["metadata"]["name"]: each
    for each in (yaml.safe_load(text) for language, text in BLOCKS if language == "yaml")
}
MAIL = ["sh", "-c", 'printf "sent $0$ORDER" > /dev/termination-log']
SOON = timedelta(seconds=1)


@pytest.fixture
def service(cluster, namespace, monkeypatch):
    """Starts the guide's code, in an account with one of its Roles."""
    names = {}

    def start(role):
        account = Account(cluster, namespace, "service")
        for rule in OBJECTS[role]["rules"]:
            account.grant(rule, namespace)
        monkeypatch.setenv("KUBECONFIG", str(account.kubeconfig))
        code = "\n".join(text for language, text in BLOCKS if language == "python")
        exec(code.replace('"example.com/mail:3"', f"{IMAGE!r}, command={MAIL!r}"), names)
        return names

    yield start
    names["client"].close()


@pytest.mark.usefixtures("node", "operator")
def test_a_task_for_each_order(service):
    code = service("submit-tasks")
    code["on_order"]("1", SOON)
    code["on_order"]("2")
    assert code["on_payment"]("2") is True
    assert code["result"]("1") == "Succeeded: sent 1"
    assert (code["on_payment"]("1"), code["on_payment"]("3")) == (False, False)


@pytest.mark.usefixtures("node", "operator")
def test_runs_of_one_task_need_no_right_to_create_jobs(service, new_task):
    spec = OBJECTS["remind"]["spec"] | {"image": IMAGE, "command": MAIL, "trigger": None}
    task = new_task("remind", **spec)
    code = service("ask-for-runs")
    soon, later = code["remind_later"]("1", SOON), code["remind_later"]("2")
    assert code["remind_later"]("2") == later
    assert code["stop_reminder"](later) is True
    assert code["client"].wait("remind", soon, timeout=60).state == "Succeeded"
    assert len(task.jobs()) == 1
    with pytest.raises(ApiError, match='cannot create resource "scheduledtasks"'):
        code["on_order"]("3")
