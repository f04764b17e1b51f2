"""Import and export. `parse_file` reads a file, and `MemoryService.transfer` stores it or makes an export."""

from core.memory.transfer import limits
from core.memory.transfer.batches import MAX_BATCH_CHARS, MAX_BATCH_MESSAGES
from core.memory.transfer.contents import ImportFormat, ParsedFile, ParseOptions
from core.memory.transfer.exports.writing import zip_file
from core.memory.transfer.limits import MAX_FILE_BYTES
from core.memory.transfer.reading import parse_file
from core.memory.transfer.service import ImportQuestion
from core.memory.transfer.storing import store_import
from core.memory.transfer.terms import ImportResult
from core.storage.journal.imports import ProgressCallback

__all__ = [
    "MAX_BATCH_CHARS",
    "MAX_BATCH_MESSAGES",
    "MAX_FILE_BYTES",
    "ImportFormat",
    "ImportQuestion",
    "ImportResult",
    "ParseOptions",
    "ParsedFile",
    "ProgressCallback",
    "limits",
    "parse_file",
    "store_import",
    "zip_file",
]
