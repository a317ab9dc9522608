"""Reading what `ontick audit` needs. It only lists, so the role `view` is enough."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

from ontick.api.model import Json
from ontick.api.names import API_VERSION, JOB_NAME_LABEL
from ontick.audit.inventory import AuditedCronJob, Inventory
from ontick.cli.cluster.session import Session
from ontick.cli.terminal.output import remark
from ontick.core.cronjob.spec import CronJobSpec
from ontick.kube.errors import ApiError, NotFoundError
from ontick.kube.resources import CRON_JOBS, JOBS, PODS, TASKS, Resource

_PENDING_PODS_OF_JOBS = {
    "labelSelector": JOB_NAME_LABEL,
    "fieldSelector": "status.phase=Pending",
}


async def list_inventory(session: Session) -> Inventory:
    inventory, target = Inventory(), session.target

    async def read(resource: Resource, add: Callable[[Json], None], **query: str | None) -> None:
        path = resource.path(None if target.all_namespaces else session.namespace)
        async for page in session.client.pages(path, query):
            for raw in page["items"]:
                add(raw)

    async def read_if_allowed(
        resource: Resource, add: Callable[[Json], None], **query: str
    ) -> bool:
        try:
            await read(resource, add, **query)
        except ApiError as error:
            if error.code != HTTPStatus.FORBIDDEN:
                raise
            remark(("warning: ", "yellow"), f"{resource.plural} are left out: {error}")
            return False
        return True

    def add_cron_job(raw: Json) -> None:
        spec = CronJobSpec.model_validate(raw["spec"])
        inventory.cron_jobs.append(AuditedCronJob.of(raw, spec, session.clock.now()))

    async def read_tasks() -> None:
        try:  # Without the CRD, a list of tasks would be forbidden rather than not found.
            await session.client.get(f"/apis/{API_VERSION}")
        except NotFoundError:
            return
        inventory.uses_ontick = True
        inventory.sees_tasks = await read_if_allowed(TASKS, inventory.add_task)

    try:
        async with asyncio.TaskGroup() as group:
            group.create_task(read(CRON_JOBS, add_cron_job, labelSelector=target.selector))
            group.create_task(read(JOBS, inventory.add_job))
            group.create_task(read_tasks())
            pods = read_if_allowed(PODS, inventory.add_pending_pod, **_PENDING_PODS_OF_JOBS)
            group.create_task(pods)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
    return inventory
