"""Whilom's core. These names are all that an adapter needs, and importing them loads no heavy library."""

from core.audience import Room, RoomKind
from core.configuration import HttpUrl, SettingsGroup, url_with_scheme
from core.errors import InputError, SetupError, Undeliverable, Unfetchable
from core.identity import Account
from core.messages import Assistant, Attachment, Deliver, Delivery, Done, Event, Fetch, Incoming, Text, Working
from core.results import Action, File, Item, Result, escape_markdown, render

__all__ = [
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
    "HttpUrl",
    "Incoming",
    "InputError",
    "Item",
    "Result",
    "Room",
    "RoomKind",
    "SettingsGroup",
    "SetupError",
    "Text",
    "Undeliverable",
    "Unfetchable",
    "Working",
    "escape_markdown",
    "render",
    "url_with_scheme",
]
