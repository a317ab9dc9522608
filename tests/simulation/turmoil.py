"""Everything that people and failures do to a world, drawn at random until a given time."""

from ontick.api.names import Launcher
from tests.simulation.cluster.nodes import NODES, Behaviour
from tests.simulation.cluster.objects import JOBS, PODS, POLICIES, TASKS, is_finished, is_live, key
from tests.simulation.replicas.client import Mishap
from tests.simulation.specs import Specs
from tests.simulation.timeline import instant

_PROPAGATIONS = ("Background", "Foreground", "Orphan")
_POLICIES = ("first", "second")


class Turmoil:
    """Each world gets its own mix, since a fault that is always there hides others."""

    def __init__(self, world, *, until, last_slot):
        self._world, self._until = world, until
        self._rng, self._timeline, self._user = world.rng, world.timeline, world.user
        self._specs = Specs(world, last_slot)
        usual_weights = {
            self._edit: 4,
            self._pause: 2,
            self._ask_for_pause: 2,
            self._stall: 0.5,
            self._set_policy: 2,
            self._ask: 5,
            self._flood: 0.05,
            self._restore: 0.7,
            self._delete_job: 2,
            self._disrupt_pod: 2,
            self._cut_off_node: 3,
            self._strain_cluster: 1.5,
            self._silence_watch: 5,
            self._disturb_operator: 1.5,
            self._change_launcher: 0.7,
        }
        self._acts = list(usual_weights)
        self._weights = [w * self._rng.choice([0.01, 1, 1, 3]) for w in usual_weights.values()]
        self._mishaps = self._rng.sample(list(Mishap), self._rng.randint(1, len(Mishap)))
        self._mishap_rate = self._rng.choice([0, 0.02, 0.05, 0.15])
        self._pace = self._rng.choice([2, 5, 15])

    def begin(self):
        world, rng = self._world, self._rng
        for number in range(rng.randint(1, 4)):
            self._user.create(f"task{number}", self._specs.new(), namespace=f"team{number % 2}")
        for name, follows in [("after", "task0"), ("last", "after")][: rng.choice([0, 0, 1, 2])]:
            self._user.create(name, self._specs.new(follows), namespace="team0")
        world.mishap, world.nodes.behaviour = self._mishap, self._behaviour
        self._user.janitor = rng.choice([None] * 6 + ["Background", "Foreground"])
        world.nodes.on_start.append(self._cut_off_long_work)
        world.freeze_seconds = lambda: rng.choice([3, 12, 30, 90])
        world.seconds_to_give_up = lambda: rng.choice([0, 10, 34])  # A reset, or a timeout.
        self._carry_on()

    @property
    def _over(self):
        return self._timeline.now >= self._until

    def _carry_on(self):
        if not self._over:
            self._act()
            self._timeline.after(self._rng.expovariate(1 / self._pace), self._carry_on)

    def _act(self, task=None):
        if task := task or self._any(self._world.storage.all(TASKS)):
            self._rng.choices(self._acts, self._weights)[0](task)

    def _mishap(self, request):
        rng = self._rng
        if self._over:
            return None
        if request.writes and rng.random() < 0.03:  # A race is likelier if it is aimed for.
            task = self._world.storage.get(TASKS, request.namespace, request.name)
            self._timeline.after(rng.uniform(0, 0.1), self._act, task)
        rate = self._mishap_rate * (
            2 if request.creates_job or request.creates_pod else 1 if request.writes else 0.3
        )
        return rng.choice(self._mishaps) if rng.random() < rate else None

    def _behaviour(self):
        choice = self._rng.choice
        if self._over:
            return Behaviour(exit_code=choice([0, 0, 0, 1]))
        return Behaviour(
            pull_seconds=choice([0.1, 0.5, 0.5, 1, 1, 2, 8, 100]),
            run_seconds=choice([0.1, 1, 3, 3, 8, 20, 50, 200]),
            exit_code=choice([0, 0, 0, 0, 0, 1, 1, 2, 137]),
            fate=choice([None] * 17 + ["rejected", "over its storage", "restarted"]),
            stop_seconds=choice([0.1, 2, 15, 60]),
            exit_code_when_stopped=choice([143, 143, 0]),
        )

    def _any(self, candidates):
        return self._rng.choice(candidates) if candidates else None

    def _seconds(self):
        return self._rng.choice([2, 8, 20, 45, 100])

    def _edit(self, task):
        self._user.edit(task, **self._specs.edit(task["spec"]))

    def _pause(self, task):
        field = self._rng.choice(["suspend", "suspend", "cancel"])
        self._user.edit(task, **{field: True})
        if self._rng.random() < 0.95:
            self._timeline.after(self._seconds(), lambda: self._user.edit(task, **{field: None}))

    def _ask_for_pause(self, task):
        name = self._rng.choice(["", "", " upgrade", " freeze"])
        suspend, resume = (
            f"suspend {instant(self._timeline.now + self._seconds())}{name}",
            f"resume{name}",
        )
        value = self._rng.choice([suspend, suspend, "skip", "skip", resume])
        self._user.ask(task, value)
        if value != resume and self._rng.random() < 0.3:
            undo = "cancel skip" if value == "skip" else resume
            self._timeline.after(self._seconds() / 4, self._user.ask, task, undo)

    def _set_policy(self, task):
        name = self._rng.choice(_POLICIES)
        self._user.set_policy(name, self._specs.policy() if self._rng.random() < 0.75 else None)
        self._timeline.at(self._until + 1, self._user.set_policy, name, None)

    def _stall(self, task):
        broken = self._specs.breakage(task["spec"])
        sound = self._specs.sound(task["spec"])
        self._user.edit(task, **broken)
        mended = {field: sound[field] for field in broken}
        self._timeline.after(self._seconds(), lambda: self._user.edit(task, **mended))

    def _ask(self, task):
        status, now = task["status"], self._timeline.now
        backfill = f"backfill {instant(now - 70)} {instant(now - 10)}"
        asks = {"run": 3, backfill: 1, "cancel backfill": 1, "replay 1": 1}
        asks |= {"run PART=one": 2, f"{backfill} PART=one": 1, "run PART=1": 0.3}
        asks |= {"run-at 40s": 1.5, f"run-at {instant(now + 15)} PART=one": 1}
        if active := self._any(status.get("active")):
            asks[f"cancel {active['id']}"] = 6
        if dead := self._any(status.get("deadLetters")):
            asks |= {f"replay {dead['id']}": 12, f"dismiss {dead['id']}": 6}
        self._user.ask(task, *self._rng.choices(list(asks), list(asks.values())))
        if answer := self._any(status.get("requests")):
            self._user.withdraw(task, answer["token"])

    def _flood(self, task):
        """More requests than the status has room for."""
        now = self._timeline.now
        backfill = f"backfill {instant(now - 40)} {instant(now - 10)}"
        for value in self._rng.choice([["run"] * 35, [backfill] * 10]):
            self._user.ask(task, value)

    def _restore(self, task):
        """Delete a task, and create it again without its status."""

        def create():
            if self._world.storage.current(TASKS, task):
                self._timeline.after(5, create)
            elif not self._world.storage.get(TASKS, *key(task)):
                (namespace, name), annotations = key(task), task["metadata"]["annotations"]
                spec = task["spec"] | self._specs.sound(task["spec"])
                self._user.create(name, spec, namespace=namespace, annotations=annotations)

        # Only the operator ends a pod that has a sidecar, so an orphaned one runs for good.
        propagations = _PROPAGATIONS[: 1 if "mainContainer" in task["spec"] else 3]
        self._user.delete_task(task, self._rng.choice(propagations))
        self._timeline.after(self._rng.choice([0, 1, 20]), create)

    def _delete_job(self, task):
        jobs = self._world.storage.all(JOBS)
        if job := self._any([job for job in jobs if not is_finished(job)] or jobs):
            # An orphan with a sidecar would run for good too, if its task were deleted next.
            sidecar = len(job["spec"]["template"]["spec"]["containers"]) > 1
            self._user.delete_job(job, self._rng.choice(_PROPAGATIONS[: 2 if sidecar else 3]))

    def _disrupt_pod(self, task):
        if pod := self._any([pod for pod in self._world.storage.all(PODS) if is_live(pod)]):
            self._rng.choice([self._user.delete_pod, self._world.nodes.evict])(pod)

    def _cut_off_node(self, task):
        nodes = self._world.nodes
        node = self._any([work.node for work in nodes.workloads.values() if work.running] or NODES)
        if self._rng.random() < 0.15:
            nodes.destroy(node)
        else:
            nodes.silence(node, self._rng.choice([20, 70, 110, 110, 200]))

    def _cut_off_long_work(self, work):
        """A lease runs out only if silence meets a long pod, which is rare by chance alone."""
        if work.behaviour.run_seconds >= 200 and self._rng.random() < 0.3:
            self._timeline.after(2, self._world.nodes.silence, work.node, 130)

    def _strain_cluster(self, task):
        world, seconds = self._world, self._seconds()
        strain = self._rng.choice(["Job quota", "pod quota", "Job controller"])
        self._timeline.log("cluster", f"the {strain} is exhausted for {seconds}s")
        if strain == "Job quota":
            world.api.job_quota_full = True
            self._timeline.after(seconds, setattr, world.api, "job_quota_full", False)
        elif strain == "pod quota":
            world.job_controller.pod_quota_full_until = self._timeline.now + seconds
            world.api.pod_quota_full_until = self._timeline.now + seconds
        else:
            world.job_controller.busy_until = self._timeline.now + seconds

    def _silence_watch(self, task):
        kind, seconds = self._rng.choice([TASKS, JOBS, PODS] * 2 + [POLICIES]), self._seconds()
        if replica := self._any(self._world.fleet.replicas):
            self._timeline.log(replica.name, f"hears nothing of {kind} for {seconds}s")
            replica.watches[kind].silence(seconds, relist=self._rng.random() < 0.4)

    def _change_launcher(self, task):
        world = self._world
        (world.launcher,) = set(Launcher) - {world.launcher}
        world.seen["launcher changed"] += 1
        self._timeline.log("user", f"sets --launcher {world.launcher}")
        if world.fleet.leader:
            world.fleet.terminate(world.fleet.leader)

    def _disturb_operator(self, task):
        fleet, how = self._world.fleet, self._rng.choice(["kill", "terminate", "freeze", "outage"])
        if how == "outage":
            for replica in list(fleet.replicas):
                fleet.kill(replica, downtime=self._seconds())
        elif fleet.leader and how == "freeze":
            fleet.freeze(fleet.leader, self._world.freeze_seconds())
        elif fleet.leader:
            getattr(fleet, how)(fleet.leader)
