"""The size limits of one import, which docs/limits.md also states."""

from collections.abc import Iterable, Iterator

from core.domain.errors import InputError

MEGABYTE = 2**20
MAX_UNPACKED_BYTES = 4096 * MEGABYTE
MAX_FILE_BYTES = 200 * MEGABYTE
"""For whatever is held in memory whole: a document, a table, Whilom's own export, or one conversation."""
# Discord accepts no larger upload from a bot, and a file from the chat is parsed while replies are being served.
MAX_CHAT_BYTES = 10 * MEGABYTE
MAX_CHAT_UNPACKED_BYTES = 50 * MEGABYTE
MAX_ZIP_MEMBERS = 500_000
MAX_CHAT_ZIP_MEMBERS = 50_000
STREAMING_THRESHOLD_BYTES = 8 * MEGABYTE
# The command stores a longer chat history in several transactions of this size.
MAX_PART_ENTRIES = 50_000
MAX_PART_CHARS = 5_000_000
# Anything else is one transaction. These two limits keep it well below the time that a reply waits for the journal.
MAX_ENTRIES = 200_000
MAX_TEXT_BYTES = 50 * MEGABYTE
MAX_LINES = 2_000_000
MAX_ENTRY_CHARS = 1_000_000
# Once parsed, an empty list or cell takes twenty times as much memory as it does in the file.
MAX_VALUES = 3_000_000
MAX_CELLS = 10_000_000
MAX_DEPTH = 64
MAX_ID_CHARS = 200


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"The file is larger than {MAX_FILE_BYTES // MEGABYTE} MB. Import it in parts. "
            "Only a chat history that `whilom import` opens by its path can be larger."
        )


def check_count(count: int, unit: str) -> None:
    _check_limit(MAX_ENTRIES, count, unit)


def limit_count[T](items: Iterable[T], unit: str) -> Iterator[T]:
    for count, item in enumerate(items, 1):
        check_count(count, unit)
        yield item


def check_lines(text: str) -> None:
    _check_limit(MAX_LINES, text.count("\n"), "lines")


def check_cells(count: int) -> None:
    _check_limit(MAX_CELLS, count, "cells")


def check_text(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(f"The file holds more than {MAX_TEXT_BYTES // MEGABYTE} MB of text. Import it in parts.")


def check_length(subject: str, length: int) -> None:
    if length > MAX_ENTRY_CHARS:
        raise InputError(f"{subject} is longer than {MAX_ENTRY_CHARS:,} characters. Shorten it or take it out.")


def _check_limit(limit: int, count: int, unit: str) -> None:
    if count > limit:
        raise InputError(f"The file has more than {limit:,} {unit}. Import it in parts.")
