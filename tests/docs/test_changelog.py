import json
import subprocess

from devtools.cluster.tools import conda_packages
from ontick.api.spec import TaskSpec
from tests.docs.pages import ROOT, blocks


def test_the_command_clears_stored_defaults_and_keeps_other_values(cluster, namespace, new_task):
    own = {"retry": {"maxAttempts": 7}, "historyLimit": 1, "image": "x"}
    stored = TaskSpec.model_validate(own | {"trigger": {"cron": "@yearly"}}).to_json()
    new_task("report", **stored)
    (command,) = [text for _, text in blocks(ROOT / "CHANGELOG.md") if "def clear" in text]

    jq = [conda_packages("jq ==1.7.1") / "bin/jq", command.split("'")[1]]
    listed = cluster.kubectl("get", "stask", "-n", namespace, "-o", "json").stdout
    cleared = subprocess.run(jq, input=listed, capture_output=True, text=True, check=True).stdout
    cluster.kubectl("replace", "-f-", stdin=cleared)

    (before,) = json.loads(listed)["items"]
    assert before["spec"]["catchUp"] == "Latest"
    assert cluster.get("ScheduledTask", "report", namespace)["spec"] == own | {
        "trigger": {"cron": "@yearly", "timeZone": "UTC"},
        "onFailure": "Continue",
        "priority": 0,
        "suspend": False,
        "cancel": False,
    }
