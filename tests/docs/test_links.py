"""Every link to a page leads somewhere."""

import re

import pytest

from devtools.cluster.helm import render
from devtools.manual import reference
from tests.deploy.manifests import one
from tests.docs.pages import PAGES, ROOT, anchors, prose


def links(page):
    """The file and the anchor of each link within the repository."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {file.name}#{anchor}"
        for page in PAGES
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_contents_link_to_every_page():
    contents = ROOT / "docs/README.md"
    assert set(PAGES) - {file for file, _ in links(contents)} == {contents, ROOT / "README.md"}


def test_the_generated_pages_are_up_to_date():
    stale = [path.name for path, text in reference.pages().items() if path.read_text() != text]
    assert stale == [], "run `make generate`"


@pytest.mark.parametrize("task_metrics", [True, False])
def test_each_alert_links_to_the_section_that_lists_it(task_metrics):
    url = "https://git.example.com/ontick/docs/troubleshooting.md"
    values = {
        "operator": {"taskMetrics": task_metrics},
        "prometheusRule": {"enabled": True, "runbookUrl": url},
    }
    (group,) = one(render(values, namespace="system"), "PrometheusRule")["spec"]["groups"]
    rows = re.findall(r"^\| \[.*\(#(.*?)\) \|(.*)", prose(ROOT / "docs/troubleshooting.md"), re.M)
    section = {alert: anchor for anchor, cell in rows for alert in re.findall(r"Ontick\w+", cell)}

    assert group["rules"]
    for rule in group["rules"]:
        anchor, annotations = section[rule["alert"]], rule["annotations"]
        link = f"{url}#{anchor}"
        assert annotations["runbook_url"] in (link, f'{{{{ or $labels.runbook_url "{link}" }}}}')
        assert annotations["description"].endswith(f"docs/troubleshooting.md#{anchor})")
