"""What an export adds to a person's memory. What is here already stays as it is, and what was erased stays out."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from core.audience import RoomKind
from core.journal import Db
from core.journal.exports import adding, ledger
from core.journal.exports.adding import StoredFact
from core.journal.exports.ledger import Stored
from core.journal.exports.lines import Export, MessageLine
from core.journal.imports import Imported
from core.journal.records import Kind
from core.memory.exports import pruning
from core.memory.exports.homes import Home

PRIVATE = -1
"""In place of an audience's id: the person alone."""
_LEARNABLE = (Kind.SAID, Kind.NOTE, Kind.HEARD, Kind.DOCUMENT, Kind.RECORD)


@dataclass(frozen=True)
class Merge:
    export: Export
    """Without what stays out, and with the audiences that it gets here."""
    known: Mapping[int, Stored]
    known_facts: Mapping[int, StoredFact]
    new: list[MessageLine]
    taught: list[MessageLine]
    """The messages whose facts are taken: the new ones, and those that still wait here but are learned in the file."""
    erased: int


def plan(db: Db, export: Export, homes: Mapping[int, Home], person: Collection[int]) -> Merge:
    present, recorded = ledger.present(db, person), ledger.recorded(db, person)
    known = {line.id: present[line.key] for line in export.messages if line.key in present}
    erased = {line.id for line in export.messages if line.key in recorded and line.id not in known}
    gone = pruning.with_dependents(export, erased) - known.keys()
    waiting = adding.unlearned_texts(db, person)
    taught = {
        line.id
        for line in export.messages
        if line.id not in known or (line.learned and waiting.get(known[line.id].id) == line.text)
    }
    here = adding.facts_by_wording(db, person)
    known_facts = {f.id: here[f.text, f.learned_at] for f in export.facts if (f.text, f.learned_at) in here}
    left_out = {fact.id for fact in export.facts if fact.id not in known_facts and fact.message not in taught}
    left = pruning.without(export, gone, left_out)
    said = [_placed(line, homes[line.account], export) for line in left.messages]
    new = [line for line in said if line.id not in known]
    return Merge(replace(left, messages=said), known, known_facts, new, [m for m in said if m.id in taught], len(gone))


def to_learn(merge: Merge) -> list[Imported]:
    """As turns whose `platform_id` is the line's id. What was imported runs on; what was said live stands alone."""
    turns: list[Imported] = []
    before: MessageLine | None = None
    for line in merge.new:
        runs_on = bool(line.speaker) or line.kind in (Kind.DOCUMENT, Kind.RECORD)
        follows = runs_on and before is not None and _place(before) == _place(line)
        waits = line.indexed and (line.kind in _LEARNABLE and not line.learned)
        if waits or (follows and line.kind is Kind.REPLY):
            said = (line.kind, line.source_id, line.speaker, line.text, line.time)
            turns.append(Imported(str(line.id), line.conversation, *said, turns[-1] if follows else None))
        before = line if runs_on and turns and turns[-1].platform_id == str(line.id) else None
    return turns


def _place(line: MessageLine) -> tuple[int, int, str]:
    return line.account, line.audience, line.conversation


def _placed(line: MessageLine, home: Home, export: Export) -> MessageLine:
    if home.keeps_audiences and home.is_own:
        return line
    line = replace(line, platform_id=None, parts=(), copies=())
    if not home.keeps_audiences:
        line = replace(line, audience=PRIVATE, said_to=None)
        return replace(line, kind=Kind.NOTE, indexed=True) if line.kind is Kind.ROOM_NOTE else line
    was_private = export.audiences[line.audience - 1].kind is RoomKind.DM
    return replace(line, audience=PRIVATE) if was_private else line
