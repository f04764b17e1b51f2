"""Imports: `read` turns a file's bytes into entries, and `add` stores them, or with `dry_run` only counts."""

from core.memory.transfer.contents import ImportFormat, ParsedFile, ParseOptions
from core.memory.transfer.limits import MAX_FILE_BYTES
from core.memory.transfer.reading import parse_file
from core.memory.transfer.storing import store_import
from core.memory.transfer.terms import ImportResult

__all__ = ["MAX_FILE_BYTES", "ImportFormat", "ImportResult", "ParseOptions", "ParsedFile", "parse_file", "store_import"]
