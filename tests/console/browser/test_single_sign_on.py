"""The real oauth2-proxy, as the chart configures it, behind TLS and with an OIDC provider."""

import secrets
import select
import socket
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress

import oidc_provider_mock
import pytest
import requests
from playwright.sync_api import expect

from devtools.cluster.certificates import write_serving_certificate
from devtools.cluster.helm import render
from devtools.cluster.ports import free_port
from devtools.cluster.process import Process
from devtools.cluster.tools import conda_packages
from tests.console.web.accounts import PATCH, TASKS, grant
from tests.deploy.manifests import one


@contextmanager
def terminating_tls(port, target, directory):
    """What an Ingress controller does."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(*write_serving_certificate(directory))

    def relay(plain):
        with (
            suppress(OSError),
            context.wrap_socket(plain, server_side=True) as outer,
            socket.create_connection(("127.0.0.1", target)) as inner,
        ):
            others = {outer: inner, inner: outer}
            while True:
                [source, *_] = [outer] if outer.pending() else select.select(others, [], [])[0]
                if not (data := source.recv(65536)):
                    return
                others[source].sendall(data)

    def accept(server):
        with suppress(OSError):
            while True:
                threading.Thread(target=relay, args=[server.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", port)) as server:
        threading.Thread(target=accept, args=[server], daemon=True).start()
        yield
        server.shutdown(socket.SHUT_RDWR)


def get(url, **headers):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, headers=headers, allow_redirects=False, timeout=30)


@pytest.fixture
def site(tmp_path, namespace, console_account, start_console):
    """The public address, that of the Service's target, and the console's own."""
    claims = {"email": "ann@example.com", "groups": [f"{namespace}-on-call", "system:masters"]}
    user = oidc_provider_mock.User(sub="ann", claims=claims)
    public, port, secret = free_port(), free_port(), tmp_path / "proxy"
    secret.mkdir()
    for key in ("secret", "client-secret", "cookie-secret"):
        (secret / key).write_text(secrets.token_hex(16))
    with ExitStack() as stack:
        provider = stack.enter_context(oidc_provider_mock.run_server_in_thread(user_claims=[user]))
        issuer = f"http://localhost:{provider.server_port}"
        values = {"actions": True, "externalUrl": f"https://localhost:{public}"}
        values["sso"] = {
            "enabled": True,
            "issuerUrl": issuer,
            "clientId": "ontick",
            "image": "oauth2-proxy:v7.15.1",
            "port": port,
        }
        values["proxy"] = {"existingSecret": "sso", "userPrefix": "oidc:", "groupsPrefix": "oidc:"}
        objects = render(
            {"console": {"enabled": True} | values, "operator": {"install": False}},
            namespace=namespace,
        )
        own, sidecar = one(objects, "Deployment")["spec"]["template"]["spec"]["containers"]
        [target] = one(objects, "Service")["spec"]["ports"]
        assert [(target["targetPort"], port)] == [
            (p["name"], p["containerPort"]) for p in sidecar["ports"]
        ]

        def here(text):
            return text.replace("/etc/ontick", str(tmp_path))

        flags = [
            here(flag) for flag in own["args"] if flag.startswith(("--auth", "--proxy", "--act"))
        ]
        console = start_console(*flags, kubeconfig=console_account(**values))
        config = here(one(objects, "ConfigMap")["data"]["config.yaml"])
        config = config.replace("127.0.0.1:8081", console.address).replace(
            f'":{port}"', f"127.0.0.1:{port}"
        )
        (tmp_path / "sso").mkdir()
        (tmp_path / "sso/config.yaml").write_text(config)
        version = sidecar["image"].rpartition(":v")[2]
        program = conda_packages(f"oauth2-proxy =={version}") / "bin/oauth2-proxy"
        proxy = Process([str(program), *map(here, sidecar["args"])], log=tmp_path / "log", env={})
        stack.callback(proxy.kill)

        def is_ready():
            with suppress(requests.RequestException):
                return get(f"http://127.0.0.1:{port}/ping").ok

        proxy.wait_until_ready(is_ready, 60)
        stack.enter_context(terminating_tls(public, port, tmp_path))
        yield values["externalUrl"], f"http://127.0.0.1:{port}", f"http://{console.address}"


@pytest.mark.usefixtures("operator")
def test_a_viewer_signs_in_and_acts_with_the_rights_of_their_group(
    browser, site, cluster, namespace, new_task
):
    public, service, console = site
    task = new_task("report", trigger={"cron": "@yearly"})
    task.seen()
    grant(cluster, "Group", f"oidc:{namespace}-on-call", TASKS, namespace)
    forged = {"X-Forwarded-User": "boss", "X-Forwarded-Groups": "admins"}
    grant(cluster, "Group", "oidc:admins", PATCH, namespace)

    page = browser.new_page(ignore_https_errors=True, extra_http_headers=forged)
    page.goto(home := f"{public}/tasks/{namespace}/report")
    page.get_by_role("button", name="ann").click()
    expect(page).to_have_url(home)
    expect(page.locator(".session")).to_contain_text("oidc:ann@example.com")
    page.get_by_role("button", name="Skip the next slot").click()
    expect(page.locator("#answers")).to_contain_text("right to patch")
    grant(cluster, "User", "oidc:ann@example.com", PATCH, namespace)
    page.reload()
    expect(page.locator("#answers")).to_contain_text("gets no run")
    assert task.status["skip"]["requestedBy"] == "oidc:ann@example.com"

    assert get(f"{service}/api/v1/runs", **forged).status_code == 302
    assert get(f"{service}/metrics/../api/v1/runs", **forged).status_code == 302
    assert get(f"{console}/api/v1/runs", **forged).status_code == 401
    assert get(f"{service}/metrics").status_code == 200
