"""Import and export.

`reader` parses a file with one of the `formats`. `store` adds the result to a person's memory, and `rooms` to that of
rooms. `export_writer` creates Whilom's own export, and `export_merge` imports one. The chat uses all this
through `service.Transfer`.
"""

from core.memory.transfer import limits
from core.memory.transfer.contents import ImportFormat, ImportResult, ParsedFile, ParseOptions, Skip
from core.memory.transfer.export_writer import zip_file
from core.memory.transfer.limits import MAX_FILE_BYTES
from core.memory.transfer.reader import parse_file, parse_in_parts
from core.memory.transfer.service import ImportQuestion
from core.memory.transfer.store import store_import
from core.storage.journal.imports import ProgressCallback

__all__ = [
    "MAX_FILE_BYTES",
    "ImportFormat",
    "ImportQuestion",
    "ImportResult",
    "ParseOptions",
    "ParsedFile",
    "ProgressCallback",
    "Skip",
    "limits",
    "parse_file",
    "parse_in_parts",
    "store_import",
    "zip_file",
]
