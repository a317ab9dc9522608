"""Handing a message to Apprise, without ever showing its URL."""

import logging
import re
from dataclasses import dataclass
from enum import StrEnum

import apprise

from ontick.api.names import digest

TIMEOUT_SECONDS = 20

_STATUS_CODE = re.compile(r"\berror=([1-5][0-9]{2})\b")

# These log URLs, or parts of them, and any part may be the secret.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Tone(StrEnum):
    INFO = "info"
    SUCCESS = "success"
    WARNING = "warning"
    FAILURE = "failure"


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    tone: Tone


class DeliveryError(Exception):
    pass


class Destination:
    """One Apprise URL."""

    def __init__(self, url: str, place: str) -> None:
        """`place` says where the URL is written. Raises ValueError if Apprise cannot use it."""
        service = apprise.Apprise.instantiate(url)
        if service is None:
            raise ValueError(
                "Apprise cannot use this URL; check its scheme and its parts. "
                "A plain webhook is json://HOST/PATH, or jsons:// for HTTPS"
            )
        self._apprise = apprise.Apprise(service)
        self.key = digest(url, 32)
        self.name = f"{place} ({service.service_name})"
        """Safe to show."""

    def send(self, message: Message) -> None:
        """Blocks until the receiver has the message. Raises DeliveryError."""
        # Told that it is text, Apprise escapes it for services that read Markdown or HTML.
        result = self._apprise.notify(
            title=message.title,
            body=message.body,
            notify_type=message.tone.value,
            body_format=apprise.NotifyFormat.TEXT,
            timeout=TIMEOUT_SECONDS,
        )
        try:
            if not result:
                # Apprise's own words may quote the URL, so only a status code is passed on.
                code = _STATUS_CODE.search(" ".join(entry.message for entry in result.logs()))
                raise DeliveryError(
                    f"it answered with HTTP {code[1]}"
                    if code
                    else "it could not be reached, or did not accept the message"
                )
        finally:
            result.close()
