"""The settings for operating an installation. They are part of `core.settings.Settings`."""

import re
from decimal import Decimal
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from core.configuration import SettingsGroup

_OFF = ("none", "off", "false", "unlimited")
_MULTIPLES = {"k": 10**3, "m": 10**6}
_LARGEST = 10**15
_LOOPBACK = "127.0.0.1"


def _limit(written: object) -> int | None:
    text = str(written).strip().lower()
    if text in _OFF:
        return None
    number = Decimal(0)
    if re.fullmatch(r"[0-9]{1,16}|[0-9]{1,3}([,_ ][0-9]{3}){1,5}", text):
        number = Decimal(re.sub(r"\D", "", text))
    elif short := re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,3})?) ?([km])", text):
        number = Decimal(short[1]) * _MULTIPLES[short[2]]
    if not 1 <= number <= _LARGEST:
        raise ValueError("it should be a whole number from 1 up, such as 60, 500k or 2M, or none for no limit")
    return int(number)


def _ids(written: object) -> object:
    if not isinstance(written, str):
        return written
    entries = re.findall(r"""[^\s,;\[\]"']+""", written)
    # A name never matches, and would shut its owner out in silence.
    if not entries or not all(re.fullmatch(r"\w+(:\w+)+|[A-Z]+|[A-Za-z]*[0-9][A-Za-z0-9]*", e) for e in entries):
        raise ValueError("it should be ids with commas between them, such as T01ABC,slack:T01ABC:U02DEF,123; no names")
    return frozenset(entry.lower() for entry in entries)


def _operator(written: str) -> str:
    if not re.fullmatch(r"slack:t[a-z0-9]+:[a-z0-9]+|discord:[0-9]+", written.lower()):
        raise ValueError(
            "it should be a workspace's and a member's id, as in slack:T01:U02, or a user's, as in discord:123"
        )
    return written


def listening_address(written: str) -> tuple[str, int] | None:
    """A port alone is one on loopback."""
    if written.lower() in _OFF:
        return None
    try:
        parts = urlsplit(f"//{':' * written.isdecimal()}{written.removeprefix('http://')}")
        if parts.port is not None and parts.path in ("", "/"):
            return parts.hostname or _LOOPBACK, parts.port
    except ValueError:
        pass
    raise ValueError("it should be a port, or HOST:PORT such as 0.0.0.0:9464, or off")


def _address(written: str) -> str:
    listening_address(written)
    return written


def _unless_off(written: object) -> object:
    return None if str(written).lower() in _OFF else written


_Limit = Annotated[int | None, BeforeValidator(_limit)]
_Ids = Annotated[frozenset[str], BeforeValidator(_ids)]
_Days = Annotated[Annotated[float, Field(gt=0, le=36_500)] | None, BeforeValidator(_unless_off)]


class OperatingSettings(SettingsGroup):
    whilom_person_messages_per_minute: _Limit = 60
    whilom_total_messages_per_minute: _Limit = 1200
    whilom_person_tokens_per_day: _Limit = 2_000_000
    whilom_total_tokens_per_day: _Limit = 50_000_000

    whilom_allowed_spaces: _Ids = Field(default_factory=frozenset)
    whilom_allowed_rooms: _Ids = Field(default_factory=frozenset)
    whilom_allowed_people: _Ids = Field(default_factory=frozenset)
    whilom_retention_days: _Days = None

    whilom_operator: Annotated[str, AfterValidator(_operator)] | None = None
    whilom_stall_minutes: Annotated[float, Field(gt=0, le=10_080)] = 15
    whilom_monitor_address: Annotated[str, AfterValidator(_address)] = f"{_LOOPBACK}:9464"
    whilom_log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = "text"
    whilom_stop_seconds: Annotated[float, Field(ge=0, le=3600)] = 20
