"""Clean what an adapter hands in before it is stored: apply the size limits and mask secrets."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from core.chat import commands
from core.chat.results import guess_locale
from core.config.settings import Naming
from core.domain.accounts import sanitize_name
from core.domain.audience import Room
from core.domain.messages import (
    MAX_MESSAGE_CHARS,
    NO_TEXT_PLACEHOLDER,
    Attachment,
    Edit,
    Forwarded,
    Incoming,
    TextClassification,
)
from core.domain.secrets import mask_secrets
from core.domain.text import make_storable

_MAX_ATTACHMENTS = 20
_MAX_FORWARDS = 20
_LINK = re.compile(r"https?://[^\s()<>|]{1,1990}")


def sanitize_incoming(message: Incoming, naming: Naming) -> tuple[Incoming, TextClassification]:
    notices: list[str] = []
    text = _sanitize_text(message.text, naming, notices)
    attachments = _sanitize_attachments(message.attachments)
    forwarded = _sanitize_forwards(message.forwarded, notices)
    if not text and (attachments or forwarded):
        text = NO_TEXT_PLACEHOLDER
    quoted = message.quoted and replace(
        message.quoted,
        name=sanitize_name(message.quoted.name),
        text=_sanitize_text(message.quoted.text, naming, notices),
        forwarded=_sanitize_forwards(message.quoted.forwarded, notices),
        attachments=_sanitize_attachments(message.quoted.attachments),
    )
    classification = commands.classify_text(text)
    classification = replace(classification, notices=tuple(dict.fromkeys(notices)), locale=guess_locale(text))
    if forwarded:  # A "yes" beside a forward comments on it. As a confirmation, the message would not be stored.
        classification = replace(classification, verdict="")
    name = sanitize_name(message.name)
    message = replace(message, room_name=sanitize_name(message.room_name))
    sanitized = replace(message, text=text, name=name, quoted=quoted, attachments=attachments, forwarded=forwarded)
    return sanitized, classification


def sanitize_edit(
    text: str,
    time: datetime,
    room: Room,
    attachments: Sequence[Attachment] | None,
    forwarded: Sequence[Forwarded] | None,
    naming: Naming,
) -> Edit:
    text = _sanitize_text(text, naming, [])
    attachments = attachments and _sanitize_attachments(attachments)
    forwarded = forwarded and _sanitize_forwards(forwarded, [])
    if not text and (attachments or forwarded):
        text = NO_TEXT_PLACEHOLDER
    return Edit(
        time=time,
        room=room,
        text=None if commands.classify_text(text).is_command else text,
        note=commands.extract_note_text(text),
        attachments=attachments,
        forwarded=forwarded,
    )


def _sanitize_text(text: str, naming: Naming, notices: list[str]) -> str:
    text = text.strip()
    if len(text) > MAX_MESSAGE_CHARS:
        return "?" * (MAX_MESSAGE_CHARS + 1)  # The message will be refused, so only its excess length is kept.
    return _mask(naming.with_own_name(make_storable(text)), notices)


def _sanitize_attachments(attachments: Sequence[Attachment]) -> tuple[Attachment, ...]:
    return tuple(replace(file, name=sanitize_name(file.name)) for file in attachments[:_MAX_ATTACHMENTS])


def _sanitize_forwards(forwarded: Sequence[Forwarded], notices: list[str]) -> tuple[Forwarded, ...]:
    """Keep the forwards that together fit the limit of one message."""
    kept: list[Forwarded] = []
    remaining = MAX_MESSAGE_CHARS
    for forward in forwarded:
        if not (text := forward.text.strip()):
            continue
        if not remaining or len(kept) == _MAX_FORWARDS:
            notices.append("forward_cut")
            break
        # Masking comes before the cut, which could otherwise leave the first half of a key.
        text = _mask(make_storable(text[: 2 * remaining + 1000]), notices)
        if len(text) > remaining:
            notices.append("forward_cut")
        is_safe_link = _LINK.fullmatch(forward.link) and mask_secrets(forward.link) == forward.link
        link = make_storable(forward.link) if is_safe_link else ""
        kept.append(Forwarded(sanitize_name(forward.author), text[:remaining], link))
        remaining -= len(kept[-1].text)
    return tuple(kept)


def _mask(text: str, notices: list[str]) -> str:
    masked = mask_secrets(text)
    if masked != text:
        notices.append("masked")
    return masked
