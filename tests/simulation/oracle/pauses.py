"""Each pause and a skip last as long as was asked, and come only from a request."""

from tests.simulation.timeline import seconds_of


class PauseLedger:
    def __init__(self):
        self._ends, self._skip = {}, False

    def check(self, write):
        self._check_suspension(write)
        self._check_skip(write)

    def _check_suspension(self, write):
        for answer in write.answers:
            match answer["state"], answer["value"].split():
                case "Accepted", ["suspend", end]:
                    self._ends[None] = max(seconds_of(end), self._ends.get(None, 0))
                case "Accepted", ["suspend", end, name]:
                    self._ends[name] = seconds_of(end)
                case "Accepted", ["resume"]:
                    self._ends = {}
                case "Accepted", ["resume", name]:
                    self._ends.pop(name, None)
        pauses = sorted(write.after.get("pauses", ()), key=lambda pause: pause["until"])
        listed = {pause.get("name"): seconds_of(pause["until"]) for pause in pauses}
        self._ends = {
            name: end for name, end in self._ends.items() if end > write.now or name in listed
        }
        write.require(self._ends == listed, "the pauses are not as asked")
        shown = write.after.get("suspendedUntil")
        write.require(
            max(self._ends.values(), default=None) == (shown and seconds_of(shown)),
            "suspendedUntil is not as asked",
        )

    def _check_skip(self, write):
        owed = self._skip
        for answer in write.answers:
            if answer["state"] == "Accepted" and answer["value"] in ("skip", "cancel skip"):
                self._skip = answer["value"] == "skip"
                owed |= self._skip
        last = write.after.get("lastSkipped", {})
        if last != write.before.get("lastSkipped", {}) and last["reason"] == "Requested":
            write.require(owed, "skipped a slot unasked")
            write.require("skip" not in write.after, "will skip a second slot")
        gave_up_a_slot = write.counted("skipped", "missed") or write.runs_from_nowhere
        if gave_up_a_slot and "skip" not in write.after:
            self._skip = False
        write.require(self._skip == ("skip" in write.after), "forgot or invented a skip")
        write.require(
            not (self._skip and write.first_claims("Schedule")), "ran a slot despite skip"
        )
