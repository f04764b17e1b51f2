"""Read the `.env` file, and change settings in it without touching its other bytes.

python-dotenv does the parsing. Its own reader and writer skip lines that they cannot parse, and know one encoding.
"""

import codecs
import io
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from dotenv.parser import Binding, parse_stream

from core.domain.errors import SetupError

PATH = Path(".env")
MAX_BYTES = 1_000_000

_FAULTS_OF_A_VALUE = {
    "[\udc80-\udcff]": "the value is not UTF-8 text. Save the file again as UTF-8",
    r"\A[“”„‘’«]": "the value is in curly quotes. Use straight ones, or none",
    r"[\x00-\x09\x0b-\x1f]|\A[A-Za-z]:.*\n": "in double quotes, a backslash starts an escape. Use single quotes",
    r"\n\w+=[^=\n]": "the value runs on into the next setting. Close its quotes",
}
_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_DISABLED = "# Before whilom init: "

type Changes = Mapping[str, str | None]
"""New values by lower-case name. None unsets a setting."""


@dataclass(frozen=True)
class Entry:
    """One `NAME=value` of the file, or a line that was meant as one."""

    name: str
    """In lower case."""
    value: str
    lines: range
    """Counted from 0. A quoted value can span several."""
    fault: str
    """Why the entry cannot be used, with its line number, or empty."""
    uncut: str
    """An unquoted value together with the `#` comment that follows it, or empty if none does."""


class EnvFile:
    def __init__(self, raw: bytes) -> None:
        self.raw = raw
        # Windows PowerShell's `>` writes UTF-16. With these error handlers, encoding again gives the same bytes.
        utf16 = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(raw[:2])
        self._codec = (utf16, "surrogatepass") if utf16 else ("utf-8", "surrogateescape")
        try:
            self._text = raw.decode(*self._codec)
        except UnicodeDecodeError:
            raise SetupError(".env is damaged UTF-16 text. Save it again as UTF-8.") from None
        if "\0" in self._text:
            raise SetupError(".env is not UTF-8 text. Save it again as UTF-8.")
        self.entries = list(_parse(self._text))

    @classmethod
    def read(cls) -> Self:
        """Read `.env` in the working folder. A missing file counts as an empty one."""
        if not PATH.is_file():
            if PATH.with_name(".env.txt").is_file():
                raise SetupError("There is a .env.txt here, but no .env. Rename it: its editor added the ending.")
            return cls(b"")
        try:
            if PATH.stat().st_size > MAX_BYTES:
                raise SetupError(".env is larger than 1 MB. Keep only NAME=value lines in it.")
            return cls(PATH.read_bytes())
        except OSError as error:
            raise SetupError(f".env cannot be read ({error.strerror}). Correct its permissions.") from None

    @property
    def values(self) -> dict[str, str]:
        """The usable settings by lower-case name. Of two values the later counts, and an empty one is none."""
        return {entry.name: entry.value for entry in self.entries if entry.value and not entry.fault}

    @property
    def faults(self) -> list[str]:
        return [entry.fault for entry in self.entries if entry.fault]

    def with_changes(self, changes: Changes) -> "EnvFile":
        """Return the changed file. An old value stays as a comment, because a provider shows a key only once."""
        changed = self
        for name, value in changes.items():
            changed = changed._with(name, value)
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

    def _with(self, name: str, value: str | None) -> "EnvFile":
        entries = [entry for entry in self.entries if entry.name == name]
        if self.values.get(name) == value and not any(entry.fault for entry in entries):
            return self
        # Notepad's byte order mark has to stay first, and DOS's end-of-file mark last.
        start, end = "\ufeff" * self._text.startswith("\ufeff"), "\x1a" * self._text.endswith("\x1a")
        lines = _LINE.findall(self._text.removeprefix(start).removesuffix(end))
        newline = next(iter(Counter(_LINE_END.findall(self._text)).most_common(1)), (os.linesep,))[0]
        place = entries[-1].lines.stop if entries else _place_for(name, lines)
        exported = any(re.match(r"\s*export\s", lines[entry.lines.start]) for entry in entries)
        for entry in entries:
            for number in entry.lines:
                if entry.value or entry.fault or entry.uncut:
                    lines[number] = _DISABLED + lines[number]
                elif value and entry is entries[-1]:
                    lines[number] = ""
        if value:
            if place and lines[place - 1] and not _LINE_END.search(lines[place - 1]):
                lines[place - 1] += newline
            lines.insert(place, f"{'export ' * exported}{name.upper()}={_quote(value)}{newline}")
        return EnvFile((start + "".join(lines) + end).encode(*self._codec))


def require_writable() -> None:
    """Fail before the operator has typed anything, if `.env` could not be saved."""
    target = PATH.resolve()
    if target.exists() and not target.is_file():
        raise SetupError(f"{target} is not a file. Move it away, or run this in another folder.")
    if not os.access(target.parent, os.W_OK):
        raise SetupError(f"{target.parent} cannot be written to. Run this in a folder of your own.")


def _parse(text: str) -> Iterator[Entry]:
    # Joining files leaves their byte order marks inside, and copying from a web page brings zero-width spaces.
    text = re.sub("[\ufeff\u200b]", "", text).removesuffix("\x1a")
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.key or binding.error:
            yield _entry(binding)


def _entry(binding: Binding) -> Entry:
    original, value = binding.original.string, (binding.value or "").strip()
    written = original.strip()
    first = binding.original.line - 1 + original[: original.index(written)].count("\n")
    name = binding.key or ""
    faults = [fault for pattern, fault in _FAULTS_OF_A_VALUE.items() if re.search(pattern, value)]
    if binding.value is None or not re.fullmatch(r"[\w.-]+", name):
        faults = ["write each setting as NAME=value, and close its quotes"]
        meant = re.match(r"(?:export\s+|set\s+|\$env:)?(\w+)", written)
        name = meant[1] if meant else ""
    rest = written.partition("=")[2].strip()
    return Entry(
        name=name.lower(),
        value=value,
        lines=range(first, first + written.count("\n") + 1),
        fault=f".env, line {first + 1}: {faults[0]}." if faults else "",
        uncut=rest if rest != value and not rest.startswith(("'", '"')) else "",
    )


def _place_for(name: str, lines: list[str]) -> int:
    """Where a new setting goes: after a comment that shows it, as those of `.env.example` do, or else at the end."""
    shown = re.compile(rf"(?:{_DISABLED}|#\s*)(?:export\s+)?{re.escape(name)}\s*=", re.IGNORECASE)
    return max((number + 1 for number, line in enumerate(lines) if shown.match(line)), default=len(lines))


def _quote(value: str) -> str:
    if re.fullmatch(r"[\w@%+:,./=-]+", value):
        return value
    return "'" + re.sub(r"['\\]", r"\\\g<0>", value) + "'"
