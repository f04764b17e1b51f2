"""Read Gemini's part of Google Takeout's "My Activity": one record for each prompt, with its answer in HTML."""

import re
from collections.abc import Sequence

from core.domain.html_text import html_to_text
from core.memory.transfer.contents import ImportFormat, ParseOptions, Row, Skip
from core.memory.transfer.formats.base import ASSISTANT, USER, Fields, Reader, Turn, Turns, join_lines
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_PRODUCT = re.compile(r"gemini|\bbard\b", re.IGNORECASE)
_PROMPT_PREFIX = re.compile(r"(?:Prompted|Branched|Eingegebener Prompt|送信したメッセージ)(?:[:：]\s*|\s+|$)")
_OTHER_ACTIVITY = re.compile(r"(?:Created|Used|Gave|Added|Selected|Cleared|Deleted|Shared)\s")
_LABEL = re.compile(r"(?:[^\W\d]+\s?){1,4}+[:：]\s")
"""The prefix follows the account's language, and in most languages it ends with a colon."""


def is_activity(row: Row) -> bool:
    """Whether the row is a record of any Google product."""
    return Fields(row.value).has("header", "title", "time")


def _matches(row: Row) -> bool:
    record = Fields(row.value)
    # The header of a visit to a web page is that page's site, so the products count first.
    products = " ".join(map(str, record.items("products"))) or record.text("header")
    return record.has("title", "time") and bool(_PRODUCT.search(products) or record.has("safehtmlitem"))


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for row in items_of(files):
        record = Fields(row.value)
        title, time = record.text("title"), record.text("time")
        answer = join_lines(*(html_to_text(item.text("html")) for item in record.children("safehtmlitem")))
        prefix = _PROMPT_PREFIX.match(title)
        if not _matches(row) or not (prefix or answer) or _OTHER_ACTIVITY.match(title):
            yield Skip.OTHER_ACTIVITY
            continue
        prefix = prefix or _LABEL.match(title)
        # Newer records link to their chat. The others are grouped by day.
        conversation = next((detail.text("url") for detail in record.children("details")), "") or time[:10]
        yield Turn(row.place, time, USER, title[prefix.end() if prefix else 0 :].strip(), conversation)
        if answer:
            yield Turn(row.place, time, ASSISTANT, answer, conversation)


READER = Reader(ImportFormat.GEMINI, _matches, _read)
