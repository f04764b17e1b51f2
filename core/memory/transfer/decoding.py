"""Decode an imported file."""

import re

from core.domain.encoding import decode_text
from core.domain.errors import InputError

_BINARY_SAMPLE_SIZE = 4096
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x19]")
_NOT_TEXT = (
    "The file is not text. Whilom imports transcripts (JSON Lines or CSV), ChatGPT exports, "
    "text, Markdown and JSON; save it as one of those."
)
_UTF16_HINT = " If it is UTF-16 text without a byte order mark, add --encoding utf-16-le or utf-16-be."


def decode(data: bytes, encoding: str | None = None) -> str:
    """Return a file's text with Unix line ends and no byte order mark, or raise an `InputError` that names the fix."""
    if data.startswith(b"%PDF-"):
        raise InputError(_NOT_TEXT)
    try:
        try:
            text = decode_text(data, encoding)
        except UnicodeDecodeError as error:
            raise _explain_decode_error(error, encoding) from None
    except (LookupError, UnicodeError):  # UnicodeError: a codec that is not meant for files, such as idna.
        raise InputError("--encoding: give the name of a text encoding, such as cp1252 or cp949.") from None
    if _looks_binary(text):
        raise InputError(_NOT_TEXT + _UTF16_HINT)
    # Concatenated files have a byte order mark where each began. DOS tools end a file with Ctrl-Z.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")


def _explain_decode_error(error: UnicodeDecodeError, requested: str | None) -> InputError:
    # Python calls every single-byte codec "charmap".
    encoding = requested if requested and error.encoding == "charmap" else error.encoding
    sample = error.object[:_BINARY_SAMPLE_SIZE].decode(encoding, "replace")
    # Many binary formats begin with zero bytes, which look like UTF-32.
    if _looks_binary(sample) or (encoding.startswith("utf-32") and not requested):
        return InputError(_NOT_TEXT + _UTF16_HINT)
    line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
    return InputError(
        f"Line {line} is not {encoding.upper()} text. Save the file as UTF-8, or name its encoding, "
        "such as --encoding cp1252 (Western), cp949 (Korean) or cp932 (Japanese)."
    )


def _looks_binary(text: str) -> bool:
    sample = text[:_BINARY_SAMPLE_SIZE]
    return len(_CONTROL_CHARACTER.findall(sample)) > len(sample) / 100 + 1
