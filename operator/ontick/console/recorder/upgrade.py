"""What the console of 0.2.0 announced. It is not announced again, and its end is.

That release had no list of problems. Until the new operator has written one, a task's conditions
say whether such a problem still holds.
"""

from collections.abc import Container

from ontick.api.model import Json
from ontick.api.reasons import ConditionType, ProblemType, RunState
from ontick.api.status import Problem
from ontick.console.recorder.changes import Seen

_CONDITIONS = {
    ProblemType.FAILING: (ConditionType.LAST_RUN_SUCCEEDED, "False"),
    ProblemType.STALLED: (ConditionType.STALLED, "True"),
    ProblemType.NO_RECENT_SUCCESS: (ConditionType.MEETS_EXPECTATIONS, "False"),
    ProblemType.RUN_TOO_LONG: (ConditionType.MEETS_EXPECTATIONS, "False"),
}


def announced(seen: Seen) -> dict[ProblemType, str]:
    """Each with its reason."""
    told = {
        ProblemType.FAILING: RunState.FAILED if seen.failing else None,
        ProblemType.STALLED: seen.stalled,
    }
    if seen.unmet_expectation:
        told[ProblemType(seen.unmet_expectation)] = seen.unmet_expectation
    return {kind: reason for kind, reason in told.items() if reason}


def not_listed_yet(seen: Seen, status: Json) -> dict[ProblemType, Problem]:
    listed = {problem["type"] for problem in status.get("problems", ())}
    return {
        kind: Problem(
            type=kind, reason=reason, since=each["lastTransitionTime"], message=each["message"]
        )
        for kind, reason in announced(seen).items()
        for each in status.get("conditions", ())
        if kind not in listed and (each["type"], each["status"]) == _CONDITIONS[kind]
    }


def with_problems(
    seen: Seen, problems: dict[ProblemType, str], unlisted: Container[str] = ()
) -> Seen:
    """`seen` with these as its open problems. Of the old record, only `unlisted` stays."""
    old = {
        "failing": seen.failing and ProblemType.FAILING in unlisted,
        "stalled": seen.stalled if ProblemType.STALLED in unlisted else None,
        "unmet_expectation": seen.unmet_expectation if seen.unmet_expectation in unlisted else None,
    }
    return seen.model_copy(update=old | {"problems": problems})
