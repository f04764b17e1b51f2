"""The options of `whilom import` as people type them after `/memory import`."""

import re

from core.domain.dates import DATE_ORDERS
from core.domain.errors import InputError
from core.memory.transfer.contents import ImportFormat, ParseOptions

# A phone turns two hyphens into a dash, and quotes into curly ones.
_OPTION = re.compile(
    r"(?:^|\s)(?:[-–—]{1,2}|(?=[\w-]+[=:]))(speaker|date[-_ ]?order|encoding|format)\b\s*[=:]?", re.IGNORECASE
)
_QUOTES = "\"'`“”‘’ "
_ALLOWED = {
    "date-order": DATE_ORDERS,
    "format": tuple(each for each in ImportFormat if each is not ImportFormat.EXPORT),
}


def parse_import_options(typed: str) -> ParseOptions:
    before, *parts = _OPTION.split(typed)
    if before.strip() or any(re.search(r"\s--\w", value) for value in parts):
        raise InputError(
            "The options are --speaker NAME, --date-order dmy (or mdy, or ymd), --encoding NAME and --format NAME."
        )
    given = {}
    for spelled, value in zip(parts[::2], parts[1::2], strict=True):
        name = "date-order" if spelled.lower().startswith("date") else spelled.lower()
        given[name] = value.strip().strip(_QUOTES) if name == "speaker" else value.strip().strip(_QUOTES).lower()
        if not given[name] or given[name] not in _ALLOWED.get(name, [given[name]]):
            raise InputError(f"--{name} takes {' or '.join(_ALLOWED.get(name, ['a name']))}.")
    format = ImportFormat(given["format"]) if "format" in given else None
    return ParseOptions(
        given.get("speaker"), date_order=given.get("date-order"), encoding=given.get("encoding"), format=format
    )
