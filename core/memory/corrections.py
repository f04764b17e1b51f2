"""Correct a memory because of plain words in a chat, such as "no, it's the 14th".

The model names the memory by quoting it, and can reach only what was in its prompt. An invented quote changes nothing,
whereas an invented id could name another memory.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from core.domain import words
from core.domain.audience import may_use
from core.domain.jobs import ReplyJob
from core.domain.memories import Correction
from core.domain.records import LEARNABLE_KINDS, Fact, FactKind, Message, MessageKind, personalize_fact
from core.memory import provenance, reminder_questions
from core.storage.journal import Db, accounts, edits, exchanges, facts, jobs, messages

_OWN_KINDS = (MessageKind.SAID, MessageKind.NOTE, MessageKind.REPLY)
_MAX_CANDIDATES = 5


@dataclass(frozen=True)
class CorrectionAttempt:
    wrong: Message | Fact | None = None
    """The memory that the quote names, if it names exactly one."""
    candidates: Sequence[str] = ()
    """Otherwise, the texts of the closest memories."""
    correction: Correction | None = None
    """None if nothing was changed. With a `wrong` memory, that means that the person has to confirm it."""


def correct_quoted(
    db: Db, job: ReplyJob, message: Message, quote: str, right: str, source_ids: Collection[int], is_trusted: bool
) -> CorrectionAttempt:
    """Mark the quoted memory as wrong and save `right`, unless other people's words were in the prompt."""
    jobs.update_leased(db, job)
    exchanges.require_usable(db, job, message, source_ids)
    shown = messages.by_ids(db, source_ids)
    attempt = _find(quote, _correctable(db, message, shown))
    if not (attempt.wrong and is_trusted and all(source.kind in _OWN_KINDS for source in shown)):
        return attempt
    wrong = attempt.wrong
    [source] = messages.by_ids(db, [wrong.message_id]) if isinstance(wrong, Fact) else [wrong]
    if isinstance(wrong, Fact) and wrong.kind is FactKind.INSTRUCTION:
        right = ""  # A model's note cannot be an instruction, so the new one is learned from the message itself.
    by_id = message.id
    # An ending must name a message of the fact's own account, which may be a linked one.
    if right or source.account_id != message.account_id:
        by_id = _add_note(db, job, message, source.account_id, right or message.text, shown)
    edits.apply_correction(db, wrong, source.account_id, by_id)
    reminder_questions.ask_after_correction(db, wrong, by_id)
    is_partial = not may_use(message.audience, source.audience)
    return replace(attempt, correction=Correction(f"m{by_id}", is_partial))


def _correctable(db: Db, message: Message, shown: Sequence[Message]) -> list[Message | Fact]:
    """The person's facts from the shown messages, and those messages unless one would take several facts with it."""
    owners = accounts.readable_accounts(db, message.account_id, message.audience)
    own = [
        source
        for source in shown
        if source.account_id in {owner.id for owner in owners}
        and source.kind in LEARNABLE_KINDS
        and not (source.fleeting or source.id == message.id)
    ]
    stated = facts.by_primary_source(db, [source.id for source in own])
    # Only the endings in the prompt count, because the room may not know of the others.
    shown_ids = {message.id, *(source.id for source in shown)}
    entries: list[Message | Fact] = [
        replace(fact, text=personalize_fact(fact, owners[0].name))
        for fact in stated
        if not any(ending.message_id in shown_ids for ending in fact.endings if ending.is_correction)
    ]
    return entries + [
        source
        for source in own
        if source.corrected_by_id not in shown_ids and sum(fact.message_id == source.id for fact in stated) <= 1
    ]


def _find(quote: str, entries: Sequence[Message | Fact]) -> CorrectionAttempt:
    """Part of a fact is enough to name it. A message must be quoted whole, since all of it will count as wrong."""
    quoted = _normalize(quote)
    exact = [entry for entry in entries if _normalize(entry.text) == quoted]
    partial = [entry for entry in entries if isinstance(entry, Fact) and f" {quoted} " in f" {_normalize(entry.text)} "]
    if exact or len(partial) == 1:
        return CorrectionAttempt(max(exact or partial, key=lambda entry: (isinstance(entry, Fact), entry.id)))
    terms = set(words.tokenize(quote))
    overlaps = {entry.text: len(terms.intersection(words.tokenize(entry.text))) for entry in entries}
    closest = sorted(filter(overlaps.get, overlaps), key=lambda text: -overlaps[text])
    return CorrectionAttempt(candidates=closest[:_MAX_CANDIDATES])


def _normalize(text: str) -> str:
    return " ".join(text.casefold().replace("’", "'").split()).strip(".…。")


def _add_note(db: Db, job: ReplyJob, message: Message, owner_id: int, text: str, shown: Sequence[Message]) -> int:
    quoted = provenance.quoted_sources(text, [message.text], provenance.with_fact_texts(db, shown))
    note_id = exchanges.add_model_note(db, job, message, owner_id, text, [source.id for source in quoted])
    if owner_id == message.account_id:
        # In separate calls, the message and the note could each become a fact.
        jobs.learn_together(db, message.id, note_id)
    return note_id
