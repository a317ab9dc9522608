"""One task and one CronJob on a fake clock."""

from dataclasses import replace

from pydantic_core import to_json

from ontick.core.actions import UpdateCronJob
from ontick.core.cronjob.facts import CronJob, CronJobFacts
from tests.unit.world import World

CREATED = "2027-01-07T09:00:10Z"


class FollowingWorld(World):
    """The CronJob `task` runs every ten minutes. It was created at 09:00:10, and ran at 09:50."""

    def __init__(self, *, suspend=True, last="09:50", schedule="*/10 * * * *", **spec):
        self.cron_spec = {"schedule": schedule, "suspend": suspend} | template("billing:1")
        self.now = self.time(CREATED)
        self.cron_job = CronJob(
            name="task",
            uid="cron-uid",
            version=1,
            generation=1,
            created=self.now,
            suspended=suspend,
            last_schedule_time=self.time(last) if last else None,
            spec=to_json(self.cron_spec),
        )
        self.owned, self.updates_fail = (), False
        super().__init__(**spec if "image" in spec else {"cronJobRef": {"name": "task"}} | spec)

    def edit_cron_job(self, **changes):
        self.cron_spec |= changes
        self.cron_job = replace(
            self.cron_job,
            generation=self.cron_job.generation + 1,
            suspended=self.cron_spec["suspend"],
            spec=to_json(self.cron_spec),
        )
        self.settle()

    def cron_job_runs(self, slot):
        self.run_until(slot)
        self.cron_job = replace(self.cron_job, last_schedule_time=self.now)
        self.settle()

    def cron_job_facts(self):
        source = self.cron_job
        return CronJobFacts(source=source, namesake=bool(source), read_live=True, jobs=self.owned)

    def _perform(self, action):
        match action:
            case UpdateCronJob() if self.updates_fail:
                return False
            case UpdateCronJob(old, mark, success):
                listed = ({"name": job.name, "uid": job.uid} for job in action.active)
                self.cron_job = replace(
                    old,
                    mark=mark or old.mark,
                    last_schedule_time=mark.slot if mark else old.last_schedule_time,
                    last_successful_time=success or old.last_successful_time,
                    active=(*old.active, *listed),
                )
                if action.then:
                    self._perform(action.then)
            case _:
                return super()._perform(action)
        return True


def template(image):
    pod = {"restartPolicy": "OnFailure", "containers": [{"name": "task", "image": image}]}
    return {"jobTemplate": {"spec": {"template": {"spec": pod}}}}
