"""Imports: `read` turns a file's bytes into entries, and `add` stores them, or with `dry_run` only counts."""

from core.memory.imports.contents import Choices, Contents, Format
from core.memory.imports.limits import MAX_FILE_BYTES
from core.memory.imports.reading import read
from core.memory.imports.storing import add
from core.memory.imports.terms import Outcome

__all__ = ["MAX_FILE_BYTES", "Choices", "Contents", "Format", "Outcome", "add", "read"]
