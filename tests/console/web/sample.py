"""A made-up fleet with two weeks of history, in which every kind of trouble occurs."""

import random
from datetime import timedelta
from itertools import takewhile

from sqlalchemy import insert

from ontick.api.scalars import format_instant as stamp
from ontick.api.spec import Trigger
from ontick.api.status import Run
from ontick.console.storage.tables import gaps
from ontick.core.runs.run_messages import describe_end
from ontick.core.schedule import schedule_of
from tests.console.web.site import NOW, ago, problem, run, task

BERLIN = {"timeZone": "Europe/Berlin"}
REFUSED = "psycopg.OperationalError: connection to ledger-db refused"
INVOICES = {
    "ontick.dev/owner": "billing-on-call",
    "ontick.dev/runbook": "https://wiki.example.com/runbooks/invoices",
    "kubernetes.io/description": "Sends an invoice for each order that has shipped.",
}
LOG = f"""\
INFO  invoices 2.14.0 starting
INFO  1,284 orders to invoice
INFO  connecting to ledger-db:5432
WARN  no answer, trying again in 5s
WARN  no answer, trying again in 10s
Traceback (most recent call last):
  File "/app/invoices/main.py", line 48, in <module>
    ledger = connect(settings.ledger_url)
{REFUSED}
"""

# The trigger of each task, and how many seconds a run takes.
_TASKS = {
    "billing/dunning-letters": ({"cron": "0 9 * * MON-FRI", **BERLIN}, 95),
    "billing/exchange-rates": ({"cron": "0 * * * *"}, 4),
    "billing/invoices": ({"cron": "0 */6 * * *"}, 240),
    "data/search-index": ({"cron": "40 */2 * * *"}, 420),
    "data/warehouse-export": ({"cron": "30 2 * * *", **BERLIN}, 2400),
    "platform/certificate-check": ({"cron": "0 */12 * * *"}, 12),
    "platform/database-backup": ({"cron": "0 0 * * *"}, 900),
    "platform/image-cleanup": ({"cron": "0 0 * * SUN"}, 300),
    "shop/abandoned-carts": ({"every": "30m"}, 20),
    "shop/price-feed": ({"cron": "15 */3 * * *"}, 45),
    "shop/sitemap": ({"cron": "0 0 * * *"}, 30),
    "shop/stock-sync": ({"cron": "45 * * * *"}, 70),
}


def fill(site):
    for name, (trigger, seconds) in _TASKS.items():
        namespace, _, name = name.partition("/")
        schedule = schedule_of(Trigger.model_validate(trigger), created=NOW)
        slots = list(takewhile(lambda slot: slot < NOW, schedule.slots_after(ago(days=14))))
        runs = _runs(name, slots[-60:], seconds)
        coming = stamp(schedule.next_after(NOW))
        status = {"phase": "Scheduled", "message": f"The next run is at {coming}"}
        status |= {"nextRunTime": coming, "lastResult": "Succeeded"}
        status |= _TROUBLE.get(name, lambda _: {})(runs)
        good = [each["endTime"] for each in runs if each["state"] == "Succeeded"]
        counts = {"succeeded": len(good), "failed": sum(r["state"] == "Failed" for r in runs)}
        status |= {"lastSuccessfulTime": good[-1], "counts": counts}
        spec = {"trigger": trigger, "suspend": status["phase"] == "Suspended"}
        about = INVOICES if name == "invoices" else None
        made = task(namespace, name, labels={"team": namespace}, about=about, status=status, **spec)
        site.put(made)
        site.record(made, runs)
    site.store_log(LOG)
    site.write(_add_gaps)
    site.wait_for_text("/", "start together")


def _runs(name, slots, seconds):
    chance, runs = random.Random(name), []
    for number, slot in enumerate(slots, start=1):
        took = seconds * chance.uniform(0.85, 1.15) * (0.7 + 0.5 * number / len(slots))
        ends = chance.choices([[], [(1, REFUSED), (0, None)], [(137, None)]], [92, 4, 4])[0]
        runs.append(run(number, slot, *ends, seconds=took, late=chance.uniform(0.03, 0.2)))
    return runs


def _again(runs, index, *ends, **fields):
    slot = NOW.fromisoformat(runs[index]["scheduledTime"])
    runs[index] = run(runs[index]["id"], slot, *ends, late=0.08, **fields)


def _failing(runs):
    for index in (-2, -1):
        _again(runs, index, *[(1, None)] * 3, seconds=16)
    asked = {"origin": "Request", "request": "a41f", "requestedBy": "oidc:on-call"}
    runs[-3] |= asked | {"note": "A customer's invoice is missing", "parameters": {"MODE": "quick"}}
    problems = _failed(runs, "; 2 runs in a row have failed")
    return {"lastResult": "Failed", "deadLetters": runs[:-3:-1], "problems": problems}


def _running(runs):
    _again(runs, -1, None)
    message = f"Attempt 1 of run {len(runs)} is running"
    return {"phase": "Running", "message": message, "active": runs[-1:]}


def _failed(runs, note=""):
    last = runs[-1]
    message = f"{describe_end(Run.model_validate(last))}{note}"
    return [problem("Failing", message, NOW.fromisoformat(last["endTime"]), run=last["id"])]


def _stalled(runs):
    message = 'The Job was denied: image "feeds:latest" is not from an allowed registry'
    stall = {"problems": [problem("Stalled", message, ago(minutes=47))]}
    return stall | {"phase": "Stalled", "message": message, "waitingReason": "Stalled"}


def _too_long(runs):
    message = "Run 14 took 52m, and was expected to finish within 45m"
    return {"problems": [problem("RunTooLong", message, ago(hours=6, minutes=27), run=14)]}


def _held(runs):
    _again(runs, -1, (137, "Out of memory after 48,000 of 51,200 articles"))
    message = f"Run {len(runs)} is a dead letter and onFailure is Hold; replay or dismiss it"
    held = {"phase": "Held", "waitingReason": "Held", "message": message}
    return held | {"lastResult": "Failed", "deadLetters": runs[-1:], "problems": _failed(runs)}


def _suspended(runs):
    message = "No scheduled run starts while spec.suspend is set"
    return {"phase": "Suspended", "message": message, "nextRunTime": None}


_TROUBLE = {
    "invoices": _failing,
    "search-index": _running,
    "price-feed": _stalled,
    "warehouse-export": _too_long,
    "image-cleanup": _suspended,
    "stock-sync": _held,
}


def _add_gaps(connection):
    invoices = {"namespace": "billing", "task": "invoices", "task_uid": "billing-invoices"}
    slot = ago(days=15).replace(hour=6, minute=0, second=0)
    missed = {"kind": "Missed", "reason": "TooLate", "count": 2, "time": slot}
    missed["message"] = f"The slot of {stamp(slot)} could not start within maxLateness"
    unrecorded = {"kind": "Unrecorded", "count": 5, "counts": {"succeeded": 4, "failed": 1}}
    unrecorded |= {"time": slot - timedelta(days=2), "since": slot - timedelta(days=4)}
    for gap in (missed, unrecorded):
        connection.execute(insert(gaps).values(invoices | gap))
