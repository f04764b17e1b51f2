"""The conversations or the export in a zip. Nothing is written to disk, and no other member is unpacked."""

import io
import re
import zipfile
import zlib

from core.domain.errors import InputError
from core.memory.transfer import limits

_CONVERSATIONS = re.compile(r"(?:.*[/\\])?conversations(?:-\d+)?\.json", re.IGNORECASE)
_EXPORT = re.compile(r"(?:.*[/\\])?[^./\\][^/\\]*\.jsonl", re.IGNORECASE)
_ENTRY = b"PK\x01\x02"
_ENCRYPTED = 1
_BOUNDED = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""The methods for which `zipfile` unpacks no more than it is asked for."""
_NOTHING_INSIDE = (
    "The file is a zip or an office document with no conversations.json, so it is no ChatGPT export. "
    "Unzip it, or save a spreadsheet as CSV and a document as text."
)
_UNZIP = "Unzip it, and import conversations.json."


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def unpack_zip(data: bytes, most: int | None) -> list[bytes]:
    """The content of conversations.json or of each of its numbered parts, or else of the only JSON Lines file."""
    if data.count(_ENTRY) > limits.MAX_ZIP_MEMBERS:
        raise InputError(f"The zip has more than {limits.MAX_ZIP_MEMBERS:,} files. {_UNZIP}")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if _CONVERSATIONS.fullmatch(member.filename)]
            lines = [member for member in archive.infolist() if _EXPORT.fullmatch(member.filename)]
            members = members or (lines if len(lines) == 1 else [])
            _check(members, most or limits.MAX_UNPACKED_BYTES)
            return [_unpack(archive, member) for member in sorted(members, key=lambda member: member.filename)]
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError):
        raise InputError("The zip is damaged or incomplete. Download it again.") from None


def _check(members: list[zipfile.ZipInfo], most: int) -> None:
    if not members:
        raise InputError(_NOTHING_INSIDE)
    if sum(member.file_size for member in members) > most:
        fix = "Import them in parts" + ", or have the operator use whilom import" * (most < limits.MAX_UNPACKED_BYTES)
        raise InputError(f"The zip's contents unpack to more than {most // limits.MEGABYTE} MB. {fix}.")
    if any(member.flag_bits & _ENCRYPTED or member.compress_type not in _BOUNDED for member in members):
        raise InputError(f"The zip has a password or an unusual compression. {_UNZIP}")


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as stream:
        # The stated size was checked. A member that is really larger fails its checksum there.
        return stream.read(member.file_size + 1)
