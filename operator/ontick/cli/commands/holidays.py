"""`ontick holidays`."""

import json
import re

import click
import holidays

from ontick.api import names
from ontick.api.limits import MAX_EXCEPT
from ontick.cli.errors import CommandError
from ontick.cli.options import local_now


def _years(_context: click.Context, _parameter: click.Parameter, text: str | None) -> range:
    if text is None:
        return range(local_now().year, local_now().year + 3)
    found = re.fullmatch("(2[0-9]{3})(?:-(2[0-9]{3}))?", text)
    if not (found and (years := range(int(found[1]), int(found[2] or found[1]) + 1))):
        raise click.BadParameter("write a year, or a range such as 2027-2029")
    return years


@click.command("holidays")
@click.argument("place")
@click.option("--years", callback=_years, help="Such as 2027-2029. By default this and two more.")
@click.option(
    "-n",
    "--namespace",
    "namespaces",
    multiple=True,
    help="A namespace, or a pattern such as team-*, that the policy is for. By default all.",
)
def command(place: str, years: range, namespaces: tuple[str, ...]) -> None:
    """Print a SchedulePolicy with the public holidays of a place.

    PLACE is a country's ISO code, or that of one of its regions. No task that the policy selects
    runs on these days, so read the list before you apply it.

    \b
      ontick holidays GB --years 2027-2029
      ontick holidays DE-BY -n 'office-*' | kubectl apply -f -
    """
    days = _days_of(place.upper(), years)
    lines = [
        f"apiVersion: {names.API_VERSION}",
        f"kind: {names.POLICY_KIND}",
        "metadata:",
        f"  name: holidays-{re.sub('[^a-z0-9]+', '-', place.lower())}",
        "spec:",
        *([f"  namespaces: {json.dumps(namespaces)}"] if namespaces else []),
        "  except:",
        *(f'    - "{day}"  # {name}' for day, name in sorted(days.items())),
    ]
    click.echo("\n".join(lines))


def _days_of(place: str, years: range) -> holidays.HolidayBase:
    country, _, region = place.partition("-")
    if (regions := holidays.list_supported_countries().get(country)) is None:
        raise CommandError(f'no holidays are known for "{country}"; use an ISO code such as GB')
    by_code = {each.upper(): each for each in regions}
    if region and region not in by_code:
        raise CommandError(
            f'{country} has no region "{region}"; it has {", ".join(regions) or "none"}'
        )
    days = holidays.country_holidays(country, by_code.get(region), years=years, language="en_US")
    if missing := set(years) - {day.year for day in days}:
        raise CommandError(f"no holidays are known for {place} in {min(missing)}")
    if len(days) > MAX_EXCEPT:
        raise CommandError(
            f"a policy holds {MAX_EXCEPT} days, and these are more; use fewer --years"
        )
    return days
