"""A kubeconfig means to ontick what it means to kubectl."""

import asyncio
import json
import os
from dataclasses import replace

import pytest

from ontick.kube.kubeconfig import read_context
from tests.tasks import Task

PLUGIN_API = "client.authentication.k8s.io/v1beta1"


@pytest.fixture
def write(cluster, namespace, tmp_path):
    """Write a kubeconfig for the test's cluster, with other fields for its one context."""

    def write(name="local", *, server=cluster.server, user=None, namespace=namespace):
        config = json.loads(cluster.kubeconfig.read_text().replace('"local"', f'"{name}"'))
        config["clusters"][0]["cluster"]["server"] = server
        config["contexts"][0]["context"]["namespace"] = namespace
        config["users"][0]["user"] = user or config["users"][0]["user"]
        (path := tmp_path / name).write_text(json.dumps(config))
        return path

    return write


@pytest.fixture
def with_files(ontick):
    def executable(*files):
        paths = os.pathsep.join(map(str, files))
        return replace(ontick, env=ontick.env | {"KUBECONFIG": paths}, flags=())

    return executable


@pytest.fixture
def plugin(cluster, tmp_path):
    """A user with an exec plugin beside the kubeconfig. `$GOOD` is a credential that works."""
    token = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]["token"]
    good = {"apiVersion": PLUGIN_API, "kind": "ExecCredential", "status": {"token": token}}

    def user(script):
        (path := tmp_path / "plugin").write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o700)
        env = [{"name": "GOOD", "value": json.dumps(good)}]
        return {"exec": {"apiVersion": PLUGIN_API, "command": "./plugin", "env": env}}

    return user


def test_an_empty_namespace_is_the_default_one(with_files, write, cluster, namespace):
    Task(cluster, namespace, trigger=None)
    refusal = with_files(write(namespace=""))("describe", "task", exits=1).stderr
    assert refusal == 'error: there is no task "task" in namespace default\n'


def test_the_first_file_with_a_current_context_wins(with_files, write, namespace, tmp_path):
    (tmp_path / "empty").write_text("# Nothing yet.\n")
    files = tmp_path / "missing", tmp_path / "empty", write("a"), write("b", namespace="other")
    assert f"in namespace {namespace}\n" in with_files(*files)("describe", "x", exits=1).stderr
    assert "no current context" in with_files(tmp_path / "empty")("list", exits=1).stderr


@pytest.mark.usefixtures("operator")
def test_a_kubeconfig_or_a_flag_impersonates(inline, write, cluster, new_task):
    admin = json.loads(cluster.kubeconfig.read_text())["users"][0]["user"]
    extra = {"as": "nobody", "as-user-extra": {"example.com/ticket": ["1"]}}
    as_nobody = ("--kubeconfig", write(user=admin | extra))
    assert 'User "nobody" cannot list' in inline("list", *as_nobody, exits=1).stderr
    assert "also name a user" in inline("list", "--as-group=a", exits=1).stderr

    new_task(trigger=None, suspend=True)
    as_alice = ("--as", "alice", "--as-group", "a", "--as-group=system:masters", "--as-group=b")
    answer = inline(*as_alice, "suspend", "task", "--for=1h", "-ojson", *as_nobody).stdout
    assert json.loads(answer)["pauses"][0]["requestedBy"] == "alice"


def test_a_plugin_is_found_beside_its_file_and_can_prompt(with_files, write, plugin):
    config = write(user=plugin('echo please sign in >&2; echo "$GOOD"'))
    assert with_files(config)("list").stderr.startswith("please sign in\n")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("exit 4", "exited with code 4"),
        ("echo hello", "printed no ExecCredential"),
        ("""echo '{"status": {}}'""", "gave neither a token nor a certificate"),
    ],
)
def test_a_plugin_that_fails_is_named(with_files, write, plugin, script, cause):
    refusal = with_files(write(user=plugin(script)))("list", exits=1).stderr
    assert refusal.endswith(f": its plugin ./plugin {cause}\n")


@pytest.mark.parametrize(
    ("server", "proxy"),
    [
        ("https://api.example.com", "http://proxy.example.com:3128"),
        ("https://api.internal.example.com", None),
        ("https://192.0.2.7:6443", None),
        ("https://127.0.0.1:6443", None),
    ],
)
def test_a_proxy_is_chosen_by_the_usual_variables(write, monkeypatch, server, proxy):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example.com:3128")
    monkeypatch.setenv("NO_PROXY", ".internal.example.com,192.0.2.0/24")
    context = asyncio.run(read_context(str(write(server=server)), None))
    assert context.route.http_proxy == proxy
