"""The console in the chart."""

import json
from pathlib import Path

import pytest
import yaml

from devtools.cluster.helm import HelmError, render
from ontick.cli.commands.console import command
from tests.deploy.manifests import container_of, one

NOT_FOR_PODS = {"--kubeconfig", "--context", "--test"}
EVERY_VALUE = {
    "actions": True,
    "sso": {
        "enabled": True,
        "issuerUrl": "https://id.example.com",
        "clientId": "ontick",
        "image": "sso",
    },
    "ingress": {"enabled": True, "tlsSecret": "tls"},
    "proxy": {
        "existingSecret": "proxy",
        "userHeader": "X-User",
        "groupsHeader": "X-Groups",
        "userPrefix": "oidc:",
        "groupsPrefix": "oidc:",
    },
    "externalUrl": "https://ontick.example.com",
    "retention": "7d",
    "logBytes": 2_000_000,
    "notify": {"existingSecret": "routes"},
}


def console(values, *, namespace="system", release="ontick", **operator):
    """The objects of a release that holds only a console."""
    values = {"console": {"enabled": True} | values, "operator": {"install": False} | operator}
    return render(values | {"api": {"install": False}}, release=release, namespace=namespace)


def test_values_stored_by_a_release_without_a_console_render_none():
    for values in ({}, {"console": None}):
        objects = render(values, namespace="system")
        assert "console" not in json.dumps([each["metadata"] for each in objects])


def test_every_flag_is_a_value():
    container = container_of(console(EVERY_VALUE, namespaces=["a"], selector="shard in (x, y)"))
    name, *flags = container["args"]
    parsed = command.make_context(name, list(flags)).params
    assert (parsed["log_bytes"], parsed["selector"]) == (2_000_000, "shard in (x, y)")
    mounts = {Path(mount["mountPath"]) for mount in container["volumeMounts"]}
    assert {parsed["notify"].parent, parsed["proxy_secret_file"].parent} < mounts

    flags += container_of(console({"tokenAudience": "ontick-console"}))["args"]
    assert "--token-audience=ontick-console" in flags

    copying = console({"database": {"existingSecret": "history", "copyFromVolume": True}})
    flags += one(copying, "Deployment")["spec"]["template"]["spec"]["initContainers"][0]["args"]
    assert one(copying, "PersistentVolumeClaim")

    given = {flag.partition("=")[0] for flag in flags} | NOT_FOR_PODS
    for option in command.params:
        assert option.opts[0] in given


def test_the_account_can_only_read_and_ask_for_reviews():
    def rights(objects):
        rules = (rule for obj in objects for rule in obj.get("rules", ()))
        return {(verb, kind) for r in rules for verb in r["verbs"] for kind in r["resources"]}

    always = {("list", "scheduledtasks"), ("watch", "scheduledtasks"), ("get", "namespaces")}
    always |= {("list", "cronjobs"), ("watch", "cronjobs")}
    always |= {("create", "tokenreviews"), ("create", "subjectaccessreviews")}
    assert rights(console({"logBytes": 0})) == always
    assert rights(console({})) - always == {
        ("list", "pods"),
        ("watch", "pods"),
        ("get", "pods/log"),
    }


def test_postgresql_comes_from_a_secret_and_needs_no_volume():
    objects = console({"replicas": 2, "database": {"existingSecret": "history"}})
    (variable,) = container_of(objects)["env"]
    assert variable["name"] in {option.envvar for option in command.params}
    assert variable["valueFrom"] == {"secretKeyRef": {"name": "history", "key": "url"}}
    assert not any(flag.startswith("--database") for flag in container_of(objects)["args"])
    assert "PersistentVolumeClaim" not in {obj["kind"] for obj in objects}


def test_a_ca_is_mounted_and_turns_on_verification():
    database = {"existingSecret": "history", "ca": {"existingSecret": "authority"}}
    objects = console({"database": database})
    container = container_of(objects)
    env = {variable["name"]: variable.get("value") for variable in container["env"]}
    file = Path(env["PGSSLROOTCERT"])
    (name,) = (m["name"] for m in container["volumeMounts"] if Path(m["mountPath"]) == file.parent)
    volumes = one(objects, "Deployment")["spec"]["template"]["spec"]["volumes"]
    assert {"name": name, "secret": {"secretName": "authority"}} in volumes
    assert (env["PGSSLMODE"], file.name) == ("verify-full", "ca.crt")


@pytest.mark.parametrize(
    ("values", "limit"),
    [
        ({"persistence": {"size": "1.5Gi"}}, 3 << 29),
        ({"persistence": {"existingClaim": "of-unknown-size"}}, None),
        ({"database": {"existingSecret": "history"}}, None),
        ({"database": {"existingSecret": "history", "maxBytes": "5G"}}, 5 * 10**9),
    ],
)
def test_the_limit_of_the_database_follows_from_its_volume(values, limit):
    name, *flags = container_of(console(values))["args"]
    assert command.make_context(name, flags).params["max_database_bytes"] == limit


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"database": {"copyFromVolume": True}}, "needs console.database.existingSecret"),
        ({"replicas": 2}, "needs PostgreSQL"),
        ({"auth": "none"}, "/console/auth"),
        ({"auth": "proxy"}, "console.proxy.existingSecret"),
        (EVERY_VALUE | {"tokenAudience": "a"}, "goes with console.auth=token"),
        (EVERY_VALUE | {"externalUrl": "http://a.example.com"}, "console.externalUrl"),
        ({"retention": "30 days"}, "/console/retention"),
        ({"listen": "127.0.0.1:8081"}, "/console/listen"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, message):
    with pytest.raises(HelmError, match=message):
        console(values)


def test_the_api_server_takes_it_under_the_restricted_profile(cluster, namespace):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    cluster.patch("Namespace", namespace, None, {"metadata": {"labels": labels}})
    objects = console(EVERY_VALUE, namespace=namespace, release="r" * 53)
    create = ("create", "--dry-run=server", "--warnings-as-errors", "--filename=-")
    cluster.kubectl(*create, stdin=yaml.safe_dump_all(objects))

    pod = one(objects, "Deployment")["spec"]["template"]
    assert one(objects, "Service")["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    claim = {"claimName": one(objects, "PersistentVolumeClaim")["metadata"]["name"]}
    assert {"name": "data", "persistentVolumeClaim": claim} in pod["spec"]["volumes"]
