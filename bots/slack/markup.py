"""Slack's markup in both directions: convert incoming mrkdwn to plain text, and sanitize outgoing text.

Outgoing text has to be sanitized because Slack has no option to turn off pings, and most of its methods have none to
turn off link previews.
"""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from markdown_it import MarkdownIt

from core import Forwarded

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

ZERO_WIDTH_SPACE = "\u200b"
# Markdown can spell each of these characters as itself, after a backslash, or as an entity.
_AT = r"(?:\\?@|&commat;|&#0*64;|&#x0*40;)"
_OPEN = r"(?:\\?<|&lt;|&#0*60;|&#x0*3c;)"
_BANG = r"(?:\\?!|&excl;|&#0*33;|&#x0*21;)"
_SPECIAL = r"(?:channel|here|everyone|group|subteam)(?![a-z0-9])"
_MENTION_TAG = re.compile(rf"<[@!]((?-i:[UW][A-Z0-9]+)|{_SPECIAL})(?:\^\w+)?(?:\|@?([^<>\n]{{1,80}}))?>", re.I)
_PING = re.compile(rf"{_OPEN}(?:{_AT}(?=\w)|{_BANG}(?={_SPECIAL}))|(?<![a-z0-9]){_AT}(?={_SPECIAL})", re.IGNORECASE)
_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`"
_HANDLE = re.compile(rf"(?P<code>{_CODE})|(?<![\w/]){_AT}(?=\w)", re.MULTILINE | re.DOTALL)
_BANGS = r"(?<!!)!+(?=\[)"
_IMAGE = re.compile(rf"(?P<code>{_CODE})|{_BANGS}", re.MULTILINE | re.DOTALL)
_DOMAIN_DOT = r"\.(?=[^\W\d_]{2})"
_ACTIVE_SYNTAX = re.compile(rf"{_DOMAIN_DOT}|&(?=#|\w\w)|@(?=\w)|<(?=[!@#\\])|:(?=[/\\])|\](?=[(:])")
_AMBIGUOUS_END = re.compile(r"(?<=[.&])\w\Z")

_COMMONMARK = MarkdownIt("commonmark", {"html": False}).enable("table")


def escape(text: str) -> str:
    """Turn literal text into markup."""
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def mentioned(text: str) -> list[str]:
    """Return the ids of the members whom the text mentions, without duplicates."""
    return list(dict.fromkeys(_USER.findall(text)))


def channels(text: str) -> dict[str, str]:
    """Return the channels that the text links to, by id, each with its label or an empty string."""
    return _labels(_CHANNEL, text)


def groups(text: str) -> dict[str, str]:
    """Return the user groups that the text mentions, by id, each with its label or an empty string."""
    return _labels(_GROUP, text)


def opens_with_mention(text: str) -> bool:
    return _USER.match(text.lstrip()) is not None


def without_mention(text: str, user: str) -> str:
    """Remove mentions of one user, and the comma or colon after an opening one."""
    mention = rf"<@{re.escape(user)}(?:\|[^<>]*)?>"
    text = re.sub(rf"^{mention}\s*[,:](?!\S)", "", text.lstrip())
    return re.sub(rf"{mention}[ \xa0]?", "", text).strip()


def to_plain_text(text: str, names: Mapping[str, str], zone: str = "") -> str:
    """Replace tags with names, dates and addresses. `names` has members, channels and user groups by id."""
    text = _TAG.sub(lambda tag: _tag_text(tag[1], tag[2] or "", names, zone), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").replace(ZERO_WIDTH_SPACE, "")


def to_plain_forward(forward: Forwarded, names: Mapping[str, str], zone: str = "") -> Forwarded:
    author = to_plain_text(forward.author, names, zone).removeprefix("@")
    return Forwarded(author, to_plain_text(forward.text, names, zone), forward.link)


def _labels(pattern: re.Pattern[str], text: str) -> dict[str, str]:
    labels: dict[str, str] = {}
    for key, label in pattern.findall(text):
        labels[key] = labels.get(key) or label
    return labels


def _tag_text(target: str, label: str, names: Mapping[str, str], zone: str) -> str:
    prefix, name = target[:1], target[1:]
    if prefix in ("@", "#"):
        return prefix + (names.get(name) or label or name)
    if prefix == "!":
        match name.split("^"):
            case ["subteam", group]:
                return "@" + (label.removeprefix("@") or names.get(group) or "user-group")
            case ["date", seconds, *rest]:
                return _date(seconds, rest[0] if rest else "", zone) or label
            case [broadcast]:
                return f"@{broadcast}"
        return label
    # Slack turns a typed address or domain into a link whose label is the typed text.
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


def sanitize_markdown(markdown: str) -> str:
    """Turn mentions into text, and images into links. Code is changed only where it spells out a ping."""
    markdown = _MENTION_TAG.sub(lambda tag: f"@{ZERO_WIDTH_SPACE}{tag[2] or tag[1]}", markdown)
    markdown = _IMAGE.sub(lambda match: match["code"] or "", markdown)
    return disable_pings(_HANDLE.sub(lambda match: match["code"] or match[0] + ZERO_WIDTH_SPACE, markdown))


def sanitize_part(part: str) -> str:
    """Sanitize one part of a split answer again. A split can expose a ping, and stray backticks can hide an image."""
    if "![" in part and "<img " in _COMMONMARK.render(part):
        part = re.sub(_BANGS, "", part)
    return disable_pings(part)


def disable_pings(text: str) -> str:
    """Put a zero-width space into everything that Slack would treat as a ping."""
    return _PING.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", text)


def sanitize_text(text: str) -> str:
    """Make literal text safe for the `text` field of a message."""
    return escape(disable_pings(text))


def sanitize_draft(draft: str) -> str:
    """Make an unfinished answer free of pings and links, whatever text follows it.

    The result for a longer draft always starts with the result for a shorter one, so it can be appended to a stream.
    """
    return _ACTIVE_SYNTAX.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", _AMBIGUOUS_END.sub("", draft)).strip()


def has_links(markdown: str) -> bool:
    """Whether Slack might find something in this Markdown to fetch for a link preview."""
    runs = [run for block in _COMMONMARK.parse(markdown) for run in block.children or []]
    prose = "".join(run.content for run in runs if run.type == "text")
    linked = any(run.type in ("link_open", "image") for run in runs)
    return linked or "://" in markdown + prose or re.search(_DOMAIN_DOT, prose) is not None
