"""The one gate for imported text."""

import unicodedata

from core.domain.secrets import mask_secrets
from core.domain.text import make_storable


def sanitize_imported_text(text: str) -> str:
    """The text as it may be stored. A long text passes twice: whole before it is cut, and then piece by piece."""
    return mask_secrets(unicodedata.normalize("NFC", make_storable(text)))
