"""A browser, `ontick console` with the chart's rights, an operator and a node, all real."""

from playwright.sync_api import expect

from tests.console.browser.checks import assert_accessible
from tests.console.web.accounts import LOGS, TASKS, Account
from tests.tasks import shell

MARKUP = "<img src=x onerror=alert(1)>"


def test_a_viewer_signs_in_and_watches_a_run_fail_retry_and_succeed(
    page, cluster, namespace, node, operator, new_task, start_console, console_account, tmp_path
):
    viewer = Account(cluster, namespace, "viewer")
    viewer.grant(TASKS, namespace)
    viewer.grant(LOGS, namespace)
    url = f"http://{start_console('--auth=token', kubeconfig=console_account()).address}"

    page.goto(f"{url}/?q=report#tasks")
    assert_accessible(page)
    page.get_by_label("Token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("does not accept this token")
    page.get_by_label("Token").fill(viewer.token)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No tasks that you may see")).to_be_visible()
    expect(page).to_have_url(f"{url}/?q=report#tasks")
    assert viewer.token not in page.evaluate("document.cookie")

    script = f"""
        [ $ONTICK_ATTEMPT = 1 ] && echo '{MARKUP}' && exit 3
        seq 100
        for step in more end; do
            until [ -e {tmp_path}/$step ]; do sleep 0.1; done
            echo $step
        done
    """
    report = new_task("report", retry={"delay": "0s"}, **shell(script))
    report.wait(
        lambda status: any(len(run["attempts"]) == 2 for run in status["active"]), "a retry"
    )
    page.locator("#tasks").get_by_role("link", name="report").click()
    page.get_by_role("link", name="Run 1", exact=True).click()

    page.locator("#attempt-1 summary").click()
    expect(page.locator("#attempt-1 summary")).to_contain_text("Exit code 3")
    expect(page.locator("#attempt-1 .log")).to_have_text(MARKUP)
    expect(page.locator("main img")).to_have_count(0)

    log = page.locator("#attempt-2 .log")
    expect(log).to_contain_text("100")
    assert log.evaluate("log => log.scrollTop") > 0  # It follows the end,
    log.evaluate("log => log.scrollTop = 40")
    (tmp_path / "more").touch()
    expect(log).to_contain_text("more")
    assert_accessible(page)
    (tmp_path / "end").touch()
    expect(page.locator("#heading")).to_contain_text("Succeeded")
    expect(log).to_have_text("\n".join([*map(str, range(1, 101)), "more", "end"]))
    assert log.evaluate("log => log.scrollTop") == 40  # until the reader scrolls away.
    expect(page.locator("#attempt-1")).to_have_attribute("open", "")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert page.request.get(f"{url}/api/v1/runs").status == 401
