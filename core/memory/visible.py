"""A person's memory as they may see it from where they ask: for listing it, and for checking the ids they type."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime

from core.domain import words
from core.domain.accounts import user_node_uuid
from core.domain.audience import Audience, may_use
from core.domain.records import Entity, Fact, Message, MessageKind
from core.domain.timeline import fact_end_time
from core.storage.journal import Db, accounts, facts, imports, messages, rooms
from core.storage.journal.erasure import Targets

_ID = re.compile(r"([mfi])(\d{1,9})", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Viewer:
    account_id: int
    readers: Audience
    """Who sees the result."""
    room: Audience

    def may_see(self, own: Message) -> bool:
        return may_use(own.audience, self.readers)


@dataclass
class MemorySelection:
    """What some ids name. One that is another's, or may not be heard here, is as unknown as one that never was."""

    messages: list[Message] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    imports: list[int] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)

    @property
    def targets(self) -> Targets:
        return Targets(messages=[m.id for m in self.messages], facts=[f.id for f in self.facts], imports=self.imports)

    def __len__(self) -> int:
        return len(self.messages) + len(self.facts) + len(self.imports)


def parse_ids(typed: str) -> list[str] | None:
    """The ids in a text that holds nothing else, as they are written in lists."""
    parts = [part.lower() for part in re.split(r"[\s,;`*#\[\]]+", typed.rstrip(". ")) if part]
    return list(dict.fromkeys(parts)) if parts and all(map(_ID.fullmatch, parts)) else None


def short_id(entry: Message | Fact) -> str:
    return f"f{entry.id}" if isinstance(entry, Fact) else f"m{entry.id}"


def resolve_ids(db: Db, asker: Viewer, ids: Iterable[str]) -> MemorySelection:
    person = {account.id for account in accounts.readable_accounts(db, asker.account_id, asker.readers)}

    def is_theirs(message: Message) -> bool:
        return message.account_id in person and asker.may_see(message)

    named = MemorySelection()
    for typed in ids:
        kind, number = typed[0], int(typed[1:])
        before = len(named)
        if kind == "m":
            found = messages.by_ids(db, [number])
            named.messages += [
                each for each in found if is_theirs(each) or each in rooms.visible_room_notes(db, asker.room)
            ]
        elif kind == "f":
            named.facts += [f for f in facts.by_ids(db, [number]) if is_theirs(*messages.by_ids(db, [f.message_id]))]
        elif asker.readers.is_private:
            named.imports += [each.id for each in imports.of_accounts(db, person) if each.id == number]
        if len(named) == before:
            named.unknown.append(typed)
    return named


class VisibleMemories:
    def __init__(self, db: Db, asker: Viewer) -> None:
        self.accounts = accounts.readable_accounts(db, asker.account_id, asker.readers)
        owners = [account.id for account in self.accounts]
        self.messages = {m.id: m for m in messages.of_accounts(db, owners) if asker.may_see(m)}
        self.imports = imports.of_accounts(db, owners) if asker.readers.is_private else []
        self.user_nodes = {user_node_uuid(account.group_id) for account in self.accounts}
        self.entities: dict[str, Entity] = {}
        self._all_facts: dict[str, Fact] = {}
        for owner in owners:
            entities, found = facts.revised_after(db, owner, 0)
            self.entities |= {entity.uuid: entity for entity in entities}
            self._all_facts |= {fact.uuid: fact for fact in found}
        self.facts = {uuid: fact for uuid, fact in self._all_facts.items() if fact.message_id in self.messages}

    @property
    def name(self) -> str:
        return self.accounts[0].name

    def end(self, fact: Fact) -> datetime | None:
        return fact_end_time(fact, self._all_facts, self.messages.__contains__)

    def is_current(self, fact: Fact, now: datetime) -> bool:
        end = self.end(fact)
        return (end is None or end > now) and not self.correction(fact)

    def correction(self, entry: Message | Fact) -> Message | None:
        if isinstance(entry, Message):
            return self.messages.get(entry.corrected_by_id or 0)
        return next((self.messages.get(e.message_id) for e in entry.endings if e.is_correction), None)

    def ended_by(self, fact: Fact) -> list[Fact]:
        heard = (e.by_fact for e in fact.endings if not e.is_correction and e.message_id in self.messages)
        return [self.facts[uuid] for uuid in heard if uuid in self.facts]

    def sources(self, fact: Fact) -> list[Message]:
        return [self.messages[source] for source in fact.sources if source in self.messages]

    def waiting(self) -> list[Message]:
        """What the learner has yet to read."""
        learnable = (MessageKind.SAID, MessageKind.NOTE, MessageKind.HEARD, MessageKind.DOCUMENT, MessageKind.RECORD)
        return [m for m in self.messages.values() if m.learned is None and m.kind in learnable and not m.fleeting]

    def find_by_words(self, typed: str, skip: Collection[int] = ()) -> MemorySelection:
        """All that holds every one of the words. A message that is listed through its fact keeps its other facts."""
        wanted = set(words.tokenize(typed))
        # Common words and signs have no terms, and a word may stand inside a run of an unspaced script.
        edge = "" if words.is_unspaced(typed) else r"(?<![^\W_])"
        literal = re.compile(edge + re.escape(typed) + edge.replace("<", ""), re.IGNORECASE)

        def matches(text: str) -> bool:
            return bool(typed and literal.search(text)) or bool(wanted and wanted <= set(words.tokenize(text)))

        found = MemorySelection(facts=[fact for fact in self.facts.values() if matches(fact.text)])
        covered = {source for fact in found.facts for source in fact.sources} | set(skip)
        others = [m for m in self.messages.values() if m.id not in covered and m.kind is not MessageKind.NOTICE]
        found.messages = [message for message in others if matches(message.text)]
        return found
