"""Match the keys of a JSON object or the columns of a table to a transcript's fields, however they are spelled."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

REQUIRED_FIELDS = frozenset({"time", "speaker", "text"})

_MAX_KEY_CHARS = 100
_FIELD_ALIASES = {
    "time": "time timestamp datetime createdat createtime sentat ts date",
    "date": "date day",
    "speaker": "speaker speakername sender sendername author from username user name role",
    "text": "text message content body messagetext",
    "conversation": "conversation conversationid thread threadid chat chatid channel session sessionid",
    "id": "id messageid",
}


def match_fields(keys: Iterable[str]) -> dict[str, str]:
    """Map each transcript field to the key that holds it. `date` is included only beside a separate time."""
    return _match_fields_cached(tuple(key for key in keys if len(key) <= _MAX_KEY_CHARS))


def field_values(row: Mapping[str, Any]) -> dict[str, Any]:
    """Return the row's value for each transcript field that it has."""
    return {field: row[key] for field, key in match_fields(row).items()}


def has_transcript_keys(keys: Iterable[str]) -> bool:
    """Whether these are the keys of a transcript, even if one is missing or misspelt."""
    names = [key for key in keys if key]
    normalized, fields = set(map(normalize_key, names)), match_fields(names)
    if "speaker" in normalized:
        return len(fields.keys() & REQUIRED_FIELDS) >= 2
    other_keys = normalized - {*REQUIRED_FIELDS, "id", "conversation"}
    allowed_others = 0 if "speaker" in fields else 1  # One may be the speaker's key, misspelt.
    return {"time", "text"} <= normalized and len(other_keys) <= allowed_others


@lru_cache(maxsize=64)
def _match_fields_cached(keys: tuple[str, ...]) -> dict[str, str]:
    normalized = {normalize_key(key): key for key in reversed(keys)}
    fields = {}
    for field, names in _FIELD_ALIASES.items():
        if name := next((name for name in names.split() if name in normalized), None):
            fields[field] = normalized[name]
    if fields.get("date") == fields.get("time"):
        fields.pop("date", None)
    return fields


def normalize_key(key: str) -> str:
    return _normalize_key_cached(key[:_MAX_KEY_CHARS])


@lru_cache(maxsize=1024)
def _normalize_key_cached(key: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", key).casefold())
