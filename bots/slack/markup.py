"""Convert Slack's markup (mrkdwn) to the text that a reader sees."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

_TAG = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_USER = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")
_CHANNEL = re.compile(r"<#(\w+)(?:\|([^<>]*))?>")
_GROUP = re.compile(r"<!subteam\^(\w+)(?:\|@?([^<>]*))?>")

_DAY = "{0:%B} {0.day}, {0.year}"
_TIME = "{0:%H:%M %Z}"
# Slack shows the "pretty" tokens and {ago} relative to today, which would be wrong by the time they are recalled.
_DATE_TOKENS = {
    "date_num": "{0:%Y-%m-%d}",
    "date_slash": "{0:%Y-%m-%d}",
    "date_long": "{0:%A}, " + _DAY,
    "date_long_pretty": "{0:%A}, " + _DAY,
    "time": _TIME,
    "time_secs": "{0:%H:%M:%S %Z}",
    "ago": f"{_DAY} {_TIME}",
}


def escape(text: str) -> str:
    """Turn literal text into markup."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def mentioned(text: str) -> list[str]:
    """The ids of the members whom the text mentions, each once."""
    return list(dict.fromkeys(_USER.findall(text)))


def channels(text: str) -> dict[str, str]:
    """The channels that the text links to, by id, each with its label or an empty string."""
    return _labels(_CHANNEL, text)


def groups(text: str) -> dict[str, str]:
    """The user groups that the text mentions, by id, each with its label or an empty string."""
    return _labels(_GROUP, text)


def opens_with_mention(text: str) -> bool:
    return _USER.match(text.lstrip()) is not None


def without_mention(text: str, user: str) -> str:
    mention = rf"<@{re.escape(user)}(?:\|[^<>]*)?>"
    text = re.sub(rf"^{mention}\s*[,:](?!\S)", "", text.lstrip())
    return re.sub(rf"{mention}[ \xa0]?", "", text).strip()


def as_typed(text: str, names: Mapping[str, str], zone: str = "") -> str:
    """Replace tags with names, dates and addresses. `names` has members, channels and user groups by id."""
    text = _TAG.sub(lambda tag: _tag_as_typed(tag[1], tag[2] or "", names, zone), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _labels(pattern: re.Pattern[str], text: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for key, label in pattern.findall(text):
        labels[key] = labels.get(key) or label
    return labels


def _tag_as_typed(target: str, label: str, names: Mapping[str, str], zone: str) -> str:
    sign, name = target[:1], target[1:]
    if sign in ("@", "#"):
        return sign + (names.get(name) or label or name)
    if sign == "!":
        match name.split("^"):
            case ["subteam", group]:
                return "@" + (label.removeprefix("@") or names.get(group) or "user-group")
            case ["date", seconds, *rest]:
                return _date(seconds, rest[0] if rest else "", zone) or label
            case [broadcast]:
                return f"@{broadcast}"
        return label
    # Slack itself links a typed address or domain, and makes what was typed the label.
    if not label or target in (label, *(scheme + label for scheme in ("mailto:", "tel:", "http://"))):
        return label or target
    return f"{label} ({target})"


def _date(seconds: str, template: str, zone: str) -> str:
    """Fill in a date tag's template in the reader's time zone. Empty if the timestamp is invalid."""
    try:
        moment = datetime.fromtimestamp(float(seconds), ZoneInfo(zone) if zone else UTC)
    except (ValueError, OverflowError, OSError, KeyError):
        return ""
    return re.sub(r"\{(\w+)\}", lambda token: _DATE_TOKENS.get(token[1], _DAY).format(moment), template or "{ago}")
