"""The spec of a CronJob, in batch/v1 or batch/v1beta1, with the API server's defaults."""

from datetime import timedelta
from typing import Literal

from pydantic import Field

from ontick.api.model import Json, Model

_LONGEST_DEADLINE = 50 * 365 * 86400  # Kubernetes allows more seconds than a date can hold.


class CronJobSpec(Model):
    schedule: str
    time_zone: str | None = None
    starting_deadline_seconds: int | None = Field(default=None, ge=0)
    concurrency_policy: Literal["Allow", "Forbid", "Replace", ""] = "Allow"
    suspend: bool = False
    successful_jobs_history_limit: int = Field(default=3, ge=0)
    failed_jobs_history_limit: int = Field(default=1, ge=0)
    job_template: Json

    @property
    def starting_deadline(self) -> timedelta | None:
        seconds = self.starting_deadline_seconds
        return None if seconds is None else timedelta(seconds=min(seconds, _LONGEST_DEADLINE))


class CronJobError(ValueError):
    """A CronJob that has no equal as a task."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"spec.{field}: {cause}")
        self.field = field
        self.cause = cause
