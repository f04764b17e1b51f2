"""The one gate for imported text."""

import unicodedata

from core.memory.secrets import mask
from core.memory.text import storable


def admit(text: str) -> str:
    """The text as it may be stored. A long text passes twice: whole before it is cut, and then piece by piece."""
    return mask(unicodedata.normalize("NFC", storable(text)))
