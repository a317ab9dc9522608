"""A timed suspension and a skip last as long as was asked, and come only from a request."""

from tests.simulation.timeline import seconds_of


class PauseLedger:
    def __init__(self):
        self._until, self._skip = None, False

    def check(self, write):
        self._check_suspension(write)
        self._check_skip(write)

    def _check_suspension(self, write):
        for answer in write.answers:
            match answer["state"], answer["value"].split():
                case "Accepted", ["suspend", end]:
                    self._until = seconds_of(end)
                case "Accepted", ["resume"]:
                    self._until = None
        shown = write.after.get("suspendedUntil")
        if self._until and self._until <= write.now and not shown:
            self._until = None
        write.require(
            self._until == (shown and seconds_of(shown)), "suspendedUntil is not as asked"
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
