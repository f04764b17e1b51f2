"""Notice a chat in a format that has no reader, so that it is refused and not stored without speakers and dates."""

import re
from collections import Counter
from collections.abc import Sequence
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
_NO_GEMINI_CHATS = (
    "Google Takeout's product Gemini holds no chats. Export My Activity instead: "
    "include only Gemini Apps in it, and choose JSON under Multiple formats."
)
_CLAUDE_MANIFEST = (
    "The file only lists the parts of a Claude export. Download conversations-000.zip from the export_url that it "
    "gives, and import that."
)

_SPEAKER_KEYS = ("role", "sender", "sendername", "senderid", "speaker", "author", "authorname", "from", "user")
_OTHER_SPEAKER_KEYS = ("username", "creator", "displayname", "who", "nick", "isuser", "fromme", "isfromme")
_TEXT_KEYS = ("text", "content", "contents", "message", "body", "parts", "value", "msg", "mes", "utterance")
_OTHER_TEXT_KEYS = ("say", "chatmessage")
_MAX_DEPTH = 6
_SAMPLE_SIZE = 40
_MAX_PREAMBLE_CHARS = 500

_HTML_EXPORT_NAME = re.compile(r"(?:my ?activity|messages\d*|message_\d+)\.html", re.IGNORECASE)
_HTML_EXPORT = re.compile(
    r'class="(?:chatlog|outer-cell|page_body chat_page)|\.chatlog__|\.mdl-|var jsonData|uiBoxWhite'
)
_HTML_MESSAGE = re.compile(r"""<div class=["']?(?:message|msg)["' >]""")

_DISCORD_TEXT_EXPORT = re.compile(r"={20,}\nGuild: .*\nChannel: ")

_OTHER_EXPORT = re.compile(
    r"window\.YTD\.direct_messages|<smses |\A--- Log opened |\AWEBVTT[^<]*<v |^Type: (?:incoming|outgoing)\nSent: "
    r"|\A\[LINE\] ?\S|\A.*\n(?:저장한 날짜|Date Saved) : "
    # A diary may begin with a day too, but has no name that comes back after each time.
    r"|\A\d{4}\.\d\d\.\d\d (?:\w+day|\w요일|\w曜日|星期\w)\n(?s:.*)^\d\d:\d\d (\S+) (?s:.*)^\d\d:\d\d \1 ",
    re.MULTILINE,
)
"""How the files of X, SMS Backup & Restore, irssi, Teams' meetings, sigtop, LINE and KakaoTalk begin."""
_CHAT_ZIP_NAME = re.compile(r"(?:conversations|whatsapp chat).*\.zip", re.IGNORECASE)

_CLOCK = (
    r"(?:(?:[上下]午|午[前後]|오[전후]) ?)?\d\d?(?::| h )\d\d(?::\d\d)?(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
    r"(?:\s?[AaPp]\.?[Mm]\.?)?"
)
_PLAIN_NAME = r"(?P<name>[^\W\d_][\w.'’#-]*(?: [\w.'’#-]+){0,3}?)"
_NAME_CHAR = r"[\w.'’#\u200d\u2600-\u27bf\ufe0f\U0001f1e6-\U0001faff-]"
_NAME = (
    rf"(?P<name>[@+%~]?[^\W\d_]{_NAME_CHAR}*(?: {_NAME_CHAR}+){{0,3}}?|(?<=^\[)[^\W\d][^]:\n]{{0,40}}(?=\])"
    r"|(?<= <)[^\s<>/]+(?=>)|\+\d[\d -]{5,18}|@\w\S+?)"
)
"""Beside a time, a name may also have emoji, or be a phone number or an address. In brackets, it may have signs."""
_DATE = r"(?:\d[\d./, -]{4,14}|\w+ \d\d?, \d{4},? |(?:Today|Yesterday) at )"
_TIMED_LINES = (
    re.compile(rf"(?:[^:]{{0,30}}?[\s\[(T]|){_CLOCK}[\])]?[\s,|–—-]+(?:< ?|\[)?{_NAME}(?:[>\]] | ?: |\t)"),
    re.compile(rf"{_DATE}?{_CLOCK}\s+From\s+(?P<name>[^:]+?) ?:(?: |$)"),
    re.compile(rf"\[?{_NAME}\]?,?[\s—–-]+[\[(]?{_DATE}?(?:\w\w )?{_CLOCK}(?:[\])]|:\s|\s*$)"),
    re.compile(rf"\[{_DATE}{_CLOCK}\] {_NAME}\s*$"),
    re.compile(rf"\[?{_CLOCK},? {_DATE}[\]–-] {_NAME}: "),
)
"""A time and then a name, the same as Zoom writes it, a name and then a time, and two kinds of heading with a date."""
_UNTIMED_LINES = (
    re.compile(rf"\**{_PLAIN_NAME}\**:\**(?: \S+){{3}}"),
    re.compile(r"<(?!(?:p|li|d[dt]|t[dh]|h\d)>)(?P<name>[^\s<>/]+)> [^<]+$"),  # IRC, and not HTML.
)
_ROLE_HEADING = re.compile(
    r"^(?:#+ |\*\*)?(?P<name>User|You|Human|Assistant|ChatGPT|Claude|Gemini|Copilot)(?: said)?:?\**$", re.MULTILINE
)
_DATED_HEADING = re.compile(
    rf"^{_DATE} ?\d\d?:\d\d:\d\d(?: [AP]M)?(?: \(.*\))?[ \n](?P<name>[^\n:]{{1,30}})\n(?!{_DATE})\S", re.MULTILINE
)
"""A time and a name above each message, as tools for iMessage and WeChat write them."""
_NAMED_HEADING = re.compile(rf"^{_NAME}\n +{_CLOCK}\n", re.MULTILINE)
"""A name and then a time above each message, as they are copied from Slack."""
_NOT_SPEAKERS = re.compile(
    r"q\d*|a\d*|question|answer|frage|antwort|질문|답변|note|tip|example|step|todo|date|time|title|description"
    r"|debug|info|warn|warning|error|critical|fatal|trace|problem|solution|symptom|cause|fix|decision|action",
    re.IGNORECASE,
)


