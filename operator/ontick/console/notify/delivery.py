"""Handing a message to Apprise, without ever showing its URL."""

import logging
import threading
from dataclasses import dataclass, field
from datetime import timedelta
from enum import StrEnum
from http import HTTPStatus
from typing import Any

import apprise
import requests
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.pagerduty import NotifyPagerDuty, PagerDutyAction
from requests.adapters import HTTPAdapter, Retry
from urllib3.exceptions import InvalidHeader

from ontick.api.model import Json
from ontick.api.names import digest

log = logging.getLogger(__name__)

_ANSWER_SECONDS = 30
_LONGEST_RETRY_AFTER = timedelta(hours=6)
_TRY_AGAIN = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_EARLY, HTTPStatus.TOO_MANY_REQUESTS)
_PAGERDUTY_SECONDS_PER_EVENT = 0.6  # It takes 120 events a minute for each integration key.
_TASKS_PER_JSON = 1000
# Apprise's modules for services that open an incident for a message, which ontick cannot close.
_OTHER_INCIDENT_SERVICES = {
    *("betterstack", "firehydrant", "goalert", "ilert", "incidentio", "jira", "opsgenie"),
    *("opsimate", "pagertree", "signl4", "spike", "splunk", "squadcast", "xmatters"),
}

# These log URLs, or parts of them, and any part may be the secret.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())


class _Answers(threading.local):
    last_error: requests.Response | None = None


def _send_and_keep_error(adapter: HTTPAdapter, *args: Any, **kwargs: Any) -> requests.Response:
    _answers.last_error = None
    response = _plain_send(adapter, *args, **kwargs)
    _answers.last_error = None if response.ok else response
    return response


# Apprise says only whether a message went out. The status code and Retry-After say what to do
# next, and no hook leads to them, so they are taken from the library that Apprise sends with.
_answers, _plain_send = _Answers(), HTTPAdapter.send
HTTPAdapter.send = _send_and_keep_error  # type: ignore[assignment, method-assign]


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
    """SUCCESS closes an incident."""
    fields: Json = field(default_factory=dict)
    """The same for programs."""


class DeliveryError(Exception):
    """Apprise's own words may quote the URL, so this holds only a status code."""

    def __init__(self, answer: requests.Response | None) -> None:
        self.permanent, self.retry_after = False, timedelta(0)
        if answer is None:
            super().__init__("it could not be reached, or did not accept the message")
            return
        code = answer.status_code
        super().__init__(f"it answered with HTTP {code}")
        self.retry_after = _retry_after(answer)
        of_client = code < HTTPStatus.INTERNAL_SERVER_ERROR and code not in _TRY_AGAIN
        self.permanent = of_client and not self.retry_after


def _retry_after(answer: requests.Response) -> timedelta:
    try:
        seconds = Retry().parse_retry_after(answer.headers.get("Retry-After", "0"))
    except (InvalidHeader, ValueError, OverflowError):
        seconds = 0
    return timedelta(seconds=min(seconds, _LONGEST_RETRY_AFTER.total_seconds()))


class Destination:
    """One Apprise URL. Only one thread at a time may send."""

    def __init__(self, url: str, place: str) -> None:
        """`place` says where the URL is written. Raises ValueError if it cannot be used."""
        self._service = service = _instantiate(url)
        self.key = digest(url, 32)
        self.name = f"{place} ({service.service_name})"
        """Safe to show."""
        self.pages = isinstance(service, NotifyPagerDuty)
        """Whether it keeps incidents by key."""
        self.most_tasks: int | None = None
        """How many tasks one message may be about."""
        self.room: int = service.body_maxlen
        """How many characters the title and the body may have together."""

        if service.overflow_mode == apprise.OverflowMode.SPLIT and not self.pages:
            self.room = apprise.NotifyBase.body_maxlen
        else:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        if service.socket_read_timeout == type(service).socket_read_timeout:
            service.socket_read_timeout = max(service.socket_read_timeout, _ANSWER_SECONDS)
        if isinstance(service, NotifyJSON):
            self._own_fields, self.most_tasks = service.payload_extras, _TASKS_PER_JSON
        elif isinstance(service, NotifyPagerDuty):
            self._own_fields, self._own_link, self.most_tasks = service.details, service.click, 1
            service.action = PagerDutyAction.MAP
            service.request_rate_per_sec = _PAGERDUTY_SECONDS_PER_EVENT
            self.room = apprise.NotifyBase.body_maxlen  # The body goes into the details.

    def send(self, message: Message) -> None:
        """Blocks until the receiver has the message. Raises DeliveryError."""
        service, title, body = self._service, message.title, message.body
        if isinstance(service, NotifyJSON):
            service.payload_extras = message.fields | self._own_fields
        elif isinstance(service, NotifyPagerDuty):
            service.dedup = message.fields["key"]
            service.click = self._own_link or message.fields["link"]
            service.details = message.fields | {"text": body} | self._own_fields
            title, body = "", f"{message.fields['event']}: {body.splitlines()[0]}"
        _answers.last_error = None
        try:
            # Told that it is text, Apprise escapes it for services that read Markdown or HTML.
            sent = service.notify(body, title, message.tone.value, body_format="text")
        except Exception as error:  # One service's fault must not stop the console.
            log.warning("Apprise raised %s for %s", type(error).__name__, self.name)
            sent = False
        if not sent:
            raise DeliveryError(_answers.last_error)


def _instantiate(url: str) -> Any:
    try:
        service = apprise.Apprise.instantiate(url)
    except ValueError:  # It may quote the URL.
        service = None
    if service is None:
        raise ValueError(
            "Apprise cannot use this URL; check its scheme and its parts. "
            "A plain webhook is json://HOST/PATH, or jsons:// for HTTPS"
        )
    if type(service).__module__.rpartition(".")[2] in _OTHER_INCIDENT_SERVICES:
        raise ValueError(
            f"ontick cannot close the incidents that it would open in {service.service_name}. "
            "Use pagerduty://, or jsons:// and its field `key`, or send alerts through Alertmanager"
        )
    return service
