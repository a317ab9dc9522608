"""Times and durations as one viewer reads them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from aiohttp import web
from markupsafe import Markup

from ontick.api.status import Attempt, Run
from ontick.core.schedule.zones import load_zone
from ontick.views.words import relative, roughly

ZONE_COOKIE = "ontick-zone"

_UTC_TIME = re.compile(r"\b2[0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9:.]{8,12}Z")


def zone_of(request: web.Request) -> ZoneInfo:
    """The zone that the page's script has put in a cookie, or else UTC."""
    with suppress(ValueError):
        return load_zone(unquote(request.cookies.get(ZONE_COOKIE, "UTC"))[:64])
    return load_zone("UTC")


def duration(seconds: float) -> str:
    if abs(seconds) < 1:
        return f"{max(seconds, 0) * 1000:.0f}ms" if seconds else "0s"
    if abs(seconds) < 10:
        return f"{round(seconds, 1):g}s"
    return roughly(timedelta(seconds=round(seconds)))


@dataclass(frozen=True)
class Clock:
    now: datetime
    zone: ZoneInfo

    def text(self, instant: datetime) -> str:
        """Such as "Sat 26 Dec 09:30". Seconds and the year are there only where they matter."""
        try:
            local = instant.astimezone(self.zone)
        except OverflowError:
            return instant.isoformat()
        year = f" {local.year}" if abs(instant - self.now) > timedelta(days=180) else ""
        seconds = f":{local:%S}" if local.second else ""
        return f"{local:%a} {local.day} {local:%b}{year} {local:%H:%M}{seconds}"

    def took(self, work: Run | Attempt) -> str:
        start, end = work.start_time, work.end_time or self.now
        return duration(max((end - start).total_seconds(), 0)) if start else "-"

    def at(self, instant: datetime) -> Markup:
        return _element(instant, self.text(instant), relative(instant, self.now))

    def relative(self, instant: datetime) -> Markup:
        return _element(instant, relative(instant, self.now), self.text(instant))

    def ago(self, instant: datetime) -> Markup:
        """For a time that has passed, even if the cluster's clock is a little ahead."""
        return self.relative(min(instant, self.now))

    def localise(self, message: str) -> str:
        """One of ontick's own messages, with its times in the viewer's zone."""

        def local(found: re.Match[str]) -> str:
            with suppress(ValueError):
                return self.text(datetime.fromisoformat(found[0]))
            return found[0]

        return _UTC_TIME.sub(local, message)


def _element(instant: datetime, text: str, title: str) -> Markup:
    stamp = instant.isoformat(timespec="seconds")
    return Markup(f'<time datetime="{stamp}" title="{title}">{text}</time>')
