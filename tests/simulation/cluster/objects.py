"""Reading and patching raw objects. They are never changed in place, so anyone may keep one."""

TASKS, JOBS, PODS, CRON_JOBS = "scheduledtasks", "jobs", "pods", "cronjobs"
POLICIES = "schedulepolicies"
JOB_NAME = "batch.kubernetes.io/job-name"
JOB_UID = "batch.kubernetes.io/controller-uid"


def uid(raw):
    return raw["metadata"]["uid"]


def name(raw):
    return raw["metadata"]["name"]


def key(raw):
    return raw["metadata"].get("namespace"), raw["metadata"]["name"]


def label(raw, which):
    return raw["metadata"]["labels"][which]


def owner(raw):
    return next((ref["uid"] for ref in raw["metadata"].get("ownerReferences", ())), None)


def controller(raw):
    owners = raw["metadata"].get("ownerReferences", ())
    return next((ref for ref in owners if ref.get("controller")), {})


def selects(selector, raw):
    """For the forms `a`, `!a` and `a=b`, joined by commas."""
    labels = raw["metadata"].get("labels", {})

    def holds(term):
        which, _, value = term.removeprefix("!").partition("=")
        return (labels.get(which) == value if value else which in labels) != term.startswith("!")

    return all(map(holds, selector.split(","))) if selector else True


def is_deleting(raw):
    return "deletionTimestamp" in raw["metadata"]


def is_direct(job):
    return job["spec"].get("managedBy") == "ontick.dev/operator"


def is_remote(job):
    return "managedBy" in job["spec"] and not is_direct(job)


def is_gated(pod):
    return bool(pod["spec"].get("schedulingGates"))


def is_live(pod):
    return pod["status"]["phase"] not in ("Succeeded", "Failed")


def conditions(raw):
    return {each["type"]: each for each in raw["status"].get("conditions", ())}


def is_finished(job):
    return bool(conditions(job).keys() & {"Complete", "Failed"})


def with_conditions(raw, *new):
    """A status patch that sets these conditions and keeps the others."""
    return {"conditions": list((conditions(raw) | {each["type"]: each for each in new}).values())}


def merged(raw, patch):
    """`raw` after a JSON merge patch."""
    result = dict(raw)
    for field, value in patch.items():
        if value is None:
            result.pop(field, None)
        elif isinstance(value, dict):
            result[field] = merged(raw.get(field, {}), value)
        else:
            result[field] = value
    return result
