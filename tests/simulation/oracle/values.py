"""Each Job has the value that its run was asked with, and a key for that value."""

from tests.simulation.cluster.objects import name
from tests.simulation.oracle.violation import require

DEFAULT = "all"


def asked_part(request):
    """Simulated users have one parameter, PART."""
    return request.partition(" PART=")[2] or DEFAULT


def part_of(run):
    return run.get("parameters", {}).get("PART", DEFAULT)


def check_job_values(job, part):
    for container in job["spec"]["template"]["spec"]["containers"]:
        env = {variable["name"]: variable["value"] for variable in container["env"]}
        require(env.get("PART", DEFAULT) == part, f"Job {name(job)} did not get PART={part}")
        has_digest = env["ONTICK_IDEMPOTENCY_KEY"].count("/") == 3
        require(has_digest == (part != DEFAULT), f"Job {name(job)} has the key of other work")
