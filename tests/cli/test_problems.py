"""Problems, owners and runbooks on the command line."""

import json

import pytest

from tests.cli.test_looking import rows
from tests.tasks import from_now, shell

ABOUT = {
    "ontick.dev/owner": "[bold]@shop\x1b[2J\nOwner: me",
    "ontick.dev/runbook": "javascript:alert(1)",
    "kubernetes.io/description": "[link=https://example.com]Sends invoices",
}


@pytest.mark.usefixtures("node", "operator")
def test_problems_are_listed_with_their_owner_as_text_until_they_are_dismissed(inline, new_task):
    failing = {"retry": {"maxAttempts": 1}, "deadLetterLimit": 0, **shell("exit 3")}
    new_task("bad", metadata={"annotations": ABOUT}, **failing).phase("Failed")
    new_task("missed", trigger={"at": "2020-01-01"}).phase("Missed")
    new_task("good").phase("Completed")

    header, bad, missed = rows(inline("list", "--problems").stdout)
    assert header == ["NAME", "PROBLEM", "SINCE", "OWNER", "MESSAGE"]
    assert (bad[:2], bad[3]) == (["bad", "Failing"], "[bold]@shop\ufffd[2J Owner: me")
    assert "exit code 3" in bad[4]
    assert (missed[:2], missed[3]) == (["missed", "MissingSlots"], "-")

    facts = dict(row for row in rows(inline("describe", "bad").stdout) if len(row) == 2)
    assert (facts["Owner:"], facts["Runbook:"]) == (bad[3], "javascript:alert(1)")
    assert facts["Description:"] == ABOUT["kubernetes.io/description"]
    assert facts["Problem:"].startswith("Failing since ")
    assert facts["Problem:"].endswith(bad[4])

    for name in ("bad", "missed"):
        assert f"ontick dismiss {name} " in inline("describe", name).stdout
        inline("dismiss", name)
    assert "has no dead letter" in inline("dismiss", "good", exits=1).stderr
    listed = inline("list", "--problems")
    assert (listed.stdout, listed.stderr[-15:]) == ("", "has a problem.\n")


def test_a_task_that_no_operator_has_kept_up_is_overdue(inline, cluster, namespace, new_task):
    for name, due in (("left", from_now(-300)), ("fresh", from_now(-5))):
        new_task(name)
        status = {"observedGeneration": 1, "phase": "Retrying", "nextUpdateTime": due}
        cluster.patch("ScheduledTask", name, namespace, {"status": status}, "status")

    (item,) = json.loads(inline("list", "--problems", "-ojson").stdout)["items"]
    assert item["metadata"]["name"] == "left"
    assert [problem["type"] for problem in item["status"]["problems"]] == ["Overdue"]
    assert rows(inline("list").stdout)[2][-1] == "Overdue"
    assert "Overdue since" in inline("describe", "left").stdout
