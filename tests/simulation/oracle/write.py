"""One accepted write of a task's status, as the difference that it makes."""

from functools import cached_property

from tests.simulation.cluster.objects import name
from tests.simulation.oracle.policies import policies_of, spec_under
from tests.simulation.oracle.violation import require

_LISTS = ("active", "deadLetters", "history")


def runs_of(status, lists=_LISTS):
    return [run for which in lists for run in status.get(which, ())]


def attempts_of(status):
    """Each listed attempt with its run, by the name of its Job."""
    return {each["job"]: (run, each) for run in runs_of(status) for each in run["attempts"]}


def running_attempts(status):
    attempts = (each for run in status.get("active", ()) for each in run["attempts"])
    return [each for each in attempts if "startTime" in each and "endTime" not in each]


def is_paused(spec):
    return bool(spec.get("suspend") or spec.get("cancel"))


class Write:
    def __init__(self, old, new, request, now):
        self.task, self.request, self.now = new, request, now
        self.policies = policies_of(new, request)
        self.spec = spec_under(self.policies, new["spec"])
        self.before, self.after = old["status"], new["status"]

    def require(self, holds, complaint):
        require(holds, f"{name(self.task)}: {complaint}")

    @property
    def paused(self):
        """`PauseLedger` checks that suspendedUntil can be trusted."""
        return is_paused(self.spec) or "suspendedUntil" in self.after

    def counted(self, *what):
        """By how much these counts have gone up, together."""
        before, after = self.before.get("counts", {}), self.after["counts"]
        return sum(after[each] - before.get(each, 0) for each in what)

    @cached_property
    def claims(self):
        """The attempts that it starts, with their runs."""
        known = {job for job, (_, each) in attempts_of(self.before).items() if "startTime" in each}
        found = attempts_of(self.after)
        return [found[job] for job in found if job not in known and "startTime" in found[job][1]]

    def first_claims(self, origin):
        """The runs of this origin whose first attempt it starts."""
        return [run for run, each in self.claims if each["number"] == 1 and run["origin"] == origin]

    @cached_property
    def answers(self):
        known = {answer["token"] for answer in self.before.get("requests", ())}
        return [answer for answer in self.after["requests"] if answer["token"] not in known]

    def accepted(self, verb):
        accepted = (answer for answer in self.answers if answer["state"] == "Accepted")
        return [answer for answer in accepted if answer["value"].split()[0] == verb]

    @property
    def asked_runs(self):
        return self.accepted("run") + self.accepted("run-at")

    @cached_property
    def runs_from_nowhere(self):
        """How many runs it adds, active or ended, beyond those that it claims or was asked for."""

        def active(status):
            return sum(run["state"] != "Staged" for run in status.get("active", ()))

        added = active(self.after) - active(self.before)
        added += self.counted("succeeded", "failed", "cancelled")
        causes = self.first_claims("Schedule") + self.first_claims("Backfill")
        return added - len(causes + self.asked_runs + self.accepted("replay"))
