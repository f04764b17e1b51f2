"""Read the `.env` file, and change settings in it without touching its other bytes.

python-dotenv parses the lines. Its reader and writer, which pydantic-settings also uses, are left out because of what
they did when tried: they failed on UTF-16 and on a Windows-1252 comment, skipped a malformed line, and removed `${x}`
from a password in single quotes.
"""

import io
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Self

from dotenv.parser import Binding, parse_stream

from core.domain.encoding import decode_text
from core.domain.errors import SetupError

PATH = Path(".env")
MAX_BYTES = 1_000_000

_VALUE_ERRORS = {
    "[\udc80-\udcff]": "the value is not UTF-8 text. Save the file again as UTF-8",
    r"\A[“”„‘’«]": "the value is in curly quotes. Use straight ones, or none",
    r"[\x00-\x09\x0b-\x1f]|\A[A-Za-z]:.*\n": "in double quotes, a backslash starts an escape. Use single quotes",
    r"\n\w+=[^=\n]": "the value runs on into the next setting. Close its quotes",
}
_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DISABLED_PREFIX = "# Before whilom init: "
_DOS_END_OF_FILE = "\x1a"

type Changes = Mapping[str, str | None]
"""New values by lower-case name. None unsets a setting."""


@dataclass(frozen=True)
class Entry:
    """One `NAME=value` of the file, or a line that was meant as one."""

    name: str
    """The name in lower case."""
    value: str
    lines: range
    """The numbers of the entry's lines, counted from 0. A quoted value can span several lines."""
    fault: str
    """Why the entry cannot be used, with its line number. Empty for a valid entry."""
    value_with_comment: str
    """An unquoted value together with the `#` comment that follows it, or empty if none does."""


class EnvFile:
    """The bytes of a `.env` file, and the entries in them."""

    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        self._text = _decode(raw)
        self.entries = list(_parse(self._text))

    @classmethod
    def read(cls) -> Self:
        """Read `.env` in the working folder. A missing file counts as an empty one."""
        if not PATH.is_file():
            if PATH.with_name(".env.txt").is_file():
                raise SetupError("There is a .env.txt here, but no .env. Rename it: its editor added the extension.")
            return cls(b"")
        try:
            if PATH.stat().st_size > MAX_BYTES:
                raise SetupError(".env is larger than 1 MB. Keep only NAME=value lines in it.")
            return cls(PATH.read_bytes())
        except OSError as error:
            raise SetupError(f".env cannot be read ({error.strerror}). Correct its permissions.") from None

    @property
    def values(self) -> dict[str, str]:
        """The usable settings by lower-case name. A name's last value counts, and empty values are ignored."""
        return {entry.name: entry.value for entry in self.entries if entry.value and not entry.fault}

    @property
    def faults(self) -> list[str]:
        return [entry.fault for entry in self.entries if entry.fault]

    def with_changes(self, changes: Changes) -> "EnvFile":
        """Return the changed file. An old value stays as a comment, because a provider shows a key only once."""
        changed = self
        for name, value in changes.items():
            changed = changed._with_setting(name, value)
        if changed.values != {name: value for name, value in (self.values | dict(changes)).items() if value}:
            cause = self.faults[0] if self.faults else "A new value cannot be written as NAME=value."
            raise SetupError(f"Nothing was saved, because the result would be misread. {cause}")
        return changed

    def write(self) -> None:
        """Replace `.env`, or the file that it links to, in one step. Only its owner can read the result."""
        target = PATH.resolve()
        try:
            with tempfile.NamedTemporaryFile(dir=target.parent, prefix=".env.", delete_on_close=False) as new:
                new.write(self.raw)
                new.flush()
                os.fsync(new.fileno())
                new.close()
                # Under sudo the file would otherwise become root's, and unreadable for the bot.
                with suppress(OSError, AttributeError):
                    os.chown(new.name, target.stat().st_uid, target.stat().st_gid)
                Path(new.name).replace(target)
        except OSError as error:
            raise SetupError(
                f"{target} cannot be written ({error.strerror}), and is unchanged. "
                "Check the folder's permissions and free space."
            ) from None

    def _with_setting(self, name: str, value: str | None) -> "EnvFile":
        entries = [entry for entry in self.entries if entry.name == name]
        if self.values.get(name) == value and not any(entry.fault for entry in entries):
            return self
        body = self._text.removesuffix(_DOS_END_OF_FILE)
        lines = _LINE.findall(body)
        position = entries[-1].lines.stop if entries else _insertion_point(name, lines)
        is_exported = any(re.match(r"\s*export\s", lines[entry.lines.start]) for entry in entries)
        for entry in entries:
            for number in entry.lines:
                if entry.value or entry.fault or entry.value_with_comment:
                    lines[number] = _DISABLED_PREFIX + lines[number]
                elif value and entry is entries[-1]:
                    lines[number] = ""
        if value:
            newline = _usual_line_end(body)
            if position and lines[position - 1] and not _LINE_END.search(lines[position - 1]):
                lines[position - 1] += newline
            keyword = "export " if is_exported else ""
            lines.insert(position, f"{keyword}{name.upper()}={_quote(value)}{newline}")
        return EnvFile(self._encode("".join(lines) + self._text.removeprefix(body)))

    def _encode(self, text: str) -> bytes:
        """Encode new text with the encoding and byte order mark that reproduce this file's bytes."""
        for encoding, mark in product(("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"), ("", "\ufeff")):
            errors = "surrogateescape" if encoding == "utf-8" else "surrogatepass"
            if (mark + self._text).encode(encoding, errors) == self.raw:
                return (mark + text).encode(encoding, errors)
        raise SetupError("Nothing was saved, because .env is in an unknown encoding. Save it again as UTF-8.")