def refuse_unread_members(files: Sequence[Source]) -> None:
    """Refuse a zip or folder whose chats cannot be read, so that the settings beside them do not pass for documents."""
    for file in files:
        if _CHAT_ZIP_NAME.fullmatch(file.path.name):
            raise InputError(f"The chats are in another zip, {file.label}. Take that out, and import it by itself.")
        if file.path.suffix.lower() == ".html":
            refuse_html_export(file, file.head())
    if any(file.path.name == "gemini_gems_data.html" for file in files):
        raise InputError(_NO_GEMINI_CHATS)


def refuse_html_export(file: Source, head: str) -> None:
    if head.lstrip().startswith("<") and (_HTML_EXPORT_NAME.fullmatch(file.path.name) or _HTML_EXPORT.search(head)):
        raise InputError(_CHOOSE_JSON)


def refuse_json_chat(values: list[Any]) -> None:
    if any(part.has("exporturl") for value in values[:1] for part in Fields(value).children("datafiles")):
        raise InputError(_CLAUDE_MANIFEST)
    if _holds_messages(values, _MAX_DEPTH):
        raise InputError(_UNKNOWN.format("records"))


def refuse_text_chat(head: str) -> None:
    """A chat has speakers who come back. Lines that also have a time may be fewer, since messages can be long."""
    if _DISCORD_TEXT_EXPORT.match(head):
        raise InputError("The file is DiscordChatExporter's plain text. Export the channel again, and choose JSON.")
    if (
        _OTHER_EXPORT.search(head, 0, _MAX_PREAMBLE_CHARS)
        or (head.lstrip().startswith("<") and len(_HTML_MESSAGE.findall(head)) > 2)
        or any(_takes_turns(head, each) for each in (_ROLE_HEADING, _DATED_HEADING, _NAMED_HEADING))
    ):
        raise InputError(_UNKNOWN.format("text"))
    lines = [line.strip()[:200] for line in islice(filter(str.strip, head.splitlines()), _SAMPLE_SIZE)]
    if any(line.startswith(("```", "~~~")) for line in lines):
        return
    for pattern in (*_TIMED_LINES, *_UNTIMED_LINES):
        matches = [match for line in lines if (match := pattern.match(line))]
        speakers = Counter(match["name"] for match in matches if not _NOT_SPEAKERS.fullmatch(match["name"]))
        returning = [count for count in speakers.values() if count > 1]
        if pattern in _UNTIMED_LINES:
            is_chat = len(returning) > 1 and sum(returning) >= 0.7 * len(lines)
        else:
            all_dated = len(speakers) > 1 and all(re.search(_DATE + r"T?\d\d?:", match[0]) for match in matches)
            is_chat = bool(returning or all_dated) and speakers.total() >= 0.3 * len(lines)
        if is_chat:
            raise InputError(_UNKNOWN.format("text"))


def _takes_turns(head: str, heading: re.Pattern[str]) -> bool:
    """Whether the text starts with headings that name a few speakers, one of whom comes back."""
    matches = list(islice(heading.finditer(head), _SAMPLE_SIZE))
    speakers = {match["name"] for match in matches if not _NOT_SPEAKERS.fullmatch(match["name"])}
    return 1 < len(speakers) <= len(matches) * 2 / 3 and matches[0].start() < _MAX_PREAMBLE_CHARS


def _holds_messages(value: Any, depth: int) -> bool:
    if not depth or not isinstance(value, list | dict):
        return False
    if any(map(_is_message, Fields(value).items("messages")[:1])):  # Under this name, one is enough.
        return True
    children = list(islice(value.values() if isinstance(value, dict) else value, _SAMPLE_SIZE))
    if sum(map(_is_message, children)) >= max(2, len(children) / 2):
        return True
    if sum(map(_wraps_message, children)) >= max(2, len(children) / 4):  # An agent's log has many other events.
        return True
    return any(_holds_messages(child, depth - 1) for child in children)


def _is_message(value: Any) -> bool:
    """An article or a ticket has an author and a text too, but also a title."""
    fields = Fields(value)
    if fields.has("title") or fields.get("subject"):  # Teams gives each message an empty subject.
        return False
    has_text = any(map(fields.has, (*_TEXT_KEYS, *_OTHER_TEXT_KEYS)))
    return has_text and any(map(fields.has, (*_SPEAKER_KEYS, *_OTHER_SPEAKER_KEYS)))


def _wraps_message(value: Any) -> bool:
    """Grok, DeepSeek and coding agents put each message inside another object."""
    fields = Fields(value)
    inner = fields.child("response") or fields.child("message") or fields.child("payload")
    is_message = inner.has("sender", "message") or inner.has("fragments") or inner.has("role", "content")
    return is_message and not fields.get("title", "subject")
