"""One chaos run: set up, inject faults, let things settle, and judge."""

import math
import random
import re
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from devtools.chaos import crowds, followers, neighbours, quiet, workload
from devtools.chaos.delays import measure_delays
from devtools.chaos.faults import Faults
from devtools.chaos.invariants import Circumstances, judge
from devtools.chaos.observer import Observer
from devtools.chaos.plan import Plan
from devtools.chaos.replicas import BreakdownError, Replica, await_leader, start_replicas
from devtools.chaos.report import Report, Totals
from devtools.chaos.settling import settle
from devtools.chaos.users import touch, users
from devtools.cluster.control_plane import LIFTED_RATE_LIMITS, ControlPlane
from devtools.cluster.install import install

_LEAST_PAUSE = 0.25  # Of the usual time between two faults, even when they run late.


def run_chaos(plan: Plan, *, seed: int, logs: Path | None, say: Callable[[str], None]) -> Report:
    with ExitStack() as stack:
        say("Starting a control plane and three operators")
        plane = stack.enter_context(ControlPlane(controller_manager_flags=LIFTED_RATE_LIMITS))
        cluster, kubeconfig = plane.cluster, install(plane.cluster)
        replicas = stack.enter_context(
            start_replicas(cluster, kubeconfig, _flags(plan), plan.launchers)
        )
        if logs:
            stack.callback(_keep_logs, replicas, logs)
        plane.restart_controller_manager()
        run_commands = workload.RUN_COMMANDS | neighbours.RUN_COMMANDS | {quiet.QUIET: True}
        run_commands[crowds.NAMESPACE] = False
        stack.enter_context(workload.namespaces(cluster, run_commands))
        observer = stack.enter_context(Observer(cluster))
        timed = workload.tasks(plan)
        edited = [*followers.tasks(timed), *timed]
        tasks = [*edited, *neighbours.tasks(plan), *quiet.tasks(plan)]
        hostile = neighbours.Neighbours(cluster, plan)

        faults = Faults(
            plane, replicas, plan, seed=seed, make_work=lambda: touch(cluster, tasks[0])
        )
        breakdown, began, ended = None, 0.0, 0.0
        try:
            with hostile:
                for task in tasks:
                    cluster.create(task)
                with (
                    users(cluster, edited, random.Random(f"users {seed}")),
                    quiet.quiet_user(cluster),
                ):
                    await_leader(replicas)
                    began = time.time()
                    _inject(faults, plan, workload.seconds_needed(tasks, plan.slots), observer, say)
                    ended = time.time()
            await_leader(replicas)
        except (BreakdownError, TimeoutError) as error:
            breakdown = str(error)

        say("The faults have stopped; waiting for every slot so far, then for every run to end")
        until = time.time()
        settle(cluster, observer, tasks, until)

        outages = faults.record.outages
        circumstances = Circumstances(
            until=until, pools=workload.POOLS, frozen=faults.record.frozen, outages=outages
        )
        unjudged = [(0, began), *outages, (ended, math.inf)]
        with observer.history() as history:
            direct = sum(job.direct for job in history.jobs.values())
            say(f"{direct:,} of {len(history.jobs):,} Jobs were launched directly")
            report = Report(
                plan=plan,
                record=faults.record,
                totals=Totals.of(history),
                findings=judge(history, circumstances),
                neighbours=hostile.deeds(history),
                delays=measure_delays(history, quiet.QUIET, unjudged, until),
                breakdown=breakdown,
            )
        if not breakdown:
            say("Freezing the leader in the middle of a crowd, then stopping it in another")
            try:
                outcomes = crowds.Crowds(cluster, observer, plan.crowd).run(replicas)
                report = replace(report, crowds=outcomes)
            except (BreakdownError, TimeoutError) as error:
                breakdown = str(error)
        return replace(report, breakdown=breakdown or _internal_error(replicas))


def _flags(plan: Plan) -> list[str]:
    return [
        f"--leader-elect-duration={plan.lease_seconds}s",
        f"--watch-timeout={plan.watch_seconds}s",
        "--no-task-metrics",
        *(f"--pool={name}={limit}" for name, limit in workload.POOLS.items()),
    ]


def _inject(
    faults: Faults, plan: Plan, seconds: float, observer: Observer, say: Callable[[str], None]
) -> None:
    """Spread the faults over so many seconds, with a calm after each round of them."""
    calms = math.ceil(plan.faults / faults.per_round) * plan.calm_seconds
    next_due, usual = time.monotonic(), max(seconds - calms, 0) / plan.faults
    for number, kind in zip(range(1, plan.faults + 1), faults.order(), strict=False):
        with observer.history() as history:
            totals = Totals.of(history)
        so_far = f"{totals.slots:,} slots and {totals.jobs:,} Jobs"
        say(f"Fault {number}/{plan.faults}, after {so_far}: {kind}")
        faults.inject(kind)
        next_due += usual
        time.sleep(max(next_due - time.monotonic(), usual * _LEAST_PAUSE))
        if number % faults.per_round == 0 or number == plan.faults:
            say(f"No fault for {plan.calm_seconds}s: only the neighbours misbehave")
            next_due += plan.calm_seconds
            time.sleep(plan.calm_seconds)


def _internal_error(replicas: Sequence[Replica]) -> str | None:
    for replica in replicas:
        before, found, after = replica.operator.log.partition("Traceback")
        if found:
            traceback = re.split(r"\n(?=\d{4}-)", found + after, maxsplit=1)[0]
            return f"a replica logged this:\n{before.splitlines()[-1]}\n{traceback}"
    return None


def _keep_logs(replicas: Sequence[Replica], directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for number, replica in enumerate(replicas, start=1):
        (directory / f"operator-{number}.log").write_text(replica.operator.log)
