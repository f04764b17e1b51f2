"""Giving a fact a note of its own, so that it can outlive its message or have another audience."""

import re
from collections.abc import Collection

from core.audience import Audience
from core.identity import USER_LABEL
from core.journal import Db, accounts, facts, messages
from core.journal.records import Fact, Kind, Message
from core.journal.schema import prompt_sources
from core.memory.provenance import lenders

_THE_USER = re.compile(rf"(?<![A-Za-z]){USER_LABEL}(?![A-Za-z]| [A-Z])")


def with_name(fact: Fact, name: str) -> str:
    """The fact's text, with the person's name for the word by which facts call them."""
    return _THE_USER.sub(lambda _: name, fact.text) if name else fact.text


def as_note(db: Db, fact: Fact, worded: Message, audience: Audience, sources: Collection[int] = ()) -> int:
    """With `sources`, the note is erased when one of them is. It also goes with what the fact took words from."""
    text = with_name(fact, accounts.get(db, worded.account_id).name)
    note = (worded.conversation, Kind.NOTE, text, worded.said_at, worded.zone)
    said_to = messages.said_to(db, worded.id)
    lenders.tie_quoters(db, [fact])
    note_id = messages.add(db, worded.account_id, audience, *note, import_id=worded.import_id, said_to_id=said_to)
    messages.add_sources(db, prompt_sources, note_id, {*sources, *(each.id for each in lenders.of(db, fact))})
    facts.reword(db, fact, note_id, accounts.start_generation(db, worded.account_id))
    return note_id
