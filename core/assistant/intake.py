"""What an adapter hands in, made fit to store."""

from dataclasses import replace

from core import commands
from core.catalogues import locale_of_script
from core.identity import MAX_NAME_CHARS
from core.journal.exchanges import Reading
from core.memory import secrets
from core.memory.text import storable
from core.messages import MAX_MESSAGE_CHARS, Incoming
from core.naming import Naming

_ONLY_FILES = "📎"
_MOST_ATTACHMENTS = 20


def admit(message: Incoming, naming: Naming) -> tuple[Incoming, Reading]:
    text, masked = admit_text(message.text, naming)
    quoted = message.quoted
    if quoted:
        words, masked = admit_text(quoted.text, naming)
        quoted = replace(quoted, text=words, name=_name(quoted.name))
    attachments = tuple(replace(each, name=_name(each.name)) for each in message.attachments[:_MOST_ATTACHMENTS])
    text = text or _ONLY_FILES * bool(attachments)
    reading = replace(commands.read(text), notices=("masked",) * masked, locale=locale_of_script(text))
    return replace(message, text=text, name=_name(message.name), quoted=quoted, attachments=attachments), reading


def admit_text(text: str, naming: Naming) -> tuple[str, bool]:
    """With whether a secret was masked. Of a text that is too long, only its length is kept."""
    text = text.strip()
    if len(text) > MAX_MESSAGE_CHARS:
        return "?" * (MAX_MESSAGE_CHARS + 1), False
    text = naming.with_own_name(storable(text))
    masked = secrets.mask(text)
    return masked, masked != text


def _name(name: str) -> str:
    return storable(name[:MAX_NAME_CHARS])
