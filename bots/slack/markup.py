"""From the markup in which Slack delivers a message to the words that the person typed."""

import re
from collections.abc import Mapping

_TAG = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_MENTION = re.compile(r"<@(\w+)(?:\|[^<>]*)?>")


def mentioned(text: str) -> list[str]:
    """The ids of the members whom the text mentions, each once."""
    return list(dict.fromkeys(_MENTION.findall(text)))


def opens_with_mention(text: str) -> bool:
    return _MENTION.match(text.lstrip()) is not None


def without_mention(text: str, user: str) -> str:
    mention = rf"<@{re.escape(user)}(?:\|[^<>]*)?>"
    text = re.sub(rf"^{mention}\s*[,:](?!\S)", "", text.lstrip())
    return re.sub(rf"{mention}[ \xa0]?", "", text).strip()


def as_typed(text: str, names: Mapping[str, str]) -> str:
    """`names` has the display names of mentioned members, by id."""
    text = _TAG.sub(lambda tag: _tag_as_typed(tag[1], tag[2] or "", names), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _tag_as_typed(target: str, label: str, names: Mapping[str, str]) -> str:
    sign, name = target[:1], target[1:]
    if sign == "@":
        return "@" + (names.get(name) or label or name)
    if sign == "#":
        return "#" + (label or name)
    if sign == "!":
        return label if label and "^" in name else f"@{name}"
    # Slack itself links a typed address or domain, and makes what was typed the label.
    if not label or target in (label, *(scheme + label for scheme in ("mailto:", "tel:", "http://"))):
        return label or target
    return f"{label} ({target})"
