"""Tell a person when one of their reminders may be out of date: its plan has changed, or its message was edited."""

from collections.abc import Collection, Sequence

from core.domain.audience import may_use
from core.domain.clock import now
from core.domain.common_words import COMMON_TERMS
from core.domain.records import Ending, EndReason, Fact, FactKind, Message, MessageKind
from core.domain.reminders import DueReminder, Reminder, ReminderState
from core.domain.repeats import telling_terms
from core.domain.words import tokenize
from core.storage.journal import Db, edits, facts, messages, reminders, schema

EDITED = "reminder_edited"
_CALENDAR_TERMS = frozenset(
    tokenize(
        """monday tuesday wednesday thursday friday saturday sunday january february march april may june july august
        september october november december am pm appointment meeting remind reminder 요일 오전 오후 예약 약속 예정"""
    )
)


def ask_after_endings(db: Db, account_id: int, endings: Sequence[Ending]) -> None:
    """Ask about the reminders for the plans that these endings have moved, cancelled or completed."""
    if not endings or not (active := _active(db, account_id)):
        return
    ended = {fact.uuid: fact for fact in facts.where(db, schema.facts.c.uuid.in_({each.fact for each in endings}))}
    for ending in endings:
        is_over = ending.reason in (EndReason.CANCELLED, EndReason.DONE) or ending.by_fact == ending.fact
        question = "reminder_plan_ended" if is_over else "reminder_plan_moved"
        active = _ask(db, active, ended[ending.fact], ending.message_id, question)


def ask_after_correction(db: Db, entry: Message | Fact, note_id: int) -> None:
    [note] = messages.by_ids(db, [note_id])
    if active := _active(db, note.account_id):
        for fact in edits.facts_of(db, entry):
            active = _ask(db, active, fact, note_id, "reminder_plan_moved")


def cancel_after_edit(db: Db, reader_ids: Collection[int]) -> None:
    """Cancel the reminders that took words from a message which has been edited, and say so."""
    for reminder in reminders.by_ids(db, reader_ids) if reader_ids else ():
        if reminder.is_active:
            reminders.save(db, reminder.with_details(state=ReminderState.CANCELLED))
            due = DueReminder(message_id=reminder.message.id, due=now(), question=EDITED, is_private=True)
            reminders.queue_delivery(db, reminder, due)


def _active(db: Db, account_id: int) -> list[Reminder]:
    return [each for each in reminders.of_person(db, account_id) if each.is_active and not each.details.is_digest]


def _ask(db: Db, candidates: list[Reminder], plan: Fact, cause_id: int, question: str) -> list[Reminder]:
    """Ask about the candidates that are for this plan, and return the others."""
    [cause], [source] = messages.by_ids(db, [cause_id]), messages.by_ids(db, [plan.message_id])
    if plan.kind is not FactKind.PLAN or cause.kind not in (MessageKind.SAID, MessageKind.NOTE):
        return candidates
    # A reminder that was set or changed since the news needs no question.
    asked = [each for each in candidates if each.details.changed_at < cause.said_at and _is_for(db, each, plan)]
    for reminder in asked:
        may_hear = all(may_use(message.audience, reminder.message.audience) for message in (cause, source))
        is_private = not (may_hear and reminders.may_be_said_in_its_room(db, reminder))
        reminders.save(db, reminder.with_details(changed_at=cause.said_at))
        due = DueReminder(message_id=reminder.message.id, due=now(), question=question, is_private=is_private)
        reminders.queue_delivery(db, reminder, due)
    return [each for each in candidates if each not in asked]


def _is_for(db: Db, reminder: Reminder, plan: Fact) -> bool:
    """Whether the two come from one message, or share an uncommon word, or one has all the words of the other."""
    if not messages.sources_of(db, schema.prompt_sources, reminder.message.id).isdisjoint(plan.sources):
        return True
    own, planned = _subject_terms(reminder.message.text), _subject_terms(plan.text)
    shared = own & planned
    return bool(shared - COMMON_TERMS) or (bool(shared) and shared in (own, planned))


def _subject_terms(text: str) -> set[str]:
    return {term for term in telling_terms(text) - _CALENDAR_TERMS if not any(map(str.isdigit, term))}
