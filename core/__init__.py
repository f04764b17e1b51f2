"""Whilom's core. These names are all that an adapter needs, and importing them loads no heavy library."""

from core.chat.adapter import Assistant, Deliver, Delivery, Done, Event, Fetch, ReadThread, Text, Working
from core.chat.results import Action, File, Item, Result, escape_markdown, languages, render
from core.config.loader import HttpUrl, SettingsGroup, url_with_scheme
from core.config.settings import SLASH_COMMANDS, Naming
from core.domain.accounts import Account
from core.domain.audience import Room, RoomKind
from core.domain.errors import InputError, SetupError, Undeliverable, Unfetchable, WhilomError, describe
from core.domain.messages import Attachment, Forwarded, Incoming, Overheard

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
