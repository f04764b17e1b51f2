"""The files of an import, alone or in a folder or zip, and their text. No zip is written to disk."""

import io
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path, PurePosixPath
from typing import IO, cast

from core.domain.encoding import choose_encoding, decode_text, normalize_lines
from core.domain.errors import InputError
from core.domain.text import printable_line
from core.memory.transfer import limits
from core.memory.transfer.contents import ParseOptions, Row
from core.storage.journal.imports import ProgressCallback

NON_BLANK_LINE = re.compile(r"^[^\S\n]*+\S.*", re.MULTILINE)
_SAMPLE_LINES = 20
_HEAD_BYTES = 64 * 1024
_LINES_PER_REPORT = 5000
_MIN_REPORTED_BYTES = 256 * 1024
_MAX_SHOWN_NAME_CHARS = 300

_ZIP_SIGNATURES = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_ARCHIVE_SIGNATURES = (b"\x1f\x8b\x08", b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07")
_ZIP_ENTRY_SIGNATURE = b"PK\x01\x02"
_ZIP_ENCRYPTED_FLAG = 1
_ZIP_UTF8_FLAG = 0x800
_SAFE_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""The compression methods for which `zipfile` never unpacks more bytes than were requested."""
_DAMAGED_ZIP = "The zip is damaged or incomplete. Download it again."
_UNZIP_HINT = "Unzip it, and import the folder or a file in it."

_BINARY_SAMPLE_SIZE = 4096
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x19]")
_NOT_TEXT = (
    "The file is not text. Whilom imports transcripts (JSON Lines or CSV), chat exports, "
    "text, Markdown and JSON; save it as one of those."
)
_UNKNOWN_ENCODING = "--encoding: give the name of a text encoding, such as cp1252 or cp949."
_ENCODING_HINT = (
    "Save the file as UTF-8, or name its encoding, "
    "such as --encoding cp1252 (Western), cp949 (Korean) or cp932 (Japanese)."
)
_UTF16_HINT = " If it is UTF-16 text without a byte order mark, add --encoding utf-16-le or utf-16-be."


@dataclass(frozen=True, slots=True)
class Source:
    """One file, which can be read any number of times."""

    name: str
    """For a member of a zip or folder, its path there."""
    size: int
    open: Callable[[], IO[bytes]]
    encoding: str | None
    is_member: bool = False
    report: Callable[[int], None] = lambda position: None
    """Called with the number of bytes that have been read."""

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.name)

    @property
    def label(self) -> str:
        """The name for an error message. Empty for a file that the user named."""
        return printable_line(self.name, _MAX_SHOWN_NAME_CHARS) if self.is_member else ""

    @property
    def is_large(self) -> bool:
        return self.size > limits.STREAMING_THRESHOLD_BYTES

    def text(self) -> str:
        limits.check_size(self.size)
        with self._bytes() as stream:
            # A zip's member that is larger than it declares fails its checksum at the declared size.
            return _decode(stream.read(self.size + 1), self.encoding)

    def head(self) -> str:
        """Return the start of the text, for detecting its format. Bad bytes are replaced."""
        with self._bytes() as stream:
            start = stream.read(_HEAD_BYTES)
        try:
            return normalize_lines(start.decode(choose_encoding(start, self.encoding), "replace"))
        except (LookupError, ValueError):
            raise InputError(_UNKNOWN_ENCODING) from None

    @contextmanager
    def stream(self) -> Iterator[io.TextIOWrapper]:
        with self._bytes() as stream:
            encoding = choose_encoding(stream.read(4), self.encoding)
            stream.seek(0)
            try:
                yield io.TextIOWrapper(stream, encoding)
            except UnicodeError:
                raise InputError(f"The file is not {encoding.upper()} text. {_ENCODING_HINT}") from None

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield each line with its number, without holding the whole text in memory."""
        with self.stream() as text:
            for number, line in enumerate(iter(partial(text.readline, limits.MAX_ENTRY_CHARS + 2), ""), 1):
                line = line.removesuffix("\n")
                limits.check_length(f"Line {number}", len(line))
                if number % _LINES_PER_REPORT == 0:
                    self.report_stream(text)
                yield number, line.lstrip("\ufeff").rstrip("\x1a")

    def report_stream(self, text: io.TextIOWrapper) -> None:
        self.report(cast(IO[bytes], text.buffer).tell())

    def report_rows(self, rows: Iterator[Row], text: str) -> Iterator[Row]:
        """Pass on the rows of the file's whole text, and report how far they have come."""
        lines = text.count("\n") + 1
        for count, row in enumerate(rows, 1):
            if count % _LINES_PER_REPORT == 0:
                self.report(self.size * row.line // lines)
            yield row

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if not self.is_member:
                raise
            raise InputError(f"In {self.label}: {error}") from None

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        try:
            with self.open() as stream:
                self.report(0)
                yield stream
        except (zipfile.BadZipFile, zlib.error, EOFError):
            raise InputError(_DAMAGED_ZIP) from None


@contextmanager
def open_sources(file: Path | bytes, name: str, options: ParseOptions) -> Iterator[list[Source]]:
    """Yield the file itself, or the files in a folder or zip by name. Hidden files are left out."""
    if isinstance(file, Path) and file.is_dir():
        paths = (path for path in file.rglob("*") if path.is_file())
        yield _visible([_on_disk(path, path.relative_to(file).as_posix(), options) for path in paths])
        return
    if isinstance(file, Path):
        source = _on_disk(file, name, options)
    else:
        limits.check_size(len(file))
        source = Source(name, len(file), partial(io.BytesIO, file), options.encoding)
    with source.open() as stream:
        signature = stream.read(6)
        if signature.startswith(_OTHER_ARCHIVE_SIGNATURES):
            raise InputError("The file is an archive, but not a zip. Unpack it, and import the folder or a file in it.")
        if not signature.startswith(_ZIP_SIGNATURES):
            yield [source]
            return
        if isinstance(file, bytes):  # Counted first, because opening a zip takes memory for each of its members.
            _check_member_count(file.count(_ZIP_ENTRY_SIGNATURE), options)
        with _explain_zip_errors():
            archive = zipfile.ZipFile(stream)
        _check_member_count(len(archive.filelist), options)
        yield _visible([_in_zip(archive, member, options) for member in archive.filelist if not member.is_dir()])


def check_total_size(files: Sequence[Source], options: ParseOptions) -> None:
    max_bytes = options.max_unpacked_bytes or limits.MAX_UNPACKED_BYTES
    if sum(file.size for file in files) > max_bytes:
        fix = "Import them in parts"
        if max_bytes < limits.MAX_UNPACKED_BYTES:
            fix += ", or have the operator use whilom import"
        raise InputError(f"The file's contents unpack to more than {max_bytes // limits.MEGABYTE:,} MB. {fix}.")


def with_progress(files: Sequence[Source], report: ProgressCallback) -> list[Source]:
    """Make the files report how many kilobytes of them all have been read."""
    *starts, total = accumulate((file.size for file in files), initial=0)

    def report_position(start: int, position: int) -> None:
        if start + position >= _MIN_REPORTED_BYTES:
            report((start + position) // 1024, total // 1024)

    return [replace(file, report=partial(report_position, start)) for file, start in zip(files, starts, strict=True)]


def first_lines(text: str) -> list[re.Match[str]]:
    """Return the first lines that are not blank."""
    return list(islice(NON_BLANK_LINE.finditer(text), _SAMPLE_LINES))


def _on_disk(path: Path, name: str, options: ParseOptions) -> Source:
    return Source(name, path.stat().st_size, lambda: path.open("rb"), options.encoding)


def _in_zip(archive: zipfile.ZipFile, member: zipfile.ZipInfo, options: ParseOptions) -> Source:
    def open_member() -> IO[bytes]:
        if member.flag_bits & _ZIP_ENCRYPTED_FLAG or member.compress_type not in _SAFE_COMPRESSIONS:
            raise InputError(f"The zip has a password or an unusual compression. {_UNZIP_HINT}")
        with _explain_zip_errors():
            return archive.open(member)

    name = member.filename
    if not member.flag_bits & _ZIP_UTF8_FLAG:
        with suppress(UnicodeError):  # Slack and macOS write names in UTF-8 without saying so.
            name = name.encode("cp437").decode()
    return Source(name.replace("\\", "/"), member.file_size, open_member, options.encoding)


def _visible(files: list[Source]) -> list[Source]:
    members = (replace(file, name=unicodedata.normalize("NFC", file.name), is_member=True) for file in files)
    shown = (file for file in members if not any(part.startswith((".", "__MACOSX")) for part in file.path.parts))
    return sorted(shown, key=lambda file: file.name)


def _check_member_count(count: int, options: ParseOptions) -> None:
    limit = limits.MAX_CHAT_ZIP_MEMBERS if options.max_unpacked_bytes else limits.MAX_ZIP_MEMBERS
    if count > limit:
        raise InputError(f"The zip has more than {limit:,} files. {_UNZIP_HINT}")


@contextmanager
def _explain_zip_errors() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, EOFError, ValueError, OverflowError, NotImplementedError):
        raise InputError(_DAMAGED_ZIP) from None


def _decode(data: bytes, encoding: str | None = None) -> str:
    """Return a file's text with Unix line ends and no byte order mark, or raise an `InputError` that names the fix."""
    if data.startswith(b"%PDF-"):
        raise InputError(_NOT_TEXT)
    try:
        try:
            text = decode_text(data, encoding)
        except UnicodeDecodeError as error:
            raise _explain_decode_error(error, encoding) from None
    except (LookupError, UnicodeError):  # UnicodeError: a codec that is not meant for files, such as idna.
        raise InputError(_UNKNOWN_ENCODING) from None
    if _looks_binary(text):
        raise InputError(_NOT_TEXT + _UTF16_HINT)
    return normalize_lines(text)


def _explain_decode_error(error: UnicodeDecodeError, requested: str | None) -> InputError:
    # Python calls every single-byte codec "charmap".
    encoding = requested if requested and error.encoding == "charmap" else error.encoding
    sample = error.object[:_BINARY_SAMPLE_SIZE].decode(encoding, "replace")
    # Many binary formats begin with zero bytes, which look like UTF-32.
    if _looks_binary(sample) or (encoding.startswith("utf-32") and not requested):
        return InputError(_NOT_TEXT + _UTF16_HINT)
    line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
    return InputError(f"Line {line} is not {encoding.upper()} text. {_ENCODING_HINT}")


def _looks_binary(text: str) -> bool:
    sample = text[:_BINARY_SAMPLE_SIZE]
    return len(_CONTROL_CHARACTER.findall(sample)) > len(sample) / 100 + 1
