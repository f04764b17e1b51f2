"""The fields of a transcript, under the names that files give them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

REQUIRED_FIELDS = frozenset({"time", "speaker", "text"})

_MOST_KEY_CHARS = 100
_NAMES = {
    "time": "time timestamp datetime createdat createtime sentat ts date",
    "date": "date day",
    "speaker": "speaker speakername sender sendername author from username user name role",
    "text": "text message content body messagetext",
    "conversation": "conversation conversationid thread threadid chat chatid channel session sessionid",
    "id": "id messageid",
}


def match_fields(keys: Iterable[str]) -> dict[str, str]:
    """For each field that is there, the key that holds it. `date` is there only beside a separate time."""
    return _fields_among(tuple(key for key in keys if len(key) <= _MOST_KEY_CHARS))


def has_transcript_keys(keys: Iterable[str]) -> bool:
    """Whether these are the keys of a transcript, even if one is missing or misspelt."""
    listed = tuple(filter(None, keys))
    plain, found = set(map(normalize_key, listed)), match_fields(listed)
    if "speaker" in plain:
        return len(found.keys() & REQUIRED_FIELDS) >= 2
    return {"time", "text"} <= plain and len(plain - {*REQUIRED_FIELDS, "id", "conversation"}) <= (
        "speaker" not in found
    )


@lru_cache(maxsize=64)
def _fields_among(keys: tuple[str, ...]) -> dict[str, str]:
    plain = {normalize_key(key): key for key in reversed(keys)}
    found = {}
    for field, names in _NAMES.items():
        if name := next((name for name in names.split() if name in plain), None):
            found[field] = plain[name]
    if found.get("date") == found.get("time"):
        found.pop("date", None)
    return found


def normalize_key(key: str) -> str:
    return _plain(key[:_MOST_KEY_CHARS])


@lru_cache(maxsize=1024)
def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", key).casefold())
