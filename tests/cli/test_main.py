"""What all commands have in common."""

import os
import pty
import signal
import subprocess
from dataclasses import replace

from ontick.cli.main import COMMANDS
from tests.cli.manifests import DATA


def test_the_plugin_lists_every_command(offline):
    listed = replace(offline, name="kubectl-ontick")("--help").stdout
    assert [name for name in COMMANDS if f"\n  {name} " not in listed] == []


def test_a_missing_kubeconfig_is_one_line(offline, tmp_path):
    result = offline("list", "--kubeconfig", tmp_path / "none", exits=1)
    assert result.stderr.startswith("error: no cluster: there is no kubeconfig at ")
    assert result.stderr.count("\n") == 1


def test_a_closed_pipe_ends_the_command_quietly(offline):
    reader, writer = os.pipe()
    os.close(reader)
    process = offline.start("next", "@daily", stdout=writer)
    os.close(writer)
    assert offline.finish(process, exits=141).stderr == ""


def test_ctrl_c_ends_the_command(offline, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    process = offline.start("next", "-f", pipe)
    with pipe.open("w"):  # This returns once the command is reading.
        process.send_signal(signal.SIGINT)
    assert offline.finish(process, exits=130).stderr == "error: interrupted\n"


def test_colour_is_only_for_a_terminal(offline):
    ours, theirs = pty.openpty()
    offline.finish(offline.start("next", "@daily", stdout=theirs))
    assert b"\x1b[" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert "\x1b" not in offline("next", "@daily").stdout


def test_offline_commands_do_not_load_the_kubernetes_client(offline):
    traced = replace(offline, env=offline.env | {"PYTHONPROFILEIMPORTTIME": "1"})
    imports = traced("timeline", "-f", DATA / "tasks.yaml").stderr
    assert "ontick.manifests.checks.tasks" in imports
    assert "kubernetes" not in imports


def test_bash_completes_flags(offline):
    script = offline("completion", "bash").stdout
    script += (
        'COMP_WORDS=(ontick next --ti); COMP_CWORD=2; _ontick_completion "$0"; echo $COMPREPLY'
    )
    shell = subprocess.run(
        ["bash", "-c", script, offline.path], env=offline.env, capture_output=True, text=True
    )
    assert shell.stdout == "--time-zone\n"
