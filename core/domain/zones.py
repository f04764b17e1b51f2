"""Find time zones by the names that people type, such as `Asia/Seoul`, `new york`, `Pacific Time` or `UTC+9`."""

import re
from functools import cache
from zoneinfo import available_timezones

_ZONES_BY_ABBREVIATIONS = {
    "pst pdt pt pacific": ["America/Los_Angeles"],
    "mst mdt mt mountain": ["America/Denver", "America/Phoenix"],
    "cdt ct central": ["America/Chicago"],
    "cst": ["America/Chicago", "Asia/Shanghai", "America/Mexico_City"],
    "est edt et eastern": ["America/New_York"],
    "akst akdt": ["America/Anchorage"],
    "hst": ["Pacific/Honolulu"],
    "ast adt": ["America/Halifax", "America/Puerto_Rico", "Asia/Riyadh"],
    "brt": ["America/Sao_Paulo"],
    "bst": ["Europe/London", "Asia/Dhaka"],
    "cet cest": ["Europe/Berlin"],
    "eet eest": ["Europe/Athens"],
    "msk": ["Europe/Moscow"],
    "sast": ["Africa/Johannesburg"],
    "ist": ["Asia/Kolkata", "Europe/Dublin", "Asia/Jerusalem"],
    "sgt": ["Asia/Singapore"],
    "hkt": ["Asia/Hong_Kong"],
    "kst": ["Asia/Seoul"],
    "jst": ["Asia/Tokyo"],
    "awst": ["Australia/Perth"],
    "acst acdt": ["Australia/Adelaide", "Australia/Darwin"],
    "aest aedt": ["Australia/Sydney", "Australia/Brisbane"],
    "nzst nzdt": ["Pacific/Auckland"],
}
ZONES_BY_ABBREVIATION = {name: meant for names, meant in _ZONES_BY_ABBREVIATIONS.items() for name in names.split()}
"""People who say PST mean the place, with its summer time. An abbreviation that several places use is a question."""
_UTC_OFFSET = re.compile(r"(?:utc|gmt)?([+-])0?(\d{1,2})(?::?00)?")


def zones_named(text: str) -> list[str]:
    """Return the zones that a name may mean. The first call that needs the zone database reads all of it."""
    name = normalize_zone(text)
    return ZONES_BY_ABBREVIATION.get(name) or zones_by_name().get(name, [])


def describe_zone(zone: str) -> str:
    """Write `Etc/UTC` as `UTC`, and `Etc/GMT-9` as `UTC+9`, which is what it means."""
    if offset := re.fullmatch(r"Etc/GMT([+-]\d+)", zone):
        return f"UTC{-int(offset[1]):+}"
    return zone.removeprefix("Etc/")


def normalize_zone(text: str) -> str:
    """Bring a typed name to the form of the keys of `zones_by_name`."""
    name = re.sub(r"(?:_standard|_daylight)?_time$", "", "_".join(text.lower().strip("`\"'. ").split()))
    if offset := _UTC_OFFSET.fullmatch(name.replace("_", "")):
        # The zones under Etc have their sign the other way round.
        return f"etc/gmt{'-' if offset[1] == '+' else '+'}{int(offset[2])}"
    return name


@cache
def zones_by_name() -> dict[str, list[str]]:
    zones = sorted(available_timezones())
    by_city = {zone.rpartition("/")[2].lower(): [zone] for zone in reversed(zones)}
    return by_city | {zone.lower(): [zone] for zone in zones} | ZONES_BY_ABBREVIATION
