"""Sphinx's settings for `make docs`.

The source is the whole repository, so that a link leads to the same file as it does in a git host.
"""

import re

from sphinx.application import Sphinx

from ontick import __version__

project = "ontick"
release = __version__
extensions = ["myst_parser"]
include_patterns = ["*.md", "docs/**"]
root_doc = "README"
myst_heading_anchors = 4
html_theme = "furo"
html_show_copyright = False
html_copy_source = False


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """Make the site's menu from the sections of docs/README.md, so that there is one list."""
    if page != root_doc:
        return
    source[0] += "\n```{toctree}\n:hidden:\nContents <docs/README>\n```\n"
    for section in (app.srcdir / "docs/README.md").read_text().split("\n## ")[1:]:
        caption = section.partition("\n")[0]
        entries = re.findall(r"^\| \[(.*?)\]\((.*?)\.md\)", section, re.MULTILINE)
        lines = "\n".join(f"{title} <docs/{path}>" for title, path in entries)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n{lines}\n```\n"


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_navigation)
