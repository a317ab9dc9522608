"""One task on a fake clock: it records what `decide` says, and the test plays the cluster."""

import itertools
from dataclasses import replace
from datetime import datetime, timedelta

from ontick.api.policy import PolicySpec
from ontick.api.scalars import format_instant, parse_duration
from ontick.api.spec import TaskSpec
from ontick.api.task import ScheduledTask
from ontick.core.actions import (
    CreateJob,
    DeleteJob,
    DeletePod,
    DeleteTask,
    DropController,
    FinishJob,
    HaltJob,
    LabelJob,
    LiftGate,
    ReleaseTtl,
    RenewLease,
    ReplaceTerminatingPods,
    StartPod,
    StopPod,
)
from ontick.core.cronjob.facts import CronJobFacts
from ontick.core.decide import decide
from ontick.core.decision import DryRun, ReadJob, ReadWarning
from ontick.core.policy.rules import Policy, Rules
from ontick.core.snapshot import JobMemory, Leader, PodCreation, PodTry, Reply, Room, Snapshot
from ontick.core.workload.container import Container
from ontick.core.workload.job import Ending, read_job
from ontick.core.workload.pod import Pod

GRACE = timedelta(hours=1)  # So long that a pod ends only when the test says so.


class World:
    """Times of day such as "10:07" are on the current day, in UTC."""

    upstream, advances_seen, had_status, rules = None, None, False, Rules()
    deleted_at = refusal_code = None
    refused = ()
    """The kinds of action that the API server refuses."""

    def __init__(self, *, created="2027-01-07T09:59:30Z", requests=None, **spec):
        self.now = datetime.fromisoformat(created)
        self.spec = (
            spec if spec.keys() & {"jobTemplate", "cronJobRef"} else {"image": "work"} | spec
        )
        metadata = {"name": "task", "namespace": "team", "uid": "task-uid", "generation": 1}
        metadata |= {"resourceVersion": "1", "creationTimestamp": created}
        self.task = ScheduledTask.model_validate({"metadata": metadata, "spec": self.spec})
        self.leader = Leader(identity="first", since=self.now, pools=["database"])
        self.room, self.memory, self.dry_run, self.warning = (
            Room(),
            JobMemory(),
            Reply(self.now, code=201),
            "",
        )
        self.jobs, self.pods, self.manifests = {}, {}, []
        self.actions, self.reports = [], []
        self.operator_up, self.refusal = True, None
        self._tokens = itertools.count(1)
        for token, value in (requests or {}).items():
            self.task.metadata.annotations[f"request.ontick.dev/{token}"] = value
        self.settle()

    @property
    def status(self):
        return self.task.status

    @property
    def job(self):
        """The Job that was created last."""
        return self.jobs[self.manifests[-1]["metadata"]["name"]]

    @property
    def started(self):
        """The slot of each Job created so far, as a time of day."""
        return [self.variables(job)["ONTICK_SCHEDULED_TIME"][11:16] for job in self.manifests]

    def variables(self, manifest=None):
        (container, *_) = (manifest or self.manifests[-1])["spec"]["template"]["spec"]["containers"]
        return {variable["name"]: variable["value"] for variable in container["env"]}

    def did(self, kind):
        return [done for done in self.actions + self.reports if isinstance(done, kind)]

    def time(self, text):
        return datetime.fromisoformat(text if "T" in text else f"{self.now:%Y-%m-%d}T{text}Z")

    def run_until(self, text):
        """Let time pass, deciding only when a decision has asked for it."""
        end = self.time(text)
        while self.operator_up and (wake := self.next_wake) and wake <= end:
            self.now = wake
            self.settle()
        self.now = end

    def run_for(self, duration):
        self.run_until(format_instant(self.now + parse_duration(duration)))

    @property
    def next_wake(self):
        return min(filter(None, (self.decision.launch_at, self.decision.check_at)), default=None)

    def restart_at(self, text):
        """No operator runs until then, and the next one knows only what the cluster holds."""
        self.now, self.operator_up, self.memory = self.time(text), True, JobMemory()
        self.leader = replace(self.leader, identity=f"after-{text}", since=self.now)
        self.settle()

    def edit(self, **changes):
        self.spec |= changes
        self.task.spec = TaskSpec.model_validate(self.spec)
        self.task.metadata.generation += 1
        self.settle()

    def set_policies(self, **specs):
        """Replace all policies. They are given by name."""
        parsed = (Policy(name, PolicySpec.model_validate(specs[name])) for name in sorted(specs))
        self.rules = Rules(tuple(parsed))
        self.settle()

    def request(self, value, token=None):
        token = token or f"r{next(self._tokens):03}"
        self.task.metadata.annotations[f"request.ontick.dev/{token}"] = value
        self.settle()
        return next((answer for answer in self.status.requests if answer.token == token), None)

    def set_pod(self, *containers, job=None, **fields):
        job = self.jobs[job] if job else self.job
        pod = self.pods.get(job.name) or self._new_pod(job)
        containers = containers or pod.containers
        self.pods[job.name] = replace(pod, **{"accepted": True, "containers": containers} | fields)
        self.jobs[job.name] = replace(job, touched=True, active=int(self.pods[job.name].live))
        self.settle()

    def start(self, **fields):
        self.set_pod(Container(name="task", started_at=self.now), **fields)

    def finish(
        self, code=0, *, job=None, message="", reason="", ending="BackoffLimitExceeded", **pod
    ):
        job = self.jobs[job] if job else self.job
        end = Ending(succeeded=not code, reason=ending if code else "", message="", time=self.now)
        self.jobs[job.name] = replace(job, ending=end)
        times = {"started_at": self.now, "finished_at": self.now}
        ended = Container(name="task", exit_code=code, message=message, reason=reason, **times)
        self.set_pod(ended, job=job.name, live=False, **pod)

    def settle(self):
        """Decide until nothing changes."""
        for _ in range(200):
            if not self.operator_up:
                return
            before, self.decision = self.status, self.decide()
            self.task.status = type(before).model_validate(self.decision.status.to_json())
            self.actions += self.decision.actions
            self.reports += self.decision.reports
            changed = [self._perform(action) for action in self.decision.actions]
            if self.status == before and not any(changed):
                return
        raise AssertionError("the decisions never come to rest")

    def decide(self):
        snapshot = Snapshot(
            task=self.task,
            leader=self.leader,
            jobs=dict(self.jobs),
            pods=list(self.pods.values()),
            upstream=self.upstream,
            advances_seen=self.advances_seen,
            had_status=self.had_status,
            cron_job=self.cron_job_facts(),
            rules=self.rules,
            room=self.room,
            memory=self.memory,
        )
        while (decision := decide(snapshot, now=self.now)).questions:
            for question in decision.questions:
                match question:
                    case ReadJob(name):
                        snapshot = replace(snapshot, read_live=snapshot.read_live | {name})
                    case ReadWarning(job, _):
                        self.memory.warnings[job] = Reply(self.now, self.warning)
                        snapshot = replace(snapshot, warnings_read=snapshot.warnings_read | {job})
                    case DryRun(name, manifest):
                        snapshot = snapshot.with_dry_run(name, self.answer_dry_run(manifest))
        return decision

    def answer_dry_run(self, manifest):
        return self.dry_run

    def cron_job_facts(self):
        return CronJobFacts()

    def _perform(self, action):
        """Do what the API server would, and say whether that changed anything."""
        match action:
            case _ if isinstance(action, self.refused):
                return False
            case CreateJob() if self.refusal:
                self.memory.refusals[action.name] = Reply(self.now, self.refusal, self.refusal_code)
            case CreateJob(manifest):
                self.manifests.append(manifest)
                stored = {"uid": f"{action.name}-uid", "resourceVersion": "1"}
                stored["creationTimestamp"] = format_instant(self.now)
                job = read_job(manifest | {"metadata": manifest["metadata"] | stored})
                self.jobs[job.name] = job
            case StartPod(job, time):
                self._patch_job(job, active=1, touched=True, started_at=time)
                self.pods[job.name] = self._new_pod(job)
                self.memory.pod_tries[job.name] = PodTry(PodCreation.DONE, Reply(time))
            case FinishJob(job, ending):
                self._patch_job(job, active=0, ending=ending)
            case RenewLease(job, holder, expiry):
                self._patch_job(job, lease_holder=holder, lease_expiry=expiry)
            case HaltJob(job):
                self._patch_job(job, halted=True)
            case ReplaceTerminatingPods(job):
                self._patch_job(job, replaces_terminating=True)
            case ReleaseTtl(job):
                self._patch_job(job, held_ttl=None)
            case DropController(job):
                self._patch_job(job, controlled=False)
            case LabelJob(job):
                self.jobs[job.name] = job
            case LiftGate(pod):
                self._patch_pod(pod, gated=False)
            case StopPod(pod, time):
                self._patch_pod(pod, must_end_by=time + GRACE)
            case DeletePod(pod):
                self._patch_pod(pod, deleted_at=self.now, must_end_by=self.now + GRACE)
            case DeleteJob(job, _):
                self.memory.last_deletion = self.now
                del self.jobs[job.name]
                self.pods.pop(job.name, None)
            case DeleteTask():
                self.deleted_at, self.operator_up = self.now, False
            case _:
                raise AssertionError(f"this world cannot carry out {action}")
        return True

    def _new_pod(self, job):
        name, uid = f"{job.name}-pod", f"{job.uid}-pod"
        return Pod(name=name, uid=uid, job=job.name, job_uid=job.uid, created=self.now)

    def _patch_job(self, job, **fields):
        self.jobs[job.name] = replace(self.jobs[job.name], **fields)

    def _patch_pod(self, pod, **fields):
        key = next(key for key, each in self.pods.items() if each == pod)
        self.pods[key] = replace(self.pods[key], **fields)
