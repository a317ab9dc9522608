"""Signing in with a token of a real API server."""

import asyncio
import base64
import json
import random
from concurrent.futures import ThreadPoolExecutor

from devtools.cluster.kubeconfig import Kubeconfig
from devtools.cluster.waiting import wait_for
from ontick.console.web.access import identity
from ontick.console.web.access.cookie import COOKIE_NAME, LONGEST_COOKIE, CookieCipher
from ontick.kube.client import Client
from tests.console.web.accounts import Account
from tests.console.web.site import words
from tests.console.web.test_access import OF_A_TASK, ROUTES


def signed_in(site, token, **form):
    return site.get("/sign-in", method="POST", data={"token": token, **form}, allow_redirects=False)


def review(cluster, token):
    question = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "metadata": {}}
    return cluster.create(question | {"spec": {"token": token}})["status"].get("authenticated")


def test_signing_in_needs_a_real_token_and_the_consoles_own_form(open_site, cluster, namespace):
    team = Account(cluster, namespace, "team")
    with open_site() as site:
        paths = (*ROUTES, *(path.format("a/b") for path in OF_A_TASK))
        for header in ("", "Bearer", "Bearer wrong", "Bearer é", f"Basic {team.token}"):
            for path in paths:
                response = site.get(path, headers={"Authorization": header})
                assert response.status_code == 401, (header, path)
                assert response.headers["WWW-Authenticate"].startswith("Bearer")

        def sign_in(token=team.token, destination="/runs?since=1h", **headers):
            form = {"token": token, "destination": destination}
            options = {"data": form, "headers": headers, "allow_redirects": False}
            return site.get("/sign-in", method="POST", **options)

        response = sign_in(f" {team.token}\r\n", Origin=site.url)
        assert (response.status_code, response.headers["Location"]) == (303, "./runs?since=1h")
        assert "HttpOnly" in response.headers["Set-Cookie"]
        assert team.name in site.get("/", cookies=response.cookies).text
        assert "Secure" in sign_in(Origin=site.url.replace("http", "https")).headers["Set-Cookie"]
        assert sign_in(destination="//elsewhere.example").headers["Location"].startswith("./")
        assert sign_in(destination="https://elsewhere.example").headers["Location"] == "./"
        for refused, status in (
            (sign_in("wrong-token"), 401),
            (sign_in("x" * 5000), 401),
            (sign_in(Origin="https://elsewhere.example"), 403),
            (sign_in(**{"Sec-Fetch-Site": "same-site"}), 403),
        ):
            assert (refused.status_code, refused.headers.get("Set-Cookie")) == (status, None)
            assert "wrong-token" not in refused.text


def test_the_cookie_is_no_token_works_at_every_replica_and_ends_with_the_token(
    open_site, cluster, namespace, monkeypatch
):
    monkeypatch.setattr(identity, "CACHE_SECONDS", 0.1)
    team = Account(cluster, namespace, "team")
    with open_site() as first, open_site() as second:
        cookie = signed_in(first, team.token).cookies[COOKIE_NAME]
        assert review(cluster, team.token) and not review(cluster, cookie)
        assert not any(part in cookie for part in team.token.split("."))

        def overview(value):
            return second.get("/", cookies={COOKIE_NAME: value})

        assert team.name in overview(cookie).text
        for wrong in (team.token, cookie[4:], "a", "%"):
            response = overview(wrong)
            assert (response.status_code, "has ended" in words(response)) == (401, True)
            assert "Max-Age=0" in response.headers["Set-Cookie"]

        cluster.delete("ServiceAccount", "team", namespace)
        wait_for(lambda: overview(cookie).status_code == 401, "the sign-in to end")


def test_an_id_token_of_4000_characters_fits_in_the_cookie(either_site):
    chance, cipher = random.Random(1), CookieCipher(either_site.database)
    claims = json.dumps({"groups": [chance.randbytes(16).hex() for _ in range(75)]}).encode()
    token = b".".join(map(base64.urlsafe_b64encode, (claims, chance.randbytes(300)))).decode()
    cookie = either_site.call(cipher.encrypt(token))
    assert len(token) >= 4000 and len(cookie) <= LONGEST_COOKIE
    assert either_site.call(CookieCipher(either_site.database).decrypt(cookie)) == token


