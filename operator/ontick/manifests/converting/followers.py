"""The task that follows a CronJob, in each mode, and moving such a task to another mode."""

from pydantic import ValidationError

from ontick.api.model import Json, first_fault
from ontick.api.names import ABOUT_ANNOTATIONS
from ontick.api.spec import FollowMode, TaskSpec
from ontick.core.cronjob.conversion import Conversion, convert
from ontick.core.cronjob.following import why_not_shareable
from ontick.core.cronjob.spec import CronJobSpec
from ontick.core.cronjob.trigger import trigger_of
from ontick.manifests import nested
from ontick.manifests.faults import Path, dotted

_EXCLUSIVE = (
    "the CronJob must stay suspended, so suspend: true in it no longer pauses the work, and "
    "alerts on the CronJob go silent; while no operator runs, nothing starts. --share has none of "
    "these drawbacks"
)
_SHARE = (
    "a pod that has not started within pendingTimeout fails its run, where the CronJob waited for "
    "ever, and that is 10m by default; at most 100 runs overlap. Just before a slot, kubectl shows "
    "LAST SCHEDULE as <invalid>, and the CronJob may get an UnexpectedJob Event; both are harmless"
)
# What the last release copied from the CronJob into its follower.
_COPIED: tuple[Path, ...] = (
    ("concurrencyPolicy",),
    ("maxConcurrent",),
    ("maxLateness",),
    ("keepFailedJobs",),
    ("pendingTimeout",),
    ("retry", "maxAttempts"),
    ("retry", "maxDelay"),
    ("retry", "maxAge"),
    ("lease", "onExpiry"),
)
# What the API server then added, unless somebody has changed it since.
_STORED: tuple[Path, ...] = (
    ("catchUp",),
    ("retry", "backoff"),
    ("retry", "delay"),
    ("lease", "duration"),
    ("trigger", "jitter"),
)
_HISTORY: tuple[Path, ...] = (("historyLimit",), ("deadLetterLimit",))


def follow(
    metadata: Json, spec: CronJobSpec, mode: FollowMode, *, default_zone: str | None = None
) -> Conversion:
    """The task that follows the CronJob. It copies no policy, since it inherits that.

    An Exclusive task is suspended if `spec` is, so pass the spec from before the hand-over.
    `metadata` must have a name. Raises CronJobError.
    """
    unlimited = {"successful_jobs_history_limit": 0, "failed_jobs_history_limit": 0}
    copy = convert(metadata, spec.model_copy(update=unlimited), default_zone=default_zone)
    fields: Json = {"cronJobRef": {"name": metadata["name"], "mode": mode.value}}
    if copy.task["spec"]["trigger"].get("timeZone") != trigger_of(spec, None, []).get("timeZone"):
        fields["trigger"] = {"timeZone": default_zone}
    task = copy.task | {"spec": fields}
    for name in ABOUT_ANNOTATIONS:  # The task shows the CronJob's, and a copy would grow stale.
        task = _without(task, ("metadata", "annotations", name))
    fields = task["spec"]
    if mode == FollowMode.SHARE and (cause := why_not_shareable(spec)):
        fields["cronJobRef"]["mode"] = FollowMode.WATCH.value
        return Conversion(task, [f"left in mode Watch: {cause}; --follow can run them"])
    if mode != FollowMode.EXCLUSIVE:
        return Conversion(task, [_SHARE] if mode == FollowMode.SHARE else [])
    if spec.suspend:  # Otherwise left to `ontick suspend`, so that GitOps does not undo that.
        fields["suspend"] = True
    return Conversion(task, [_EXCLUSIVE, *copy.notes])


def why_task_cannot_share(task: Json) -> str | None:
    """The first rule of the schema that its spec would break in mode Share."""
    try:
        TaskSpec.model_validate(nested.put(task["spec"], ("cronJobRef", "mode"), "Share"))
    except ValidationError as error:
        return first_fault(error)
    return None


def mode_of(task: Json) -> FollowMode | None:
    """None if the task follows no CronJob, or names a mode that does not exist."""
    ref = nested.get(task, ("spec", "cronJobRef"))
    written = (ref.get("mode") or FollowMode.EXCLUSIVE) if isinstance(ref, dict) else None
    return next((mode for mode in FollowMode if mode == written), None)


def in_mode(task: Json, mode: FollowMode) -> Conversion:
    """A follower in `mode`. If it had none, its copy of the CronJob's policy is cleared."""
    spec, notes = task["spec"], []
    if mode == FollowMode.SHARE and (cause := why_task_cannot_share(task)):
        return Conversion(task, [f"left in mode {mode_of(task)}: {cause}"])
    if not spec["cronJobRef"].get("mode"):
        spec, cleared = _without_copies(spec)
        if cleared:
            notes.append(f"cleared {', '.join(cleared)}, so that the CronJob's policy applies")
    spec = nested.put(spec, ("cronJobRef", "mode"), mode.value)
    return Conversion(task | {"spec": spec}, notes)


def _without_copies(spec: Json) -> tuple[Json, list[str]]:
    defaults = TaskSpec.model_validate({"cronJobRef": {"name": "any"}, "trigger": {}}).to_json()
    cleared = []
    for path in (*_COPIED, *_STORED, *_HISTORY):
        value, default = nested.get(spec, path), nested.get(defaults, path)
        # A lower history limit would delete runs.
        keeps_no_more = path in _HISTORY and isinstance(value, int) and value <= default
        if value is not None and (path in _COPIED or value == default or keeps_no_more):
            spec = _without(spec, path)
            cleared += [f"{dotted(path)}: {value}"] if path in _COPIED and value != default else []
    return spec, cleared


def _without(data: Json, path: Path) -> Json:
    """Also without the mapping that held only this field."""
    data = nested.without(data, path)
    return (
        nested.without(data, path[:-1]) if path[1:] and nested.get(data, path[:-1]) == {} else data
    )
