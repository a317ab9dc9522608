"""Schedule work from a program. The names in `__all__` are public, and the modules are not.

with Client() as client:
    client.submit("mail-4711", image="example.com/mail:3", after=timedelta(hours=1))
    run = client.wait("mail-4711")
"""

from ontick.client.async_client import AsyncClient
from ontick.client.blocking import Client
from ontick.client.errors import (
    InvalidError,
    NameTakenError,
    NoAnswerError,
    NoRunError,
    RefusedError,
    StalledError,
    UnreadableError,
)
from ontick.kube.errors import ApiError, KubeError, LoginError, NotFoundError, UnreachableError

__all__ = [
    "ApiError",
    "AsyncClient",
    "Client",
    "InvalidError",
    "KubeError",
    "LoginError",
    "NameTakenError",
    "NoAnswerError",
    "NoRunError",
    "NotFoundError",
    "RefusedError",
    "StalledError",
    "UnreachableError",
    "UnreadableError",
]
