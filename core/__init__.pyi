# For adapters: see docs/adapters.md.
from .chat.adapter import (
    Assistant,
    ChannelPlatform,
    Deliver,
    Delivery,
    Done,
    Event,
    Fetch,
    Readdress,
    ReadThread,
    Text,
    Working,
)
from .chat.commands.profile import PROFILE_SECTIONS
from .chat.results import Action, File, Item, Result, escape_markdown, guess_locale, languages, localize, render
from .config.loader import HttpUrl, SettingsGroup, url_with_scheme
from .config.settings import SLASH_COMMANDS, Naming, Settings
from .domain.accounts import Account
from .domain.audience import Room, RoomKind
from .domain.channels import HistoryPage
from .domain.errors import InputError, SetupError, Undeliverable, Unfetchable, WhilomError, describe
from .domain.html_text import html_to_text
from .domain.messages import MAX_MESSAGE_CHARS, Attachment, Forwarded, Incoming, Overheard

# isort: split
# For programs that use the memory directly: see docs/library.md.
from .app import open_memory
from .chat.items import erased_result, recall_result, refusal_result, saved_result, timeline_result
from .domain.dates import parse_as_of, split_as_of
from .domain.memories import Memory, MemoryRefusal, Reason, Scope
from .domain.readers import Group, Readers
from .domain.secrets import mask_secrets
from .memory.service import MemoryService

# isort: split
# For the command line. `Installation` does the work; the other names are what it takes, returns or needs printed.
from .app import Installation
from .chat.import_summary import describe_file
from .chat.items import memory_item
from .config.shutdown import MAX_ERASURE_SECONDS, stop_requested, waited_for_erasures
from .domain.accounts import normalize_name
from .domain.audience import terminal_room
from .domain.clock import format_duration, local
from .domain.encoding import stream_decoder
from .domain.text import json_line, make_storable
from .memory.transfer import (
    MAX_FILE_BYTES,
    ImportFormat,
    ImportResult,
    ParsedFile,
    ParseOptions,
    Skip,
    parse_file,
    parse_in_parts,
)
from .memory.transfer.rooms import RoomImport, RoomTarget
from .ops import doctor, setup
from .ops.rebuild import RebuildReport
from .ops.stall_alerts import Route
from .ops.status import RECENT_DAYS, AccountStatus, Status, read_status

__all__ = [
    "MAX_ERASURE_SECONDS",
    "MAX_FILE_BYTES",
    "MAX_MESSAGE_CHARS",
    "PROFILE_SECTIONS",
    "RECENT_DAYS",
    "SLASH_COMMANDS",
    "Account",
    "AccountStatus",
    "Action",
    "Assistant",
    "Attachment",
    "ChannelPlatform",
    "Deliver",
    "Delivery",
    "Done",
    "Event",
    "Fetch",
    "File",
    "Forwarded",
    "Group",
    "HistoryPage",
    "HttpUrl",
    "ImportFormat",
    "ImportResult",
    "Incoming",
    "InputError",
    "Installation",
    "Item",
    "Memory",
    "MemoryRefusal",
    "MemoryService",
    "Naming",
    "Overheard",
    "ParseOptions",
    "ParsedFile",
    "ReadThread",
    "Readdress",
    "Readers",
    "Reason",
    "RebuildReport",
    "Result",
    "Room",
    "RoomImport",
    "RoomKind",
    "RoomTarget",
    "Route",
    "Scope",
    "Settings",
    "SettingsGroup",
    "SetupError",
    "Skip",
    "Status",
    "Text",
    "Undeliverable",
    "Unfetchable",
    "WhilomError",
    "Working",
    "describe",
    "describe_file",
    "doctor",
    "erased_result",
    "escape_markdown",
    "format_duration",
    "guess_locale",
    "html_to_text",
    "json_line",
    "languages",
    "local",
    "localize",
    "make_storable",
    "mask_secrets",
    "memory_item",
    "normalize_name",
    "open_memory",
    "parse_as_of",
    "parse_file",
    "parse_in_parts",
    "read_status",
    "recall_result",
    "refusal_result",
    "render",
    "saved_result",
    "setup",
    "split_as_of",
    "stop_requested",
    "stream_decoder",
    "terminal_room",
    "timeline_result",
    "url_with_scheme",
    "waited_for_erasures",
]
