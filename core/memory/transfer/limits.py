"""The size limits of one import, which docs/limits.md also states."""

from core.domain.errors import InputError

MEGABYTE = 2**20
MAX_FILE_BYTES = 200 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
# Discord accepts no larger upload from a bot, and a file from the chat is parsed while replies are being served.
MAX_CHAT_BYTES = 10 * MEGABYTE
MAX_CHAT_UNPACKED_BYTES = 50 * MEGABYTE
MAX_ZIP_MEMBERS = 50_000
# An import is one transaction. These two limits keep it well below the time that a reply waits for the journal.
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
            f"The file is larger than {MAX_FILE_BYTES // MEGABYTE} MB. "
            "Import it in parts; from a ChatGPT zip, take conversations.json alone."
        )


def check_count(count: int, unit: str = "messages") -> None:
    _check_limit(MAX_ENTRIES, count, unit)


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
