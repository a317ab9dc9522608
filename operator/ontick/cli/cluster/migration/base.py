"""What every migration of one live CronJob has: its steps, its record, and its task."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from datetime import timedelta

from pydantic import ValidationError

from ontick.api.model import Json
from ontick.cli.cluster.session import Session
from ontick.cli.errors import CommandError
from ontick.core.cronjob.handover import MIGRATION_ANNOTATION, Record, record_of
from ontick.kube.resources import CRON_JOBS


@dataclass(frozen=True, kw_only=True)
class Settings:
    default_zone: str | None
    patience: timedelta
    one_by_name: bool
    runs_suspended: bool | None
    """Whether the work of a suspended CronJob that has no task is to run. None if nobody said."""


@dataclass
class Migration(ABC):
    """`plan`, `prepare` and `hand_over` are its steps. Each can be taken again."""

    session: Session
    settings: Settings
    cronjob: Json
    task: Json
    """The task that follows the CronJob, or else has its name. Empty while there is none."""

    manifest: Json = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    warning: str | None = None
    nothing_to_do: str | None = None
    """Why no further step is needed, if `plan` has found that."""

    @property
    def name(self) -> str:
        return str(self.cronjob["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.cronjob["metadata"]["namespace"])

    @property
    def is_suspended(self) -> bool:
        return bool(self.cronjob["spec"].get("suspend"))

    @property
    def record(self) -> Record | None:
        try:
            return record_of(self.cronjob)
        except ValidationError:
            raise CommandError(f"its annotation {MIGRATION_ANNOTATION} is damaged") from None

    @abstractmethod
    async def plan(self) -> None:
        """Make every check that needs no write."""

    @abstractmethod
    async def prepare(self) -> None:
        """Take the steps that leave the slots with whoever has them."""

    @abstractmethod
    async def hand_over(self) -> None:
        """Returns once the slots are where they should be."""

    @abstractmethod
    def intent(self) -> str:
        """After `plan`: what the other steps would do."""

    @abstractmethod
    def outcome(self) -> str:
        """After `hand_over`: what has happened."""

    async def _suspend_with(self, record: Record, **preconditions: str) -> None:
        annotations = {MIGRATION_ANNOTATION: record.model_dump_json(exclude_none=True)}
        changes = {
            "metadata": {"annotations": annotations, **preconditions},
            "spec": {"suspend": True},
        }
        self.cronjob = await self.session.patch(CRON_JOBS, self.cronjob, changes)
