"""Recognising a file by its content."""

from core.errors import InputError
from core.memory.imports import json_values, limits, transcript
from core.memory.imports.contents import Choices, Contents
from core.memory.imports.decoding import decode


def read(data: bytes, choices: Choices) -> Contents:
    """All that the file holds, or an `InputError` that names the place and the fix. Call it off the event loop."""
    limits.check_size(len(data))
    contents = transcript.read(json_values.lines(decode(data, choices.encoding)), choices)
    if not contents.entries:
        raise InputError("The file holds nothing to import.")
    return contents
