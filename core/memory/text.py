"""People's text, made fit to store."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """Databases refuse NUL and half a surrogate pair, both of which JSON can carry."""
    return _UNSTORABLE.sub("\ufffd", text)
