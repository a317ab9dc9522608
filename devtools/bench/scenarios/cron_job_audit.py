"""`ontick audit -A` on 3,000 CronJobs with their history, as a viewer, with no ontick installed."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from devtools.bench.contenders import job_template
from devtools.bench.trial import BenchError, Trial
from devtools.cluster.client import Cluster, Object
from devtools.cluster.control_plane import ControlPlane
from devtools.cluster.waiting import wait_for
from ontick.api.scalars import format_instant

_SIZE, _NAMESPACES, _SAMPLES, _WRITERS = 3000, 30, 3, 4
_KEPT_JOBS = 4  # A CronJob's default history: three successes and one failure.
_ONE_FAILS_IN = 10
_DAY = timedelta(days=1)
# Nothing may start a Job or a pod, so that the history stays as it is written.
_CONTROLLERS = "--controllers=serviceaccount-controller,clusterrole-aggregation-controller"


def measure(trial: Trial) -> Object:
    size = trial.scaled(_SIZE, at_least=_ONE_FAILS_IN)
    with ControlPlane(controller_manager_flags=[_CONTROLLERS]) as plane:
        cluster = plane.cluster
        for number in range(_NAMESPACES):
            metadata = {"name": f"team-{number}"}
            cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        trial.say(f"creating {size} CronJobs, each with {_KEPT_JOBS} Jobs")
        with ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(partial(_create, cluster), range(size)))
        viewer = _viewer(cluster)
        return {"viewer": {"seconds": [_audit(viewer, size) for _ in range(_SAMPLES)]}}


def _create(cluster: Cluster, number: int) -> None:
    """A daily CronJob whose last slot was 1 to 21 hours ago."""
    name, namespace = f"job-{number}", f"team-{number % _NAMESPACES}"
    last = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(
        minutes=60 + number % 1200
    )
    spec = {"schedule": f"{last.minute} {last.hour} * * *", "timeZone": "UTC"}
    cron_job = cluster.create(
        {
            "apiVersion": "batch/v1",
            "kind": "CronJob",
            "metadata": {"name": name, "namespace": namespace},
            "spec": spec | {"jobTemplate": job_template(name)},
        }
    )
    failed_days_ago = 0 if number % _ONE_FAILS_IN == 0 else _KEPT_JOBS - 1
    for days in reversed(range(_KEPT_JOBS)):
        _create_job(cluster, cron_job, last - days * _DAY, failed=days == failed_days_ago)
    success = last + timedelta(minutes=1) - (_DAY if failed_days_ago == 0 else timedelta(0))
    times = {
        "lastScheduleTime": format_instant(last),
        "lastSuccessfulTime": format_instant(success),
    }
    cluster.patch("CronJob", name, namespace, {"status": times}, "status")


def _create_job(cluster: Cluster, cron_job: Object, slot: datetime, *, failed: bool) -> None:
    of_owner, template = cron_job["metadata"], cron_job["spec"]["jobTemplate"]
    name, namespace = f"{of_owner['name']}-{int(slot.timestamp()) // 60}", of_owner["namespace"]
    owner = {"apiVersion": "batch/v1", "kind": "CronJob", "controller": True}
    owner |= {"name": of_owner["name"], "uid": of_owner["uid"]}
    metadata = {"name": name, "namespace": namespace, "ownerReferences": [owner]}
    cluster.create({"apiVersion": "batch/v1", "kind": "Job", **template, "metadata": metadata})
    end = format_instant(slot + timedelta(minutes=1))
    types = ("FailureTarget", "Failed") if failed else ("SuccessCriteriaMet", "Complete")
    status: Object = {"failed": 1} if failed else {"succeeded": 1, "completionTime": end}
    status["startTime"] = format_instant(slot)
    status["conditions"] = [{"type": t, "status": "True", "lastTransitionTime": end} for t in types]
    cluster.patch("Job", name, namespace, {"status": status}, "status")


def _viewer(cluster: Cluster) -> Cluster:
    binding = ("clusterrolebinding", "viewer", "--clusterrole=view")
    cluster.kubectl("create", *binding, "--serviceaccount=default:default")
    viewer = Cluster(cluster.kubeconfig_for("default", "default"))
    may_list = partial(viewer.kubectl, "auth", "can-i", "list", "cronjobs", "-A", check=False)
    wait_for(lambda: may_list().returncode == 0, "the role view")
    return viewer


def _audit(viewer: Cluster, size: int) -> float:
    """From the start of the process to its end."""
    command = [str(Path(sys.executable).with_name("ontick")), "audit", "-A"]
    began = time.monotonic()
    summary = subprocess.check_output(command, env=viewer.env, text=True).partition("\n")[0]
    seconds = time.monotonic() - began
    failing = len(range(0, size, _ONE_FAILS_IN))
    if summary != f"{size:,} CronJobs: {failing:,} with findings, {size - failing:,} without":
        raise BenchError(f"{failing} of {size} are failing, but it says {summary!r}")
    return seconds
