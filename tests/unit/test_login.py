"""A kubeconfig that works with kubectl works with ontick, or is refused with the reason.

The servers here only shake hands and say who called, since no API server has such certificates.
"""

import asyncio
import base64
import json
import os
import ssl
from contextlib import AsyncExitStack, closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ontick.kube.client import Client
from ontick.kube.errors import ApiError, LoginError, UnreachableError
from ontick.kube.login import Login

PEM = serialization.Encoding.PEM


class Certificate:
    """A bare one, with no key usage and no key identifiers."""

    def __init__(self, name, issuer=None, *, authority=False):
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        self.key, issuer = ec.generate_private_key(ec.SECP256R1()), issuer or self
        now, loopback = datetime.now(UTC), x509.IPAddress(ip_address("127.0.0.1"))
        built = (
            x509.CertificateBuilder(issuer.name, self.name, self.key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=1))
            .add_extension(x509.BasicConstraints(authority, None), critical=True)
            .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
        )
        self.pem = built.sign(issuer.key, hashes.SHA256()).public_bytes(PEM).decode()
        self.key_pem = self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()


ROOT = Certificate("root", authority=True)


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def id_token(**claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    return f"e30.{payload}.c2ln"


@dataclass
class Server:
    url: str
    callers: list
    refused: set


@pytest.fixture
async def stack():
    async with AsyncExitStack() as stack:
        yield stack


@pytest.fixture
def serve(stack, tmp_path):
    """Start a server. A caller is known by its certificate's name, or else by its token."""

    async def serve(issuer=ROOT, *, secure=True):
        callers, refused = [], set()

        async def answer(request):
            certificate = request.transport.get_extra_info("peercert")
            token = request.headers.get("Authorization", "").removeprefix("Bearer ")
            callers.append(caller := certificate["subject"][0][0][1] if certificate else token)
            if caller in refused:
                return web.json_response({"message": "Unauthorized"}, status=401)
            return web.json_response({"caller": caller})

        own, tls = Certificate("server", issuer), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        (file := tmp_path / "server.pem").write_text(own.pem + own.key_pem)
        tls.load_cert_chain(file)
        tls.load_verify_locations(cadata=ROOT.pem)
        tls.verify_mode = ssl.CERT_OPTIONAL
        runner = web.ServerRunner(web.Server(answer))
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls if secure else None).start()
        scheme = "https" if secure else "http"
        return Server(f"{scheme}://127.0.0.1:{runner.addresses[0][1]}", callers, refused)

    return serve


@pytest.fixture
async def server(serve):
    return await serve()


class User:
    """Somebody with a kubeconfig, and a monotonic clock that the test sets."""

    def __init__(self, stack, folder):
        self._stack, self.folder, self.file, self.time = stack, folder, folder / "config", 0

    def write(self, server, user, authority=ROOT, **cluster):
        cluster |= {"server": server.url, "certificate-authority-data": encoded(authority.pem)}
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster}],
            "users": [{"name": "u", "user": user}],
        }
        self.file.write_text(json.dumps(config))

    async def log_in(self, *args, **cluster):
        self.write(*args, **cluster)
        self.login = await Login.load(str(self.file), monotonic=lambda: self.time)
        self._client = await self._stack.enter_async_context(Client(self.login))

    async def who_am_i(self):
        return (await self._client.get("/"))["caller"]

    async def becomes(self, name):
        async with asyncio.timeout(60):
            while await self.who_am_i() != name:
                pass


@pytest.fixture
def user(stack, tmp_path):
    return User(stack, tmp_path)


class Plugin:
    """An exec plugin that prints what the test last issued, and counts its runs."""

    def __init__(self, folder):
        self.output, self._runs = folder / "issued", folder / "runs"
        script = f"echo >> {self._runs}; cat {self.output}"
        api = "client.authentication.k8s.io/v1"
        self.user = {"exec": {"apiVersion": api, "command": "sh", "args": ["-c", script]}}

    @property
    def runs(self):
        return len(self._runs.read_text())

    def issue(self, name, seconds=None):
        certificate = Certificate(name, ROOT)
        status = {"clientCertificateData": certificate.pem, "clientKeyData": certificate.key_pem}
        if seconds is not None:
            expiry = datetime.now(UTC) + timedelta(seconds=seconds)
            status["expirationTimestamp"] = f"{expiry:%Y-%m-%dT%H:%M:%SZ}"
        self.output.write_text(json.dumps({"status": status}))


