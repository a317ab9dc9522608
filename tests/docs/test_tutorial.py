"""The tutorial's commands, as a reader types them, print what the tutorial shows."""

import os
import re
import shutil
import subprocess

from devtools.cluster.operator import ONTICK
from tests.docs.pages import ROOT, blocks
from tests.tasks import reasons


def without_numbers(text):
    """Each line, without what changes from run to run: times, durations and column widths."""
    text = re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z|\b(\d+[ms])+\b", "TIME", text)
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_tutorial_leads_from_a_first_task_to_a_replay(
    cluster, namespace, node, operator, tmp_path
):
    env = cluster.env | {"KUBECONFIG": shutil.copy(cluster.kubeconfig, tmp_path)}
    env["PATH"] = os.pathsep.join([str(ONTICK.parent), env["PATH"]])

    def shell(script):
        done = subprocess.run(
            ["bash", "-ec", f"exec 2>&1\n{script}"],
            cwd=tmp_path,
            env=env,
            stdout=subprocess.PIPE,
            text=True,
            timeout=120,
        )
        assert done.returncode == (1 if "# exits with 1" in script else 0), done.stdout
        print(done.stdout)
        return without_numbers(done.stdout)

    printed = shell(f"kubectl config set-context --current --namespace={namespace}")
    for language, text in blocks(ROOT / "docs/getting-started/tutorial.md"):
        if language == "sh":
            printed = shell(text)
        else:
            assert [line for line in without_numbers(text) if line not in ("...", *printed)] == []

    status = cluster.get("ScheduledTask", "invoices", namespace)["status"]
    assert list(map(reasons, status["history"])) == [["Error", "Error", "Completed"], ["Completed"]]
    assert not status.get("deadLetters")
