"""Decode the text files that people's editors and shells write."""

import codecs
import json

_WITH_BYTE_ORDER_MARK = ("utf-8-sig", "utf-16", "utf-32")


def decode_text(data: bytes, encoding: str | None = None) -> str:
    """Decode `data`, and drop its byte order mark.

    A byte order mark decides the encoding. Without one, `encoding` does, and without that the text is UTF-8, or
    UTF-16 or UTF-32 if its first bytes show it. A legacy encoding is never guessed.
    Raises UnicodeDecodeError for bytes that do not fit, and LookupError if `encoding` names no text encoding.
    """
    try:
        return data.decode(choose_encoding(data, encoding))
    except UnicodeDecodeError:
        raise
    except ValueError as error:  # A name with a zero byte, or a codec that is not for files, such as "undefined".
        raise LookupError(f"unknown encoding: {encoding!r}") from error


def choose_encoding(first_bytes: bytes, requested: str | None) -> str:
    """Return the encoding that `decode_text` uses for a file that starts with these bytes."""
    detected = json.detect_encoding(first_bytes)
    return detected if not requested or detected in _WITH_BYTE_ORDER_MARK else requested


def normalize_lines(text: str) -> str:
    """Return a file's text with Unix line ends, and without the marks that tools put at a file's start and end."""
    # Concatenated files have a byte order mark where each began. DOS tools end a file with Ctrl-Z.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").lstrip("\ufeff").rstrip("\x1a")


def stream_decoder(first_bytes: bytes) -> codecs.IncrementalDecoder:
    """Return a decoder that reads a stream as `decode_text` reads a file, given the stream's first four bytes or more.

    The decoder raises nothing, so that the text before a bad byte is still delivered. Bad UTF-8 becomes lone
    surrogates, and bad UTF-16 or UTF-32 becomes U+FFFD.
    """
    encoding = json.detect_encoding(first_bytes)
    return codecs.getincrementaldecoder(encoding)("surrogateescape" if encoding.startswith("utf-8") else "replace")
