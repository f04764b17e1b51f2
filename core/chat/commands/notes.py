"""`/remember` and `/recall`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from core.chat.commands.context import CommandContext, CommandError, parse_yes_no
from core.chat.items import with_buttons
from core.chat.results import Result, from_json
from core.domain.clock import format_date
from core.domain.dates import parse_as_of
from core.domain.errors import InputError
from core.domain.messages import MAX_MESSAGE_CHARS, Forwarded
from core.domain.records import MessageKind
from core.storage.journal import Db, accounts, confirmations, exchanges, messages, third_party
from core.storage.journal.schema import prompt_sources

_MOST_SHOWN = 10
_AS_OF = re.compile(r"(?:(.*)\s)?as\s+of\s+(.{1,60})", re.IGNORECASE | re.DOTALL)


async def remember(request: CommandContext, text: str) -> Result:
    if not (text or request.quoted or request.forwarded):
        raise CommandError("remember_usage")
    request.require_not_paused()
    return await request.journal.write(_save_quoted if request.quoted else _save, request, text)


async def recall(request: CommandContext, typed: str) -> Result:
    words, as_of = _split_as_of(typed, request.zone)
    if not words:
        raise CommandError("recall_usage")
    query = replace(request.query(words), as_of=as_of)
    found = (await request.recall.search(query))[:_MOST_SHOWN]
    items = tuple(with_buttons(memory.as_item(query.moment, request.zone)) for memory in found)
    if as_of and items:
        return Result("recalled_as_of", {"date": format_date(as_of, request.zone)}, items, private=True)
    return Result("recalled" if items else "recalled_nothing", items=items, private=True)


def _split_as_of(typed: str, zone: str) -> tuple[str, datetime | None]:
    found = _AS_OF.fullmatch(typed)
    if found is None:
        return typed, None
    try:
        return (found[1] or "").strip(), parse_as_of(found[2].rstrip("?. "), zone, "as of")
    except InputError:
        if not any(map(str.isdigit, found[2])):  # As in "status as of the merger".
            return typed, None
        raise CommandError("recall_bad_date") from None


def _save(db: Db, request: CommandContext, text: str) -> Result:
    request.require_not_deleted(db)
    place = (request.account_id, request.audience, request.conversation)
    if not text:
        return _saved(request, _save_forwards(db, request, request.id, request.forwarded)[0])
    verdict = parse_yes_no(text)
    if not verdict:
        note = (*place, text, request.time, request.zone)
        note_id = exchanges.add_note(db, *note, platform_id=request.id, link=request.link)
        if not third_party.forwards_of(db, [note_id]):
            third_party.add_forwards(db, note_id, request.forwarded)
        return _saved(request, note_id)
    asked = confirmations.pending(db, request.account_id, "remember", verdict[1])
    if asked is None:
        raise CommandError("note_not_asked")
    proposals = [each for each in messages.by_ids(db, [asked["proposal"]]) if each.audience == request.audience]
    confirmations.drop(db, request.account_id)
    if not (verdict[0] and proposals):
        return Result("note_not_saved")
    # The person has read the words and made them their own, so the note stands apart from what the model read.
    notes = [(*place, item.text, request.time, request.zone) for item in from_json(proposals[0].text).items]
    return _saved(request, [exchanges.add_note(db, *note, link=request.link) for note in notes][-1])


def _save_quoted(db: Db, request: CommandContext, _: str) -> Result:
    """Under its author's name, and with the audience of the room. It goes if the message is edited or deleted."""
    request.require_not_deleted(db)
    quoted = request.quoted
    assert quoted
    if not (quoted.text or quoted.forwarded) or len(quoted.text) > MAX_MESSAGE_CHARS:
        raise CommandError("remember_nothing_quoted")
    forward_ids = _save_forwards(db, request, quoted.id, quoted.forwarded)
    if not quoted.text:
        return replace(_saved(request, forward_ids[0]), private=True)
    own_key = accounts.get(db, request.account_id).key
    platform_id = f"{quoted.id} saved by {own_key}"
    if earlier := messages.by_platform_id(db, platform_id):
        return _saved(request, earlier.id)
    is_own = quoted.account is not None and quoted.account.key == own_key
    kind = MessageKind.REPLY if quoted.from_bot else MessageKind.NOTE if is_own else MessageKind.HEARD
    saved = (request.audience, platform_id, kind, quoted.text, quoted.time, request.zone)
    speaker = (quoted.name or "Someone") if kind is MessageKind.HEARD else ""
    note_id = messages.add(db, request.account_id, *saved, platform_id=platform_id, link=quoted.link, speaker=speaker)
    original = messages.by_platform_id(db, quoted.id)
    copied = original.id if original else messages.reply_of_part(db, quoted.id)
    messages.add_sources(db, prompt_sources, note_id, [copied] if copied else [])
    third_party.record_overheard(db, note_id, [quoted.id])
    if not quoted.from_bot:
        exchanges.queue_learning(db, request.account_id, note_id)
    return replace(_saved(request, note_id), private=True)


def _save_forwards(db: Db, request: CommandContext, platform_id: str, forwarded: Sequence[Forwarded]) -> list[int]:
    place = (request.account_id, request.audience, platform_id)
    return third_party.add_standalone_forwards(db, *place, forwarded, request.time, request.zone)


def _saved(request: CommandContext, note_id: int) -> Result:
    return Result(f"remembered_{request.audience.kind}", notices=(Result("remembered_more", {"id": f"m{note_id}"}),))
