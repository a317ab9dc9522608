"""No slot starts in a freeze that the operator has seen, and a freeze loses no task's only slot."""

from fnmatch import fnmatch

from tests.simulation.timeline import instant, seconds_of

_DAY = 86400


def policies_of(task, request):
    """Those that the sender of the request knew to apply, in the order of their names."""
    specs = (spec for _, spec in sorted(request.policies.items()))
    namespace = task["metadata"]["namespace"]
    return [s for s in specs if any(fnmatch(namespace, each) for each in s.get("namespaces", "*"))]


def days_off(policies):
    starts = {seconds_of(f"{day}T00:00:00Z") for each in policies for day in each.get("except", ())}
    return [(start, start + _DAY) for start in starts]


def spec_under(policies, spec):
    """For the few rules that simulated policies have."""
    for policy in policies:
        spec = policy.get("defaults", {}) | spec
        if most := policy.get("limits", {}).get("maxConcurrent"):
            spec = spec | {"maxConcurrent": min(most, spec.get("maxConcurrent", 10))}
    trigger = spec.get("trigger")
    if trigger and "at" not in trigger and (days := days_off(policies)):
        ranges = [f"{instant(start)}/{instant(end)}" for start, end in days]
        spec = spec | {"trigger": trigger | {"except": trigger.get("except", []) + ranges}}
    return spec


class FreezeLedger:
    def __init__(self):
        self._seen, self._trigger = set(), None

    def check(self, write):
        trigger, policies = write.spec.get("trigger", {}), write.policies
        freezes = [
            (seconds_of(each["from"]), seconds_of(each["until"]))
            for policy in policies
            for each in policy.get("freezes", ())
        ] + (days_off(policies) if "at" in trigger else [])
        self._seen |= {each for each in freezes if each[0] <= write.request.sent}
        frozen = any(start <= write.request.sent < end for start, end in freezes)
        drops = "at" not in trigger and write.spec.get("catchUp") != "All"

        for run in write.first_claims("Schedule"):
            write.require(not frozen, "claimed a slot in a freeze")
            if drops and trigger.keys().isdisjoint({"jitter", "afterTask"}):
                slot = seconds_of(run["scheduledTime"])
                write.require(not any(a <= slot < b for a, b in freezes), "ran a frozen slot")
        pools = (each["limits"]["pools"] for each in policies if "pools" in each.get("limits", {}))
        if "pool" in write.spec and any(write.spec["pool"] not in each for each in pools):
            write.require(not write.claims, "claimed an attempt in a pool that is not allowed")

        if write.counted("skipped", "missed") and trigger == self._trigger:
            reason = write.after["lastSkipped"]["reason"]
            write.require(reason != "Frozen" or self._seen, "blamed a freeze, and saw none")
            write.require(reason != "Frozen" or drops, "dropped a slot that a freeze only delays")
            if reason == "TooLate":
                lateness = int(write.spec["maxLateness"][:-1])
                recent = (
                    start <= write.request.sent < end + lateness - 1 for start, end in freezes
                )
                write.require(not any(recent), "counted a freeze as lateness")
        if write.after["phase"] != "Stalled":
            self._trigger = trigger
