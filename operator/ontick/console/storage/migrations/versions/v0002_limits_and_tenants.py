"""The tables of 0.3.0."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _upgrade_history()
    _upgrade_outbox()


def _upgrade_history() -> None:
    pass


def _upgrade_outbox() -> None:
    pass
