"""Who owns a task, what it is for, and where its runbook is."""

import re
from typing import NamedTuple

from ontick.api.model import Json
from ontick.api.names import DESCRIPTION_ANNOTATION, OWNER_ANNOTATION, RUNBOOK_ANNOTATION
from ontick.core.text import sentence

# Only the characters that a URL may hold unescaped, so that it cannot break out of any markup.
_WEB_ADDRESS = re.compile(r"https?://[A-Za-z0-9][A-Za-z0-9._~:/?#@!$&'()*+,;=%-]*", re.IGNORECASE)


class About(NamedTuple):
    """Each text is one bounded line with no control characters. It may still hold markup."""

    owner: str | None = None
    runbook: str | None = None
    description: str | None = None

    @property
    def runbook_link(self) -> str | None:
        """The runbook, if it is a whole http or https address. Any other runbook is only text."""
        runbook = self.runbook or ""
        return runbook if _WEB_ADDRESS.fullmatch(runbook) and not runbook.endswith("...") else None


def about(task: Json) -> About:
    """From the task's annotations, or else from those of the CronJob that it follows."""
    own = task["metadata"].get("annotations") or {}
    followed = (task.get("status") or {}).get("cronJobAnnotations") or {}

    def read(name: str) -> str | None:
        return sentence(own.get(name, "").strip() or followed.get(name, "")) or None

    return About(read(OWNER_ANNOTATION), read(RUNBOOK_ANNOTATION), read(DESCRIPTION_ANNOTATION))
