"""The buttons, under the chart's own account and admission policies, with a real operator."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
from playwright.sync_api import expect

from devtools.cluster.client import ApiError, Cluster
from devtools.cluster.errors import SetupError
from devtools.cluster.waiting import wait_for
from tests.console.browser.checks import assert_accessible, assert_fits
from tests.console.web.accounts import LOGS, PATCH, TASKS, Account
from tests.console.web.site import words
from tests.tasks import UNTIL_STOPPED, shell

YEARLY = {"trigger": {"cron": "@yearly"}, "retry": {"maxAttempts": 1}}
CUSTOMER = {"name": "CUSTOMER", "pattern": "[a-z]+", "description": "Whose report"}


@pytest.fixture
def account(console_account):
    return console_account(actions=True)


@pytest.fixture
def url(start_console, account):
    return f"http://{start_console('--auth=token', '--actions', kubeconfig=account).address}"


@pytest.fixture
def viewer(cluster, namespace):
    viewer = Account(cluster, namespace, "viewer")
    viewer.grant(TASKS, namespace)
    viewer.grant(LOGS, namespace)
    return viewer


@pytest.mark.usefixtures("node", "operator")
def test_each_button_works_without_javascript(browser, url, viewer, new_task, namespace):
    viewer.grant(PATCH, namespace)
    script = f'[ "$CUSTOMER" = slow ] && {{ {UNTIL_STOPPED}; }}; exit 1'
    task = new_task("report", parameters=[CUSTOMER], **YEARLY, **shell(script))
    task.seen()
    page = browser.new_page(java_script_enabled=False, extra_http_headers=viewer.headers)
    home = f"{url}/tasks/{namespace}/report"

    def press(address, button, answer, **fields):
        def has_button():
            page.goto(address)
            return page.get_by_role("button", name=button, exact=True).count()

        wait_for(has_button, button)
        for label, text in fields.items():
            page.get_by_label(label).first.fill(text)
        page.get_by_role("button", name=button, exact=True).click()
        expect(page.locator("#answers")).to_contain_text(answer)

    press(home, "Run now", "CUSTOMER", CUSTOMER="<b>NOT A NAME</b>")
    expect(page.get_by_role("heading", level=1)).to_have_text("Not done")
    press(home, "Run now", "Run 1 starts", CUSTOMER="slow", Reason="their input was fixed")
    [run] = task.phase("Running")["active"]
    assert (run["requestedBy"], run["note"]) == (viewer.name, "their input was fixed")
    press(f"{home}/runs/1", "Cancel the run", "Run 1 is being cancelled")
    assert task.count("cancelled", 1)["history"][0]["cancelledBy"] == viewer.name

    for run in (2, 3):
        press(home, "Run now", f"Run {run} starts")
        task.count("failed", run - 1)
    press(f"{home}/runs/2", "Replay", "Run 2 starts again")
    task.count("failed", 3)
    press(f"{home}/runs/2", "Dismiss", "Run 2 is dismissed")

    def plan_shows_the_dismissal():
        page.goto(f"{url}/runs?task=report")
        page.get_by_role("link", name="Replay the failed runs").click()
        return "dismissed or dropped" in page.content()

    wait_for(plan_shows_the_dismissal, "the plan")
    assert task.status["counts"]["failed"] == 3
    press(page.url, "Replay the chosen runs", "Run 3 starts again")

    press(home, "Pause", "No scheduled run starts until")
    assert task.status["pauses"][0]["name"] == viewer.name
    press(home, "Resume", "Scheduled runs start again")
    press(home, "Skip the next slot", "gets no run")
    press(home, "Do not skip", "The next slot runs as usual")
    assert "annotations" not in task.get()["metadata"]


@pytest.mark.usefixtures("node", "operator")
def test_the_forms_are_accessible_and_a_double_click_acts_once(
    page, url, viewer, new_task, namespace
):
    viewer.grant(PATCH, namespace)
    task = new_task("report", parameters=[CUSTOMER], **YEARLY, **shell("exit 1"))
    task.seen()
    page.set_extra_http_headers(viewer.headers)
    page.set_viewport_size({"width": 360, "height": 800})
    page.goto(f"{url}/tasks/{namespace}/report")
    expect(page.locator("#clock")).to_contain_text("Asia/Tokyo")
    assert_accessible(page)
    assert_fits(page)
    page.get_by_role("button", name="Run now").dblclick(delay=30, no_wait_after=True)
    expect(page.locator("#answers")).to_contain_text("Run 1")
    assert_accessible(page)
    task.count("failed", 1)
    page.reload()  # This sends the form again.
    expect(page.locator("#answers")).to_contain_text("Run 1")
    assert task.status["lastRunID"] == 1
    for path, button in ((f"/tasks/{namespace}/report/runs/1", "Dismiss"), ("/replay", "chosen")):
        wait_for(lambda p=path, b=button: page.goto(url + p) and b in page.content(), button)
        assert_accessible(page)
        assert_fits(page)


def test_a_press_that_must_not_act_says_why(url, viewer, operator, new_task, cluster, namespace):
    task = new_task("report", **YEARLY)
    task.seen()
    address, uid = f"{url}/tasks/{namespace}/report/requests", task.created["metadata"]["uid"]

    def press(form, action="skip", **headers):
        with requests.Session() as session:
            session.trust_env = False
            fields = {"form": form, "uid": uid, "action": action}
            response = session.post(address, fields, headers=viewer.headers | headers, timeout=60)
        return response.status_code, words(response)

    def refused(outcome, code, cause):
        assert (outcome[0], cause in outcome[1]) == (code, True), outcome
        assert "skip" not in task.status

    refused(press("a"), 403, "right to patch")
    revoke = viewer.grant(PATCH, namespace)
    refused(press("a", **{"Sec-Fetch-Site": "same-site"}), 403, "another site")
    refused(press("a", Origin="https://example.com"), 403, "another site")
    with ThreadPoolExecutor(4) as clicks:
        assert {code for code, _ in clicks.map(press, "bbbb", ["run"] * 4)} == {200}
    assert task.status["lastRunID"] == 1

    cluster.delete("ScheduledTask", "report", namespace)
    task = new_task("report", **YEARLY)
    task.seen()
    refused(press("c"), 409, "made again")
    uid = task.created["metadata"]["uid"]
    operator.stop()
    refused(press("d"), 503, "No operator answered")
    assert "annotations" not in task.get()["metadata"]

    revoke()
    can_i = ("auth", "can-i", "patch", "stask", "-n", namespace, "--as", viewer.name)
    wait_for(lambda: cluster.kubectl(*can_i, check=False).returncode, "the right to be revoked")
    refused(press("e"), 403, "right to patch")


def test_the_account_changes_only_requests_and_nothing_else_gets_buttons(
    account, new_task, start_console, access, namespace
):
    new_task("report", metadata={"annotations": {"a": "b"}, "labels": {"c": "d"}}, **YEARLY)
    console = Cluster(account)
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"}
    for change in (
        {"spec": {"image": "another"}},
        {"metadata": {"labels": {"c": None}}},
        {"metadata": {"annotations": {"a": None}}},
        {"metadata": {"annotations": {"ontick.dev/runbook": "https://example.com"}}},
        {"metadata": {"finalizers": ["example.com/hold"]}},
        {"metadata": {"ownerReferences": [owner]}},
    ):
        with pytest.raises(ApiError, match=r"denied|forbidden"):
            console.patch("ScheduledTask", "report", namespace, change)
    request = {"request.ontick.dev/t": "skip", "requested-by.ontick.dev/t": "ann"}
    console.patch("ScheduledTask", "report", namespace, {"metadata": {"annotations": request}})

    with pytest.raises(SetupError, match="needs the admission policy"):
        start_console("--auth=token", "--actions", kubeconfig=access.admin)
