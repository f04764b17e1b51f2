"""How much one import may be. docs/import.md states the same numbers."""

from core.errors import InputError

MEGABYTE = 2**20
MAX_FILE_BYTES = 200 * MEGABYTE
MAX_UNPACKED_BYTES = 200 * MEGABYTE
# Discord takes no larger upload from a bot, and a file from the chat is read beside everybody's replies.
MAX_CHAT_BYTES = 10 * MEGABYTE
MAX_CHAT_UNPACKED_BYTES = 50 * MEGABYTE
MAX_ZIP_MEMBERS = 50_000
# An import is one transaction. These two keep it well within the time for which a reply waits for the journal.
MAX_ENTRIES = 200_000
MAX_TEXT_BYTES = 50 * MEGABYTE
MAX_LINES = 2_000_000
MAX_LINE_CHARS = 1_000_000
MAX_DEPTH = 64
MAX_ID_CHARS = 200


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"The file is larger than {MAX_FILE_BYTES // MEGABYTE} MB. "
            "Import it in parts; from a ChatGPT zip, take conversations.json alone."
        )


def check_count(count: int, things: str = "messages") -> None:
    if count > MAX_ENTRIES:
        raise InputError(f"The file has more than {MAX_ENTRIES:,} {things}. Import it in parts.")


def check_text(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(f"The file holds more than {MAX_TEXT_BYTES // MEGABYTE} MB of text. Import it in parts.")


def check_lines(text: str) -> None:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"The file has more than {MAX_LINES:,} lines. Import it in parts.")


def check_line(number: int, length: int) -> None:
    if length > MAX_LINE_CHARS:
        raise InputError(f"Line {number} is longer than {MAX_LINE_CHARS:,} characters. Shorten it or take it out.")
