"""What to write in place of a zone that does not exist. A wrong guess is worse than none."""

import difflib
import re
from functools import lru_cache

_OFFSET = re.compile(r"(?:etc/)?(?:utc|gmt)?_*([+-])([0-9]{1,2})(?::?00)?")
# CEST, AEST and IST each stand for several places, or for only half of the year.
_ABBREVIATION = re.compile("[a-z]{1,3}t")
_USE_A_PLACE = "use an IANA name such as Europe/Berlin or UTC"


@lru_cache(maxsize=256)
def zone_hint(written: str, known: frozenset[str]) -> str:
    name, by_lower = written.strip().lower().replace(" ", "_"), {z.lower(): z for z in known}
    if offset := _OFFSET.fullmatch(name):
        sign, hours = offset[1], int(offset[2])
        fixed = by_lower.get(f"etc/gmt{'-' if sign == '+' else '+'}{hours}")
        if fixed and not name.startswith("etc/gmt"):
            return (
                f'{_USE_A_PLACE}, or "{fixed}" for UTC{sign}{hours} all year '
                "(the sign in that name is reversed)"
            )
    elif guess := by_lower.get(name) or _place_like(name.rpartition("/")[2], known):
        return f'did you mean "{guess}"?'
    return _USE_A_PLACE


def _place_like(place: str, known: frozenset[str]) -> str | None:
    """The region is left out, since "America/" alone makes any two names look alike."""
    zones = (zone for zone in sorted(known) if "/" in zone and not zone.startswith("Etc/"))
    places = {zone.rpartition("/")[2].lower(): zone for zone in zones}
    close = difflib.get_close_matches(place, places, n=1, cutoff=0.82)
    return places[close[0]] if close and not _ABBREVIATION.fullmatch(place) else None