@pytest.fixture
def plugin(tmp_path):
    return Plugin(tmp_path)


def oidc(issuer, token, **more):
    config = {"idp-issuer-url": issuer.url, "client-id": "kubectl", "client-secret": "secret"}
    config |= {"refresh-token": "precious", **more} | ({"id-token": token} if token else {})
    return {"auth-provider": {"name": "oidc", "config": config}}


@pytest.mark.parametrize("more", [{}, {"idp-certificate-authority-data": encoded(ROOT.pem)}])
async def test_an_expired_id_token_is_used_as_it_stands_and_the_refresh_token_goes_nowhere(
    serve, server, user, more
):
    issuer, token = await serve(Certificate("stranger", authority=True)), id_token(exp=1)
    server.refused.add(token)
    await user.log_in(server, oidc(issuer, token, **more))
    saved = user.file.read_bytes()

    with pytest.raises(ApiError, match="run `kubectl auth whoami`"):
        await user.who_am_i()
    assert (issuer.callers, set(server.callers)) == ([], {token})
    assert user.file.read_bytes() == saved

    user.write(server, oidc(issuer, "renewed by kubectl"))
    assert await user.who_am_i() == "renewed by kubectl"


async def test_without_an_id_token_the_issuer_is_not_asked_either(serve, server, user):
    issuer = await serve()
    with pytest.raises(LoginError, match=r"has no id-token.*kubectl auth whoami"):
        await user.log_in(server, oidc(issuer, None))
    assert issuer.callers == []


async def test_an_id_token_may_hold_any_url_safe_character(server, user):
    token = id_token(sub="???>>>???~~~", exp=2**33)
    assert {"-", "_"} <= set(token)
    await user.log_in(server, oidc(server, token))
    assert await user.who_am_i() == token


async def test_another_auth_provider_is_refused_by_name(server, user):
    with pytest.raises(LoginError, match='auth-provider "gcp" is not supported'):
        await user.log_in(server, {"auth-provider": {"name": "gcp"}})


async def test_no_credentials_are_sent_without_tls(serve, user):
    await user.log_in(await serve(secure=False), {"token": "secret"})
    assert await user.who_am_i() == ""


async def test_the_authority_may_be_an_intermediate_without_key_usage_or_identifiers(serve, user):
    intermediate = Certificate("intermediate", ROOT, authority=True)
    await user.log_in(await serve(intermediate), {"token": "me"}, intermediate)
    assert await user.who_am_i() == "me"
    assert not user.login.latest.tls.verify_flags & ssl.VERIFY_X509_STRICT


@pytest.mark.parametrize("cluster", [{}, {"tls-server-name": "elsewhere.test"}])
async def test_a_server_with_another_authority_or_name_gets_no_request(serve, user, cluster):
    server = await serve(ROOT if cluster else Certificate("stranger", authority=True))
    await user.log_in(server, {"token": "secret"}, **cluster)
    with pytest.raises(UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
        await user.who_am_i()
    assert server.callers == []


async def test_new_credentials_for_another_server_are_not_sent_to_this_one(serve, server, user):
    await user.log_in(server, {"token": "old"})
    user.write(await serve(), {"token": "for the other"})
    server.refused.add("old")
    with pytest.raises(ApiError):
        await user.who_am_i()
    assert set(server.callers) == {"old"}


@pytest.fixture
async def socks(stack, server):
    """The port of a SOCKS5 proxy with the password p@ss, which leads only to `server`."""

    async def copy(reader, writer):
        with closing(writer), suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)

    async def relay(reader, writer):
        await reader.read(99)
        writer.write(b"\5\2")
        wrong = not (await reader.read(99)).endswith(b"\4p@ss")
        writer.write(bytes([1, wrong]))
        await reader.read(99)
        if wrong:
            return writer.close()
        writer.write(b"\5\0\0\1" + bytes(6))
        far = await asyncio.open_connection("127.0.0.1", int(server.url.rpartition(":")[2]))
        return await asyncio.gather(copy(reader, far[1]), copy(far[0], writer))

    proxy = await stack.enter_async_context(await asyncio.start_server(relay, "127.0.0.1", 0))
    return proxy.sockets[0].getsockname()[1]


