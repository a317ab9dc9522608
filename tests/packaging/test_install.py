"""The package as users install it: outside the checkout, with no development tools."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urljoin

import pytest
import urllib3

from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.stand_in import StandInNode
from devtools.cluster.waiting import wait_for
from ontick import __version__
from tests.tasks import Task

ROOT = Path(__file__).parents[2]
SUBMIT = """
from ontick.client import Client
with Client() as client:
    client.submit("mail", image="busybox:local", command=["true"])
    print(client.wait("mail", timeout=60).state)
"""


def run(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    (built,) = folder.glob("*.whl")
    return built


def git_url(folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize(("source", "extra"), [(wheel, "[console]"), (git_url, "")])
def test_the_installed_package_runs_a_task(source, extra, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    programs, pins = tmp_path / "venv/bin", ROOT / "requirements/dev.txt"
    package = f"{source(tmp_path)}{extra}"
    run(programs / "pip", "install", "--quiet", "--no-compile", "-c", pins, package)
    assert run(programs / "kubectl-ontick", "--version", cwd=tmp_path) == f"ontick {__version__}\n"

    with ControlPlane() as plane, StandInNode(plane.cluster):
        cluster = plane.cluster
        only = [] if extra else ["scheduledtasks"]  # With no CRD for policies, there are none.
        crds = run(programs / "ontick", "crd", *only, cwd=tmp_path)
        cluster.kubectl("apply", "-f", "-", stdin=crds)
        command = [programs / "ontick", "operator", "--listen=127.0.0.1:0"]
        operator = Process(list(map(str, command)), log=tmp_path / "log", env=cluster.env)
        try:
            cluster.kubectl("wait", "--for=condition=Established", "crd/scheduledtasks.ontick.dev")
            task = Task(cluster, "default", trigger={"onceAfter": "0s", "timeZone": "CET"})
            assert task.phase("Completed")["counts"]["succeeded"] == 1
            result = run(programs / "python", "-c", SUBMIT, cwd=tmp_path, env=cluster.env)
            assert result == "Succeeded\n"
        finally:
            operator.kill()
        (check_console if extra else check_without_console)(programs / "ontick", cluster, tmp_path)


def check_console(ontick, cluster, folder):
    """Its migrations, templates and styles are in the package."""
    address = f"127.0.0.1:{free_port()}"
    env = cluster.env | {"XDG_DATA_HOME": str(folder)}
    console = Process([ontick, "console", f"--listen={address}"], log=folder / "console", env=env)

    def get(path):
        return urllib3.request("GET", f"http://{address}{path}", retries=False)

    try:
        console.wait_until_ready(lambda: "The console is at" in console.log)
        wait_for(lambda: get("/readyz").status == 200, "the console to be ready")
        assert [item["state"] for item in get("/api/v1/runs").json()["items"]] == ["Succeeded"] * 2
        (style,) = re.findall(r'href="([^"]+\.css[^"]*)"', get("/").data.decode())
        assert get(urljoin("/", style)).status == 200
        assert len(list(folder.glob("ontick/console-*.db"))) == 1
    finally:
        console.kill()


def check_without_console(ontick, cluster, folder):
    assert "console" in run(ontick, "--help")
    refusal = subprocess.run([ontick, "console"], env=cluster.env, capture_output=True, text=True)
    assert refusal.returncode == 1
    assert "pip install 'ontick[console]'" in refusal.stderr
