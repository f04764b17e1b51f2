# For adapters: see docs/adapters.md.
from .chat.adapter import Assistant, Deliver, Delivery, Done, Event, Fetch, ReadThread, Text, Working
from .chat.results import Action, File, Item, Result, escape_markdown, languages, localize, render
from .config.loader import HttpUrl, SettingsGroup, url_with_scheme
from .config.settings import SLASH_COMMANDS, Naming, Settings
from .domain.accounts import Account
from .domain.audience import Room, RoomKind
from .domain.errors import InputError, SetupError, Undeliverable, Unfetchable, WhilomError, describe
from .domain.messages import MAX_MESSAGE_CHARS, Attachment, Forwarded, Incoming, Overheard

# isort: split
# For programs that use the memory directly: see docs/library.md.
from .app import open_memory
from .chat.items import erased_result, recall_result, refusal_result, saved_result, timeline_result
from .domain.dates import parse_as_of
from .domain.memories import Memory, MemoryRefusal, Reason, Scope
from .domain.secrets import mask_secrets
from .memory.service import MemoryService

__all__ = [
    "MAX_MESSAGE_CHARS",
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
    "Memory",
    "MemoryRefusal",
    "MemoryService",
    "Naming",
    "Overheard",
    "ReadThread",
    "Reason",
    "Result",
    "Room",
    "RoomKind",
    "Scope",
    "Settings",
    "SettingsGroup",
    "SetupError",
    "Text",
    "Undeliverable",
    "Unfetchable",
    "WhilomError",
    "Working",
    "describe",
    "erased_result",
    "escape_markdown",
    "languages",
    "localize",
    "mask_secrets",
    "open_memory",
    "parse_as_of",
    "recall_result",
    "refusal_result",
    "render",
    "saved_result",
    "timeline_result",
    "url_with_scheme",
]
