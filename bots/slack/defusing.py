"""Making text harmless: Slack has no switch against pings, and most of its methods none against link previews."""

import re

from markdown_it import MarkdownIt

BREAK = "\u200b"
# Markdown can spell each of these signs as itself, after a backslash, or as an entity.
_AT = r"(?:\\?@|&commat;|&#0*64;|&#x0*40;)"
_OPEN = r"(?:\\?<|&lt;|&#0*60;|&#x0*3c;)"
_BANG = r"(?:\\?!|&excl;|&#0*33;|&#x0*21;)"
_SPECIAL = r"(?:channel|here|everyone|group|subteam)(?![a-z0-9])"
_TAG = re.compile(rf"<[@!]((?-i:[UW][A-Z0-9]+)|{_SPECIAL})(?:\^\w+)?(?:\|@?([^<>\n]{{1,80}}))?>", re.I)
_PING = re.compile(rf"{_OPEN}(?:{_AT}(?=\w)|{_BANG}(?={_SPECIAL}))|(?<![a-z0-9]){_AT}(?={_SPECIAL})", re.IGNORECASE)
_CODE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)|`[^`\n]+`"
_HANDLE = re.compile(rf"(?P<code>{_CODE})|(?<![\w/]){_AT}(?=\w)", re.MULTILINE | re.DOTALL)
_BANGS = r"(?<!!)!+(?=\[)"
_IMAGE = re.compile(rf"(?P<code>{_CODE})|{_BANGS}", re.MULTILINE | re.DOTALL)
_DOMAIN_DOT = r"\.(?=[^\W\d_]{2})"
_LIVE = re.compile(rf"{_DOMAIN_DOT}|&(?=#|\w\w)|@(?=\w)|<(?=[!@#\\])|:(?=[/\\])|\](?=[(:])")
_UNDECIDED = re.compile(r"(?<=[.&])\w\Z")

_COMMONMARK = MarkdownIt("commonmark", {"html": False}).enable("table")


def defuse(markdown: str) -> str:
    """Mentions become text, and images links. Code is changed only where it spells out a ping."""
    markdown = _TAG.sub(lambda tag: f"@{BREAK}{tag[2] or tag[1]}", markdown)
    markdown = _IMAGE.sub(lambda found: found["code"] or "", markdown)
    return silence(_HANDLE.sub(lambda found: found["code"] or found[0] + BREAK, markdown))


def make_sure(part: str) -> str:
    """A cut can bare a ping, and stray backticks can pass an image off as code."""
    if "![" in part and "<img " in _COMMONMARK.render(part):
        part = re.sub(_BANGS, "", part)
    return silence(part)


def silence(text: str) -> str:
    return _PING.sub(rf"\g<0>{BREAK}", text)


def escape(text: str) -> str:
    """For the `text` of a message."""
    return silence(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def inert(draft: str) -> str:
    """With no ping and no link, whatever follows it. That of a longer draft starts with that of a shorter."""
    return _LIVE.sub(rf"\g<0>{BREAK}", _UNDECIDED.sub("", draft)).strip()


def has_links(markdown: str) -> bool:
    """Whether Slack might find something to fetch."""
    runs = [run for block in _COMMONMARK.parse(markdown) for run in block.children or []]
    prose = "".join(run.content for run in runs if run.type == "text")
    linked = any(run.type in ("link_open", "image") for run in runs)
    return linked or "://" in markdown + prose or re.search(_DOMAIN_DOT, prose) is not None
