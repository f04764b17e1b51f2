"""Clean what an adapter hands in before it is stored: apply the size limits and mask secrets."""

import re
from collections.abc import Sequence
from dataclasses import replace

from core.chat import commands
from core.chat.results import guess_locale
from core.config.settings import Naming
from core.domain import secrets
from core.domain.accounts import MAX_NAME_CHARS
from core.domain.messages import MAX_MESSAGE_CHARS, Attachment, Forwarded, Incoming
from core.domain.text import make_storable
from core.storage.journal.exchanges import TextClassification

NO_TEXT_PLACEHOLDER = "📎"
"""Stored as the text of a message that has only files or forwards."""
_MAX_ATTACHMENTS = 20
_MAX_FORWARDS = 20
_LINK = re.compile(r"https?://[^\s()<>|]{1,1990}")


def sanitize_incoming(message: Incoming, naming: Naming) -> tuple[Incoming, TextClassification]:
    text, masked = sanitize_text(message.text, naming)
    forwarded, notices = sanitize_forwards(message.forwarded)
    notices += ["masked"] * masked
    quoted = message.quoted
    if quoted:
        words, masked = sanitize_text(quoted.text, naming)
        inner, about_inner = sanitize_forwards(quoted.forwarded)
        quoted = replace(quoted, text=words, name=_name(quoted.name), forwarded=inner, attachments=())
        notices += ["masked"] * masked + about_inner
    attachments = sanitize_attachments(message.attachments)
    text = text or NO_TEXT_PLACEHOLDER * bool(attachments or forwarded)
    reading = replace(commands.classify_text(text), notices=tuple(dict.fromkeys(notices)), locale=guess_locale(text))
    if forwarded:  # A "yes" beside a forward comments on it. As a confirmation, the message would not be stored.
        reading = replace(reading, verdict="")
    cleaned = replace(message, text=text, name=_name(message.name), quoted=quoted)
    return replace(cleaned, attachments=attachments, forwarded=forwarded), reading


def sanitize_text(text: str, naming: Naming) -> tuple[str, bool]:
    """Return the text and whether a secret was masked. Of a text that is too long, only its length is kept."""
    text = text.strip()
    if len(text) > MAX_MESSAGE_CHARS:
        return "?" * (MAX_MESSAGE_CHARS + 1), False
    text = naming.with_own_name(make_storable(text))
    masked = secrets.mask_secrets(text)
    return masked, masked != text


def sanitize_attachments(attachments: Sequence[Attachment]) -> tuple[Attachment, ...]:
    return tuple(replace(each, name=_name(each.name)) for each in attachments[:_MAX_ATTACHMENTS])


def sanitize_forwards(forwarded: Sequence[Forwarded]) -> tuple[tuple[Forwarded, ...], list[str]]:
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
        clean = make_storable(text[: 2 * left + 1000])
        masked = secrets.mask_secrets(clean)
        notices += ["masked"] * (masked != clean) + ["forward_cut"] * (len(masked) > left)
        link = (
            make_storable(each.link)
            if _LINK.fullmatch(each.link) and secrets.mask_secrets(each.link) == each.link
            else ""
        )
        kept.append(Forwarded(_name(each.author), masked[:left], link))
        left -= len(kept[-1].text)
    return tuple(kept), notices


def _name(name: str) -> str:
    return make_storable(name[:MAX_NAME_CHARS])
