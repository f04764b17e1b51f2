"""Read Gemini's chats in Google Takeout.

"My Activity" has one record for each prompt, with its answer in HTML. Gemini in Workspace has a file for each chat.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from core.domain.html_text import html_to_text
from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import ASSISTANT, USER, Fields, Reader, Turn, Turns, join_lines
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_PRODUCT = re.compile(r"gemini|\bbard\b", re.IGNORECASE)
_PROMPT_MARK = re.compile(
    r"\A(?:Prompted|Branched|Answered|Live Prompt|Eingegebener Prompt|送信したメッセージ)(?:[:：]\s*|\s+|$)"
    r"|항목을 검색함\Z"
)
_LABEL = re.compile(r"(?:[^\W\d]+\s?){1,4}+(?::\s|：)")
"""A prompt's mark follows the account's language, and in most languages it is a prefix that ends with a colon."""
_SAMPLE_PROMPTS = 200


def is_activity(row: Row) -> bool:
    """Whether the row is a record of any Google product."""
    return Fields(row.value).has("header", "title", "time")


def _matches(row: Row) -> bool:
    record = Fields(row.value)
    if record.has("conversationturns", "creationtime"):
        return True
    # The header of a visit to a web page is that page's site, so the products count first.
    products = " ".join(map(str, record.items("products"))) or record.text("header")
    return record.has("title", "time") and bool(_PRODUCT.search(products) if products else record.has("safehtmlitem"))


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    mark = _find_prompt_mark(files)
    for row in items_of(files):
        record = Fields(row.value)
        if record.has("conversationturns"):
            yield from _read_workspace_chat(row.place, record)
            continue
        title, time = record.text("title"), record.text("time")
        answer = join_lines(*(html_to_text(item.text("html")) for item in record.children("safehtmlitem")))
        # A record without the mark, such as a new canvas, is no prompt even if it has an answer.
        if not (_matches(row) and (mark.search(title) if mark else answer)):
            yield Skip.OTHER_ACTIVITY
            continue
        # Newer records link to their chat. The others are grouped by day.
        conversation = next((detail.text("url") for detail in record.children("details")), "") or time[:10]
        yield Turn(row.place, time, USER, mark.sub("", title, count=1).strip() if mark else title, conversation)
        if answer:
            yield Turn(row.place, time, ASSISTANT, answer, conversation)


def _find_prompt_mark(files: Sequence[Source]) -> re.Pattern[str] | None:
    """Return what marks a title as a prompt. In an unknown language, that is the label of most answered titles."""
    records = (Fields(row.value) for row in items_of(files) if _matches(row))
    titles = list(islice((record.text("title") for record in records if record.get("safehtmlitem")), _SAMPLE_PROMPTS))
    if not titles or any(map(_PROMPT_MARK.search, titles)):
        return _PROMPT_MARK
    [(label, _)] = Counter(match[0] if (match := _LABEL.match(title)) else "" for title in titles).most_common(1)
    return re.compile(rf"\A{re.escape(label)}") if label else None


def _read_workspace_chat(place: str, chat: Fields) -> Turns:
    started = chat.text("creationtime")
    for pair in chat.children("conversationturns"):
        turn = pair.child("userturn") or pair.child("systemturn")
        if not turn.get("turndeletedtime"):
            text = turn.text("prompt") or join_lines(*(part.text("data") for part in turn.children("text")))
            speaker = USER if pair.get("userturn") else ASSISTANT
            yield Turn(place, turn.text("turnlastmodified") or started, speaker, text, started)


READER = Reader(ImportFormat.GEMINI, _read, _matches)
