"""All of a person's memory that one audience may see, for listing and explaining it."""

import re
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime

from core.domain import words
from core.domain.accounts import user_node_uuid
from core.domain.memories import MemorySelection, short_id
from core.domain.records import (
    LEARNABLE_KINDS,
    AccountRow,
    EndReason,
    Entity,
    Fact,
    FactKind,
    ImportRow,
    Message,
    MessageKind,
    stating_ids,
)
from core.domain.timeline import fact_end_time, group_repeats

LAPSED = "lapsed"
"""How a plan ends when its date passes and nobody says what became of it."""


def end_reason(fact: Fact, end: datetime, is_visible: Callable[[int], bool]) -> str:
    """Return why a fact ends at `end`: an `EndReason`, `LAPSED`, or nothing if the fact was stated with its end."""
    endings = [ending for ending in fact.endings if is_visible(ending.message_id)]
    if endings:
        return min(endings, key=lambda ending: (not ending.is_correction, ending.at)).reason
    if end != fact.until:
        return EndReason.CHANGED
    return LAPSED if fact.kind is FactKind.PLAN else ""


def without_hidden_links(fact: Fact, visible_ids: Container[int]) -> Fact:
    """Return the fact with only those sources and endings whose messages are visible."""
    return replace(
        fact,
        sources=tuple(source for source in fact.sources if source in visible_ids),
        endings=tuple(ending for ending in fact.endings if ending.message_id in visible_ids),
    )


class VisibleMemories:
    def __init__(
        self,
        accounts: Sequence[AccountRow],
        visible_messages: Iterable[Message],
        all_facts: Iterable[Fact],
        entities: Mapping[str, Entity],
        imports: Sequence[ImportRow],
        channel_names: Mapping[int, str],
    ) -> None:
        """`channel_names` has the name of each channel whose memories are included, by the room's account id."""
        self.channel_names = channel_names
        self.name = accounts[0].name if accounts else ""
        self.user_nodes = {user_node_uuid(account.group_id) for account in accounts}
        self.messages = {message.id: message for message in visible_messages}
        # A chain of endings can pass through facts that this audience may not see.
        self._all_facts = {fact.uuid: fact for fact in all_facts}
        self.facts = {
            uuid: without_hidden_links(fact, self.messages)
            for uuid, fact in self._all_facts.items()
            if fact.message_id in self.messages
        }
        self.entities = {uuid: entities[uuid] for fact in self.facts.values() for uuid in (fact.subject, fact.object)}
        self.imports = imports

    def distinct_facts(self) -> list[Fact]:
        """The facts, with one that was told to several audiences or on several accounts counted once."""
        return [latest for latest, *_ in group_repeats(self.facts)]

    def end(self, fact: Fact) -> datetime | None:
        return fact_end_time(self._all_facts.get(fact.uuid, fact), self._all_facts, self.messages.__contains__)

    def end_reason(self, fact: Fact) -> str:
        end = self.end(fact)
        return end_reason(fact, end, self.messages.__contains__) if end else ""

    def is_current(self, fact: Fact, now: datetime) -> bool:
        end = self.end(fact)
        return (end is None or end > now) and not self.correction(fact)

    def correction(self, entry: Message | Fact) -> Message | None:
        """The message or note with which the person corrected this memory, if they did."""
        if isinstance(entry, Message):
            return self.messages.get(entry.corrected_by_id or 0)
        return next((self.messages.get(ending.message_id) for ending in entry.endings if ending.is_correction), None)

    def ended_by(self, fact: Fact) -> list[Fact]:
        """The facts that replaced or corrected this one."""
        later = (ending.by_fact for ending in fact.endings if ending.by_fact != fact.uuid)
        return [self.facts[uuid] for uuid in later if uuid in self.facts]

    def ended(self, fact: Fact) -> list[Fact]:
        """The facts that this one replaced or corrected."""
        return [earlier for earlier in self.facts.values() if fact.uuid in (f.uuid for f in self.ended_by(earlier))]

    def sources(self, fact: Fact) -> list[Message]:
        return [self.messages[source] for source in fact.sources if source in self.messages]

    def unlearned_messages(self) -> list[Message]:
        return [
            message
            for message in self.messages.values()
            if message.learned is None and message.kind in LEARNABLE_KINDS and not message.fleeting
        ]

    def timeline(self, about: Collection[str] | None = None) -> list[Message | Fact]:
        """The facts and the unlearned messages, oldest first.

        With `about`, only those with these ids and their history, so that a search for Seoul also shows the move to
        Busan that ended it.
        """
        entries: list[Message | Fact] = [*self.facts.values(), *self.unlearned_messages()]
        if about is not None:
            entries = self._with_history({short_id(entry): entry for entry in entries if short_id(entry) in about})
        return sorted(
            entries, key=lambda entry: (entry.valid_at if isinstance(entry, Fact) else entry.said_at, entry.id)
        )

    def find_by_words(self, text: str, exclude: Collection[int] = ()) -> MemorySelection:
        """Find what contains all of the words. A message is left out if one of its facts is found in its place."""
        terms = set(words.tokenize(text))
        # Common words and symbols have no terms, and in Chinese or Japanese a word has no spaces around it.
        boundary = "" if words.is_unspaced(text) else r"(?<![^\W_])"
        literal = re.compile(boundary + re.escape(text) + boundary.replace("<", ""), re.IGNORECASE)

        def matches(candidate: str) -> bool:
            return bool(text and literal.search(candidate)) or bool(terms and terms <= set(words.tokenize(candidate)))

        facts = [fact for fact in self.facts.values() if matches(fact.text)]
        covered = stating_ids(facts) | set(exclude)
        messages = [
            message
            for message in self.messages.values()
            if message.id not in covered and message.kind is not MessageKind.NOTICE and matches(message.text)
        ]
        return MemorySelection(messages, facts)

    def _with_history(self, chosen: dict[str, Message | Fact]) -> list[Message | Fact]:
        """Add the facts that ended the chosen ones or were ended by them, and the notes that corrected any."""
        pairs = [(fact, later) for fact in self.facts.values() for later in self.ended_by(fact)]
        while new := [pair for pair in pairs if (short_id(pair[0]) in chosen) != (short_id(pair[1]) in chosen)]:
            chosen |= {short_id(fact): fact for pair in new for fact in pair}
        notes = [note for entry in chosen.values() if (note := self.correction(entry))]
        return list((chosen | {short_id(note): note for note in notes}).values())
