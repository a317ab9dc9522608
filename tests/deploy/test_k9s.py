"""The plugin in the real k9s, on a pseudo-terminal."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
import termios
from pathlib import Path

import pytest

from devtools.cluster.tools import conda_packages
from devtools.cluster.waiting import wait_for
from tests.tasks import shell

PLUGIN = Path(__file__).parents[2] / "contrib/k9s/ontick.yaml"
ESCAPES = re.compile(rb"\x1b(\[[0-9;?]*[a-zA-Z]|\(B)|\s")


@pytest.fixture
def press(cluster, namespace, tmp_path):
    """Starts k9s. Gives a function that types keys, and waits for a text to be drawn."""
    (tmp_path / "k9s/plugins").mkdir(parents=True)
    shutil.copy(PLUGIN, tmp_path / "k9s/plugins")
    (tmp_path / "k9s/config.yaml").write_text("k9s: {skipLatestRevCheck: true}")
    env = {"HOME": tmp_path, "XDG_CONFIG_HOME": tmp_path, "TERM": "xterm", "TMPDIR": tmp_path}
    env |= {"KUBECONFIG": cluster.kubeconfig, "PATH": f"{Path(sys.executable).parent}:/bin"}
    k9s = conda_packages("k9s ==0.50.18") / "bin/k9s"
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 200))
    command = ["setsid", "--ctty", k9s, "--splashless", "-n", namespace, "-c", "scheduledtasks"]
    process = subprocess.Popen(command, env=env, stdin=theirs, stdout=theirs, stderr=theirs)

    def press(keys, text):
        drawn = bytearray()

        def is_drawn():
            while select.select([ours], [], [], 0)[0]:
                drawn.extend(os.read(ours, 65536))
            return text.replace(" ", "").encode() in ESCAPES.sub(b"", drawn)

        os.write(ours, keys.encode())
        try:
            wait_for(is_drawn, f"k9s to show {text}", 30)
        finally:
            print(ESCAPES.sub(b" ", drawn).decode(errors="replace"))

    yield press
    process.kill()
    process.wait()
    os.close(ours)
    os.close(theirs)


def test_each_key(node, operator, new_task, press):
    task = new_task("report", trigger={"cron": "@yearly"}, **shell("echo the-log"))
    press("", "Scheduled")

    def confirm(key, answer):
        press(key, "Cancel")
        press("\t\r", answer)

    def go_back():
        press("\r", "scheduledtasks(")

    confirm("t", "run 1 starts")
    task.count("succeeded", 1)
    go_back()
    for key, text in (("l", "the-log"), ("i", "Totals")):  # Texts that k9s itself never draws.
        press(key, text)
        go_back()
    confirm("p", "suspended until")
    task.phase("Suspended")
    go_back()
    confirm("r", "resumed")
    task.phase("Scheduled")
