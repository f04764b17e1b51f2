"""Notice a chat in a format that has no reader, so that it is refused and not stored without speakers and dates."""

import re
from collections import Counter
from itertools import islice
from typing import Any

from core.domain.errors import InputError
from core.memory.transfer.formats.base import Fields
from core.memory.transfer.sources import Source

_UNKNOWN = (
    "The file looks like a chat, but not in a format that Whilom knows. Convert it to a transcript, with a time, "
    "a speaker and a text for each message. To store it as it is, without speakers and dates, add --format {}."
)
_CHOOSE_JSON = (
    "The file is a chat exported as HTML, which Whilom does not read. Export it again, and choose JSON as the format. "
    "In Google Takeout, that choice is under My Activity, Multiple formats."
)

_SPEAKER_KEYS = ("role", "sender", "sendername", "senderid", "speaker", "author", "authorname", "from", "user")
_OTHER_SPEAKER_KEYS = ("username", "creator", "displayname", "who", "nick", "isuser", "fromme", "isfromme")
_TEXT_KEYS = ("text", "content", "contents", "message", "body", "parts", "value", "msg", "mes", "utterance")
_MAX_DEPTH = 6
_SAMPLE_SIZE = 40

_HTML_EXPORT_NAME = re.compile(r"(?:my ?activity|messages\d*|message_\d+)\.html", re.IGNORECASE)
_HTML_EXPORT = re.compile(r'class="(?:chatlog|outer-cell|page_body chat_page)|\.chatlog__|\.mdl-|var jsonData')

_DISCORD_TEXT_EXPORT = re.compile(r"={20,}\nGuild: .*\nChannel: ")

_CLOCK = r"\d\d?(?::| h )\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?(?:\s?[AaPp]\.?[Mm]\.?)?"
_NAME = r"(?P<name>[^\W\d_][\w.'’#-]*(?: [\w.'’#-]+){0,3}?)"
_DATE = r"(?:\d[\d./, -]{4,14}|\w+ \d\d?, \d{4},? |(?:Today|Yesterday) at )"
_TIMED_LINES = (
    re.compile(rf"(?:[^:]{{0,30}}?[\s\[(T]|){_CLOCK}[\])]?[\s,|–—-]+(?:From )?[<\[]?{_NAME}(?:[>\]] | ?: |\t)"),
    re.compile(rf"\[?{_NAME}\]?,?[\s—–-]+[\[(]?{_DATE}?(?:\w\w )?{_CLOCK}(?:[\])]|:\s|\s*$)"),
    re.compile(rf"\[{_DATE}{_CLOCK}\] {_NAME}\s*$"),
    re.compile(rf"\[?{_CLOCK},? {_DATE}[\]–-] {_NAME}: "),
)
"""A time and then a name, a name and then a time, and two kinds of heading with a date."""
_UNTIMED_LINE = re.compile(rf"\**{_NAME}\**:\**(?: \S+){{3}}")
_NOT_SPEAKERS = re.compile(
    r"q\d*|a\d*|question|answer|frage|antwort|질문|답변|note|tip|example|step|todo|date|time|title|description"
    r"|debug|info|warn|warning|error|critical|fatal|trace|problem|solution|symptom|cause|fix|decision|action",
    re.IGNORECASE,
)


def refuse_html_export(file: Source, head: str) -> None:
    if head.lstrip().startswith("<") and (_HTML_EXPORT_NAME.fullmatch(file.path.name) or _HTML_EXPORT.search(head)):
        raise InputError(_CHOOSE_JSON)


def refuse_json_chat(values: list[Any]) -> None:
    if _holds_messages(values, _MAX_DEPTH):
        raise InputError(_UNKNOWN.format("records"))


def refuse_text_chat(head: str) -> None:
    """A chat has speakers who come back. Lines that also have a time may be fewer, since messages can be long."""
    if _DISCORD_TEXT_EXPORT.match(head):
        raise InputError("The file is DiscordChatExporter's plain text. Export the channel again, and choose JSON.")
    lines = [line.strip()[:200] for line in islice(filter(str.strip, head.splitlines()), _SAMPLE_SIZE)]
    if any(line.startswith(("```", "~~~")) for line in lines):
        return
    for pattern in (*_TIMED_LINES, _UNTIMED_LINE):
        matches = [match for line in lines if (match := pattern.match(line))]
        speakers = Counter(match["name"] for match in matches if not _NOT_SPEAKERS.fullmatch(match["name"]))
        returning = [count for count in speakers.values() if count > 1]
        if pattern is _UNTIMED_LINE:
            is_chat = len(returning) > 1 and sum(returning) >= 0.7 * len(lines)
        else:
            all_dated = len(speakers) > 1 and all(re.search(_DATE + r"T?\d\d?:", match[0]) for match in matches)
            is_chat = bool(returning or all_dated) and speakers.total() >= 0.3 * len(lines)
        if is_chat:
            raise InputError(_UNKNOWN.format("text"))


def _holds_messages(value: Any, depth: int) -> bool:
    if not depth or not isinstance(value, list | dict):
        return False
    children = list(islice(value.values() if isinstance(value, dict) else value, _SAMPLE_SIZE))
    if sum(map(_is_message, children)) >= max(2, len(children) / 2):
        return True
    return any(_holds_messages(child, depth - 1) for child in children)


def _is_message(value: Any) -> bool:
    """An article or a ticket has an author and a text too, but also a title."""
    fields = Fields(value)
    if fields.has("title") or fields.has("subject"):
        return False
    has_text = any(map(fields.has, _TEXT_KEYS))
    if has_text and any(map(fields.has, (*_SPEAKER_KEYS, *_OTHER_SPEAKER_KEYS))):
        return True
    return any(fields.child(wrapper).has("sender", "message") for wrapper in ("response", "message"))
