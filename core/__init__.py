"""Whilom's core. These names are all that an adapter needs, and importing them loads no heavy library."""

from core.audience import Room, RoomKind
from core.catalogues import languages
from core.configuration import HttpUrl, SettingsGroup, url_with_scheme
from core.errors import InputError, SetupError, Undeliverable, Unfetchable, WhilomError, describe
from core.identity import Account
from core.messages import (
    Assistant,
    Attachment,
    Deliver,
    Delivery,
    Done,
    Event,
    Fetch,
    Forwarded,
    Incoming,
    Overheard,
    ReadThread,
    Text,
    Working,
)
from core.naming import SLASH_COMMANDS, Naming
from core.results import Action, File, Item, Result, escape_markdown, render

__all__ = [
    "SLASH_COMMANDS",
    "Account",
    "Action",
    "Assistant",
    "Attachment",
    "Deliver",
    "Delivery",
    "Done",
    "Event",
    "Fetch",
    "File",
    "Forwarded",
    "HttpUrl",
    "Incoming",
    "InputError",
    "Item",
    "Naming",
    "Overheard",
    "ReadThread",
    "Result",
    "Room",
    "RoomKind",
    "SettingsGroup",
    "SetupError",
    "Text",
    "Undeliverable",
    "Unfetchable",
    "WhilomError",
    "Working",
    "describe",
    "escape_markdown",
    "languages",
    "render",
    "url_with_scheme",
]
