"""From bytes to text."""

import codecs
import re

from core.domain.errors import InputError

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_SAMPLE = 4096
_BINARY = re.compile("[\x00-\x08\x0e-\x19]")
_NOT_TEXT = (
    "The file is not text. Whilom imports transcripts (JSON Lines or CSV), ChatGPT exports, "
    "text, Markdown and JSON; save it as one of those."
)


def decode(data: bytes, encoding: str | None = None) -> str:
    """The text without a byte order mark, and with one kind of line end."""
    if data.startswith(b"%PDF-"):
        raise InputError(_NOT_TEXT)
    marked = next((name for mark, name in _MARKS if data.startswith(mark)), None)
    encoding = marked or encoding or _unmarked_utf16(data[:_SAMPLE]) or "utf-8"
    try:
        sample = data[:_SAMPLE].decode(encoding, "replace")
        if len(_BINARY.findall(sample)) > len(sample) / 100 + 1:
            raise InputError(_NOT_TEXT)
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(
            f"Line {line} is not {encoding.upper()} text. Save the file as UTF-8, or name its encoding, "
            "such as --encoding cp1252 (Western), cp949 (Korean) or cp932 (Japanese)."
        ) from None
    except (LookupError, ValueError):
        raise InputError("--encoding: give the name of a text encoding, such as cp1252 or cp949.") from None
    # Files that were joined have a mark where each began. Ctrl-Z is how DOS tools end a file.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")


def _unmarked_utf16(sample: bytes) -> str | None:
    """Spaces, digits and line ends have a zero byte in UTF-16, always on the same side."""
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(len(sample) / 20, 4 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None