async def test_a_socks_proxy_is_used_and_its_password_never_shown(server, user, socks):
    def through(password, scheme="socks5"):
        return {"proxy-url": f"{scheme}://me:{password}@127.0.0.1:{socks}"}

    await user.log_in(server, {"token": "me"}, **through("p%40ss"))
    assert await user.who_am_i() == "me"
    await user.log_in(server, {"token": "me"}, Certificate("stranger"), **through("p%40ss"))
    with pytest.raises(UnreachableError, match="CERTIFICATE_VERIFY_FAILED"):
        await user.who_am_i()
    await user.log_in(server, {"token": "me"}, **through("hunter2"))
    with pytest.raises(UnreachableError, match="the SOCKS proxy failed") as failure:
        await user.who_am_i()
    with pytest.raises(LoginError, match="proxy-url names a socks4 proxy") as refusal:
        await user.log_in(server, {}, **through("hunter2", "socks4"))
    assert "hunter2" not in f"{failure.value}{refusal.value}"


async def test_a_plugins_certificate_is_renewed_when_due_and_no_sooner(server, user, plugin):
    plugin.issue("first", 3600)
    await user.log_in(server, plugin.user)
    plugin.issue("second", 3600)
    for user.time in range(0, 2800, 100):
        assert await user.who_am_i() == "first"
    assert plugin.runs == 1

    user.time = 3000
    await user.becomes("second")
    plugin.issue("third", 3600)
    user.time = 7000  # After a long pause, the expired one is not even tried.
    assert (await user.who_am_i(), plugin.runs) == ("third", 3)


@pytest.mark.parametrize("seconds", [None, -600], ids=["no expiry", "a wrong clock"])
async def test_without_a_usable_expiry_a_plugin_runs_again_only_after_a_refusal(
    server, user, plugin, seconds
):
    plugin.issue("first", seconds)
    await user.log_in(server, plugin.user)
    plugin.issue("second")
    user.time = 86400
    assert await user.who_am_i() == "first"

    server.refused.add("first")
    assert set(await asyncio.gather(*(user.who_am_i() for _ in range(5)))) == {"second"}
    assert plugin.runs == 2


async def test_a_slow_plugin_holds_up_no_request_while_the_last_certificate_is_good(
    server, user, plugin
):
    plugin.issue("first", 3600)
    await user.log_in(server, plugin.user)
    plugin.output.unlink()
    os.mkfifo(plugin.output)  # The plugin now hangs until something is issued.
    user.time = 3000
    while plugin.runs < 2:
        assert await user.who_am_i() == "first"
    assert await user.who_am_i() == "first"

    await asyncio.to_thread(plugin.issue, "second", 3600)
    await user.becomes("second")


async def test_a_certificate_that_rotates_in_its_files_is_picked_up(server, user):
    def rotate(name):
        certificate = Certificate(name, ROOT)
        (user.folder / "tls.crt").write_text(certificate.pem)
        (user.folder / "tls.key").write_text(certificate.key_pem)

    rotate("first")
    await user.log_in(server, {"client-certificate": "tls.crt", "client-key": "tls.key"})
    assert await user.who_am_i() == "first"
    rotate("second")
    user.time = 60
    await user.becomes("second")


async def test_a_plugin_that_is_not_installed_shows_its_hint(server, user, plugin):
    plugin.user["exec"] |= {"command": "./missing", "installHint": "Ask the platform team."}
    with pytest.raises(LoginError, match="missing is not installed: Ask the platform team"):
        await user.log_in(server, plugin.user)
