"""The fields of a transcript, under the names that files give them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

_NAMES = {
    "time": "time timestamp datetime createdat createtime sentat ts date",
    "date": "date day",
    "speaker": "speaker speakername sender sendername author from username user name role",
    "text": "text message content body messagetext",
    "conversation": "conversation conversationid thread threadid chat chatid channel session sessionid",
    "id": "id messageid",
}


def fields_among(keys: Iterable[str]) -> dict[str, str]:
    """For each field that is there, the key that holds it. `date` is there only beside a separate time."""
    return _fields_among(tuple(keys))


@lru_cache(maxsize=64)
def _fields_among(keys: tuple[str, ...]) -> dict[str, str]:
    plain = {plain_key(key): key for key in reversed(keys)}
    found = {}
    for field, names in _NAMES.items():
        if name := next((name for name in names.split() if name in plain), None):
            found[field] = plain[name]
    if found.get("date") == found.get("time"):
        found.pop("date", None)
    return found


def plain_key(key: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", key).casefold())
