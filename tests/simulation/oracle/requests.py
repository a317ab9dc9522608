"""A request is carried out once, and a run comes only from a slot or a request."""

from collections import Counter

from tests.simulation.oracle.pauses import PauseLedger
from tests.simulation.oracle.slots import slots_between
from tests.simulation.oracle.values import DEFAULT, asked_part, part_of
from tests.simulation.oracle.write import runs_of
from tests.simulation.timeline import seconds_of
from tests.simulation.user import REQUEST


def tokens_of(task):
    return {each.removeprefix(REQUEST) for each in task["metadata"]["annotations"]}


class RequestLedger:
    def __init__(self, task):
        self._inherited = tokens_of(task)
        self._answered = set()
        self._run_of_token = {}
        self._part_of_run = {}
        self._pauses = PauseLedger()
        self._cancelled = set()
        self._last_run_id = 0
        self.owed_backfill = Counter()

    def check(self, write):
        self._check_answers(write)
        self._check_runs(write)
        self._check_backfills(write)
        self._check_values(write)
        self._pauses.check(write)

    def _check_answers(self, write):
        for answer in write.answers:
            token = answer["token"]
            write.require(token not in self._answered, f"answered {token} twice")
            inherited = token in self._inherited and answer["state"] == "Accepted"
            write.require(not inherited, f"carried out {token}, which it was created with")
            self._answered.add(token)
        listed = {answer["token"] for answer in write.after["requests"]}
        write.require(listed == self._answered & tokens_of(write.task), "lost or kept an answer")
        self._run_of_token |= {each["token"]: each["run"] for each in write.asked_runs}
        self._cancelled |= {each["run"] for each in write.accepted("cancel") if "run" in each}

    def _check_runs(self, write):
        known = {run["id"]: run for run in runs_of(write.before)}
        active = {run["id"] for run in runs_of(write.before, ["active"])}
        replayed = {answer["run"] for answer in write.accepted("replay")}
        for run in runs_of(write.after):
            number = run["id"]
            write.require(number in known or number > self._last_run_id, f"reused the id {number}")
            if "request" in run:
                asked = self._run_of_token.get(run["request"]) == number
                write.require(asked, f"run {number} repeats the request {run['request']}")
        for run in write.after["active"]:
            revived = run["id"] in known and run["id"] not in active
            write.require(not revived or run["id"] in replayed, f"revived run {run['id']} unasked")
        self._last_run_id = write.after.get("lastRunID", 0)

        for run, _ in write.claims:
            early = "request" in run and seconds_of(run["scheduledTime"]) > write.now
            write.require(not early, f"started run {run['id']} before its time")
            write.require(not write.spec.get("cancel"), "claimed an attempt under spec.cancel")
            write.require(run["id"] not in self._cancelled, f"started cancelled run {run['id']}")
        # A staged run that was cancelled ends, without a claim, when its slot comes.
        staged = [n for n in active & self._cancelled if known[n]["state"] == "Staged"]
        write.require(0 <= write.runs_from_nowhere <= len(staged), "a run appeared or vanished")

    def _check_backfills(self, write):
        for answer in write.answers:  # In order: one write may call off some and accept others.
            if answer in write.accepted("backfill"):
                first, last = map(seconds_of, answer["value"].split()[1:3])
                slots = slots_between(write.spec["trigger"], first - 1, last)
                self.owed_backfill.update((slot, asked_part(answer["value"])) for slot in slots)
            elif answer in write.accepted("cancel") and answer["value"] == "cancel backfill":
                self.owed_backfill.clear()
        if write.spec.get("cancel"):
            self.owed_backfill.clear()
        for run in write.first_claims("Backfill"):
            work = seconds_of(run["scheduledTime"]), part_of(run)
            write.require(self.owed_backfill[work], f"backfilled {run['scheduledTime']} unasked")
            self.owed_backfill -= Counter([work])
            self._part_of_run[run["id"]] = part_of(run)

    def _check_values(self, write):
        self._part_of_run |= {e["run"]: asked_part(e["value"]) for e in write.asked_runs}
        for run in runs_of(write.after):
            asked = self._part_of_run.get(run["id"], DEFAULT)
            write.require(part_of(run) == asked, f"run {run['id']} does not have PART={asked}")
        if (slot := write.after.get("lastSuccessfulSlot")) != write.before.get(
            "lastSuccessfulSlot"
        ):
            full = (run for run in write.before.get("active", ()) if part_of(run) == DEFAULT)
            moved_by_full_run = slot in (run["scheduledTime"] for run in full)
            write.require(moved_by_full_run, "no full run moved lastSuccessfulSlot")
