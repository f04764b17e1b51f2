"""Clean what an adapter hands in before it is stored: apply the size limits and mask secrets."""

import re
from collections.abc import Sequence
from dataclasses import replace

from core import commands
from core.catalogues import locale_of_script
from core.identity import MAX_NAME_CHARS
from core.journal.exchanges import Reading
from core.memory import secrets
from core.memory.text import storable
from core.messages import MAX_MESSAGE_CHARS, Attachment, Forwarded, Incoming
from core.naming import Naming

WITHOUT_TEXT = "📎"
"""Stored as the text of a message that has only files or forwards."""
_MAX_ATTACHMENTS = 20
_MAX_FORWARDS = 20
_LINK = re.compile(r"https?://[^\s()<>|]{1,1990}")


def admit(message: Incoming, naming: Naming) -> tuple[Incoming, Reading]:
    text, masked = admit_text(message.text, naming)
    forwarded, notices = admit_forwards(message.forwarded)
    notices += ["masked"] * masked
    quoted = message.quoted
    if quoted:
        words, masked = admit_text(quoted.text, naming)
        inner, about_inner = admit_forwards(quoted.forwarded)
        quoted = replace(quoted, text=words, name=_name(quoted.name), forwarded=inner, attachments=())
        notices += ["masked"] * masked + about_inner
    attachments = admit_attachments(message.attachments)
    text = text or WITHOUT_TEXT * bool(attachments or forwarded)
    reading = replace(commands.read(text), notices=tuple(dict.fromkeys(notices)), locale=locale_of_script(text))
    if forwarded:  # A "yes" beside a forward comments on it. As a confirmation, the message would not be stored.
        reading = replace(reading, verdict="")
    cleaned = replace(message, text=text, name=_name(message.name), quoted=quoted)
    return replace(cleaned, attachments=attachments, forwarded=forwarded), reading


def admit_text(text: str, naming: Naming) -> tuple[str, bool]:
    """Return the text and whether a secret was masked. Of a text that is too long, only its length is kept."""
    text = text.strip()
    if len(text) > MAX_MESSAGE_CHARS:
        return "?" * (MAX_MESSAGE_CHARS + 1), False
    text = naming.with_own_name(storable(text))
    masked = secrets.mask(text)
    return masked, masked != text


def admit_attachments(attachments: Sequence[Attachment]) -> tuple[Attachment, ...]:
    return tuple(replace(each, name=_name(each.name)) for each in attachments[:_MAX_ATTACHMENTS])


def admit_forwards(forwarded: Sequence[Forwarded]) -> tuple[tuple[Forwarded, ...], list[str]]:
    """Return the forwards that fit in one message's limit, and the catalogue keys of what the reply must mention."""
    kept: list[Forwarded] = []
    notices: list[str] = []
    left = MAX_MESSAGE_CHARS
    for each in forwarded:
        if not (text := each.text.strip()):
            continue
        if not left or len(kept) == _MAX_FORWARDS:
            return tuple(kept), [*notices, "forward_cut"]
        # Masking comes before the cut, which could otherwise leave the first half of a key.
        clean = storable(text[: 2 * left + 1000])
        masked = secrets.mask(clean)
        notices += ["masked"] * (masked != clean) + ["forward_cut"] * (len(masked) > left)
        link = storable(each.link) if _LINK.fullmatch(each.link) and secrets.mask(each.link) == each.link else ""
        kept.append(Forwarded(_name(each.author), masked[:left], link))
        left -= len(kept[-1].text)
    return tuple(kept), notices


def _name(name: str) -> str:
    return storable(name[:MAX_NAME_CHARS])