def test_an_audience_refuses_tokens_made_for_others(open_site, cluster, namespace, access):
    team = Account(cluster, namespace, "team")

    def token_for(audience):
        create = ("create", "token", "team", "-n", namespace, f"--audience={audience}")
        return cluster.kubectl(*create).stdout.strip()

    ours, theirs = token_for("console"), token_for("vault")
    with open_site(token_audience="console") as site:
        assert "--audience console" in words(site.get("/"))
        assert team.name in site.get("/", cookies=signed_in(site, ours).cookies).text
        for token in (theirs, team.token, Kubeconfig.read(access.admin).token):
            assert "audience console" in words(signed_in(site, token))
            assert site.get("/", headers={"Authorization": f"Bearer {token}"}).status_code == 401
    with open_site() as site:
        assert signed_in(site, ours).status_code == 401


def test_a_flood_of_wrong_tokens_holds_up_nobody_who_is_signed_in(
    open_site, cluster, namespace, monkeypatch
):
    monkeypatch.setattr(identity, "CACHE_SECONDS", 0.001)
    person, program = (Account(cluster, namespace, name) for name in ("person", "program"))
    create, let_go, arrived = Client.create, asyncio.Event(), []

    async def slow_for_wrong_tokens(client, path, body):
        if body["spec"].get("token", "").startswith("wrong"):
            await let_go.wait()
        return await create(client, path, body)

    monkeypatch.setattr(Client, "create", slow_for_wrong_tokens)
    with open_site() as other, open_site() as site, ThreadPoolExecutor(20) as threads:
        cookies = signed_in(other, person.token).cookies
        assert site.get("/", headers=program.headers).status_code == 200
        user_of = site.backend.identity.user_of
        site.backend.identity.user_of = lambda request: arrived.append(1) or user_of(request)
        wrong = ({"Authorization": f"Bearer wrong-{number}"} for number in range(20))
        flood = [threads.submit(site.get, "/", headers=headers) for headers in wrong]
        try:
            wait_for(lambda: len(arrived) == len(flood), "the flood")
            assert site.get("/", cookies=cookies).status_code == 200
            assert site.get("/", headers=program.headers).status_code == 200
        finally:
            site.call(_set(let_go))
        assert {each.result().status_code for each in flood} == {401}


async def _set(event):
    event.set()


def test_a_malformed_form_gets_an_error_that_names_the_cause(open_site):
    form = "application/x-www-form-urlencoded"
    with open_site() as site:
        for headers, body, status, cause in (
            ({"Content-Type": "multipart/form-data"}, b"x", 400, form),
            ({"Content-Type": "multipart/form-data; boundary=b"}, b"--b\r\nx", 400, form),
            ({"Content-Type": form}, b"token=\xff", 400, "not in UTF-8"),
            ({"Content-Type": form, "Content-Encoding": "gzip"}, b"token=a", 400, "ncoding"),
            ({"Content-Type": f"{form}; charset=none"}, b"token=%ff", 401, "does not accept"),
            ({"Content-Type": form}, b"a" * 100_000, 413, "too large"),
        ):
            response = site.get("/sign-in", method="POST", data=body, headers=headers)
            assert (response.status_code, cause in words(response)) == (status, True), headers


def test_the_form_stays_and_keeps_its_destination_when_the_cluster_cannot_be_asked(
    open_site, cluster, namespace
):
    without_rights = Account(cluster, namespace, "console")
    with open_site(kubeconfig=without_rights.kubeconfig) as site:
        assert site.get("/sign-in").status_code == 200
        response = signed_in(site, without_rights.token, destination="/runs#older")
        assert (response.status_code, "from the cluster" in words(response)) == (503, True)
        assert 'name="destination" value="/runs#older"' in response.text
