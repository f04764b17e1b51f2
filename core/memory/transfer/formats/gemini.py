"""Read Gemini's chats in Google Takeout.

"My Activity" has one record for each prompt, with its answer in HTML. Gemini in Workspace has a file for each chat.
"""

import re
from collections.abc import Sequence

from core.domain.html_text import html_to_text
from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import ASSISTANT, USER, Fields, Reader, Turn, Turns, join_lines
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_PRODUCT = re.compile(r"gemini|\bbard\b", re.IGNORECASE)
_PROMPT_MARK = re.compile(
    r"\A(?:Prompted|Branched|Eingegebener Prompt|送信したメッセージ)(?:[:：]\s*|\s+|$)|항목을 검색함\Z"
)
_OTHER_ACTIVITY = re.compile(r"(?:Created|Used|Gave|Added|Selected|Cleared|Deleted|Shared)\s")
_LABEL = re.compile(r"\A(?:[^\W\d]+\s?){1,4}+(?::\s|：)")
"""A prompt's mark follows the account's language, and in most languages it is a prefix that ends with a colon."""


def is_activity(row: Row) -> bool:
    """Whether the row is a record of any Google product."""
    return Fields(row.value).has("header", "title", "time")


def _matches(row: Row) -> bool:
    record = Fields(row.value)
    if record.has("conversationturns", "creationtime"):
        return True
    # The header of a visit to a web page is that page's site, so the products count first.
    products = " ".join(map(str, record.items("products"))) or record.text("header")
    return record.has("title", "time") and bool(_PRODUCT.search(products) or record.has("safehtmlitem"))


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    # If the account's language is a known one, a record without the mark is no prompt, even if it has an answer.
    is_marked = any(_matches(row) and _PROMPT_MARK.search(Fields(row.value).text("title")) for row in items_of(files))
    for row in items_of(files):
        record = Fields(row.value)
        if record.has("conversationturns"):
            yield from _read_workspace_chat(row.place, record)
            continue
        title, time = record.text("title"), record.text("time")
        answer = join_lines(*(html_to_text(item.text("html")) for item in record.children("safehtmlitem")))
        is_prompt = _PROMPT_MARK.search(title) if is_marked else answer and not _OTHER_ACTIVITY.match(title)
        if not (_matches(row) and is_prompt):
            yield Skip.OTHER_ACTIVITY
            continue
        # Newer records link to their chat. The others are grouped by day.
        conversation = next((detail.text("url") for detail in record.children("details")), "") or time[:10]
        prompt = (_PROMPT_MARK if is_marked else _LABEL).sub("", title, count=1).strip()
        yield Turn(row.place, time, USER, prompt, conversation)
        if answer:
            yield Turn(row.place, time, ASSISTANT, answer, conversation)


def _read_workspace_chat(place: str, chat: Fields) -> Turns:
    started = chat.text("creationtime")
    for pair in chat.children("conversationturns"):
        turn = pair.child("userturn") or pair.child("systemturn")
        if not turn.get("turndeletedtime"):
            text = turn.text("prompt") or join_lines(*(part.text("data") for part in turn.children("text")))
            speaker = USER if pair.get("userturn") else ASSISTANT
            yield Turn(place, turn.text("turnlastmodified") or started, speaker, text, started)


READER = Reader(ImportFormat.GEMINI, _matches, _read)
