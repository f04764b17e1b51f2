"""What an export adds to a person's memory. What is here already stays as it is, and what was erased stays out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from core.domain.audience import RoomKind
from core.domain.records import MessageKind
from core.memory.transfer.exports import pruning
from core.memory.transfer.exports.homes import AccountMapping
from core.storage.journal import Db
from core.storage.journal.exports import adding, ledger
from core.storage.journal.exports.adding import StoredFact
from core.storage.journal.exports.ledger import StoredMessage
from core.storage.journal.exports.lines import Export, MessageLine
from core.storage.journal.imports import ImportedMessage

PRIVATE_AUDIENCE_ID = -1
"""In place of an audience's id: the person alone."""
_LEARNABLE = (MessageKind.SAID, MessageKind.NOTE, MessageKind.HEARD, MessageKind.DOCUMENT, MessageKind.RECORD)


@dataclass(frozen=True)
class MergePlan:
    export: Export
    """Without what stays out, and with the audiences that it gets here."""
    known: Mapping[int, StoredMessage]
    known_facts: Mapping[int, StoredFact]
    new: list[MessageLine]
    fact_source_lines: list[MessageLine]
    """The messages whose facts are taken: the new ones, and those that still wait here but are learned in the file."""
    erased: int


def plan_merge(db: Db, export: Export, homes: Mapping[int, AccountMapping], person: Collection[int]) -> MergePlan:
    present, recorded = ledger.messages_by_export_key(db, person), ledger.recorded_export_keys(db, person)
    known = {line.id: present[line.key] for line in export.messages if line.key in present}
    erased = {line.id for line in export.messages if line.key in recorded and line.id not in known}
    gone = pruning.with_dependents(export, erased) - known.keys()
    waiting = adding.unlearned_texts(db, person)
    taught = {
        line.id
        for line in export.messages
        if line.id not in known or (line.learned and waiting.get(known[line.id].id) == line.text)
    }
    here = adding.facts_by_text(db, person)
    known_facts = {f.id: here[f.text, f.learned_at] for f in export.facts if (f.text, f.learned_at) in here}
    left_out = {fact.id for fact in export.facts if fact.id not in known_facts and fact.message not in taught}
    left = pruning.prune_export(export, gone, left_out)
    said = [_placed(line, homes[line.account], export) for line in left.messages]
    new = [line for line in said if line.id not in known]
    return MergePlan(
        replace(left, messages=said), known, known_facts, new, [m for m in said if m.id in taught], len(gone)
    )


def messages_to_learn(merge: MergePlan) -> list[ImportedMessage]:
    """As turns whose `platform_id` is the line's id. What was imported runs on; what was said live stands alone."""
    turns: list[ImportedMessage] = []
    before: MessageLine | None = None
    for line in merge.new:
        runs_on = bool(line.speaker) or line.kind in (MessageKind.DOCUMENT, MessageKind.RECORD)
        follows = runs_on and before is not None and _place(before) == _place(line)
        waits = line.indexed and (line.kind in _LEARNABLE and not line.learned)
        if waits or (follows and line.kind is MessageKind.REPLY):
            said = (line.kind, line.source_id, line.speaker, line.text, line.time)
            turns.append(ImportedMessage(str(line.id), line.conversation, *said, turns[-1] if follows else None))
        before = line if runs_on and turns and turns[-1].platform_id == str(line.id) else None
    return turns


def _place(line: MessageLine) -> tuple[int, int, str]:
    return line.account, line.audience, line.conversation


def _placed(line: MessageLine, home: AccountMapping, export: Export) -> MessageLine:
    if home.keeps_audiences and home.is_own:
        return line
    line = replace(line, platform_id=None, parts=(), copies=())
    if not home.keeps_audiences:
        line = replace(line, audience=PRIVATE_AUDIENCE_ID, said_to=None)
        return replace(line, kind=MessageKind.NOTE, indexed=True) if line.kind is MessageKind.ROOM_NOTE else line
    was_private = export.audiences[line.audience - 1].kind is RoomKind.DM
    return replace(line, audience=PRIVATE_AUDIENCE_ID) if was_private else line
