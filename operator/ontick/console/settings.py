"""How one console is set up. This imports nothing from the extra `ontick[console]`."""

from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from pathlib import Path


class Auth(StrEnum):
    NONE = "none"
    TOKEN = "token"
    PROXY = "proxy"


@dataclass(frozen=True, kw_only=True)
class Settings:
    listen: tuple[str, int] = ("127.0.0.1", 8081)
    database: str | None = field(default=None, repr=False)
    """An SQLAlchemy URL. None stands for this cluster's file in the user's data folder."""
    max_database_bytes: int | None = None
    retention: timedelta = timedelta(days=30)
    log_bytes: int = 65536
    notify: Path | None = None
    external_url: str | None = None
    """The base of links, with no slash at its end."""
    auth: Auth = Auth.NONE
    actions: bool = False
    token_audience: str | None = None
    proxy_secret_file: Path | None = None
    """With `--auth proxy`: a file with the secret by which the proxy proves itself."""
    proxy_user_header: str = "X-Forwarded-User"
    proxy_groups_header: str = "X-Forwarded-Groups"
    proxy_user_prefix: str = ""
    proxy_groups_prefix: str = ""
    namespaces: tuple[str, ...] = ()
    selector: str | None = None
    kubeconfig: str | None = None
    context: str | None = None

    @property
    def scopes(self) -> list[str | None]:
        """The namespaces to watch, where None stands for all."""
        return [*sorted(set(self.namespaces))] or [None]

    @property
    def base_url(self) -> str:
        """Where a link to the console starts. A wildcard address is reached by port-forward."""
        host, port = self.listen
        host = "localhost" if host in ("", "0.0.0.0", "::") else host
        return self.external_url or f"http://{f'[{host}]' if ':' in host else host}:{port}"