def require_writable() -> None:
    """Fail before the operator has typed anything, if `.env` could not be saved."""
    target = PATH.resolve()
    if target.exists() and not target.is_file():
        raise SetupError(f"{target} is not a file. Move it away, or run this in another folder.")
    if not os.access(target.parent, os.W_OK):
        raise SetupError(f"{target.parent} cannot be written to. Run this in a folder of your own.")


def _decode(raw: bytes) -> str:
    try:
        text = decode_text(raw)
    except UnicodeDecodeError as error:
        if error.encoding != "utf-8":
            raise SetupError(f".env is damaged {error.encoding[:6].upper()} text. Save it again as UTF-8.") from None
        # A comment in a legacy encoding does no harm, so its bytes are kept. Such a value is refused by its line.
        text = raw.decode("utf-8-sig", "surrogateescape")
    if "\0" in text:
        raise SetupError(".env is not UTF-8 text. Save it again as UTF-8.")
    return text


def _parse(text: str) -> Iterator[Entry]:
    # Joining files leaves their byte order marks inside, and copying from a web page brings zero-width spaces.
    text = re.sub("[\ufeff\u200b]", "", text).removesuffix(_DOS_END_OF_FILE)
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.key or binding.error:
            yield _to_entry(binding)


def _to_entry(binding: Binding) -> Entry:
    original, value = binding.original.string, (binding.value or "").strip()
    statement = original.strip()
    first_line = binding.original.line - 1 + original[: original.index(statement)].count("\n")
    name = binding.key or ""
    errors = [error for pattern, error in _VALUE_ERRORS.items() if re.search(pattern, value)]
    if binding.value is None or not re.fullmatch(r"[\w.-]+", name):
        errors = ["write each setting as NAME=value, and close its quotes"]
        intended_name = re.match(r"(?:export\s+|set\s+|\$env:)?(\w+)", statement)
        name = intended_name[1] if intended_name else ""
    after_equals = statement.partition("=")[2].strip()
    has_comment = after_equals != value and not after_equals.startswith(("'", '"'))
    return Entry(
        name=name.lower(),
        value=value,
        lines=range(first_line, first_line + statement.count("\n") + 1),
        fault=f".env, line {first_line + 1}: {errors[0]}." if errors else "",
        value_with_comment=after_equals if has_comment else "",
    )


def _insertion_point(name: str, lines: list[str]) -> int:
    """Return where a new setting goes: after its commented-out example, as in `.env.example`, or else at the end."""
    example = re.compile(rf"(?:{_DISABLED_PREFIX}|#\s*)(?:export\s+)?{re.escape(name)}\s*=", re.IGNORECASE)
    return max((number + 1 for number, line in enumerate(lines) if example.match(line)), default=len(lines))


def _usual_line_end(text: str) -> str:
    line_ends: list[str] = _LINE_END.findall(text)
    return Counter(line_ends).most_common(1)[0][0] if line_ends else os.linesep


def _quote(value: str) -> str:
    if re.fullmatch(r"[\w@%+:,./=-]+", value):
        return value
    return "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"
