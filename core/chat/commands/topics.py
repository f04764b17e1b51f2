"""`/memory topics`: the people, places, projects and things that a memory is about."""

import asyncio
import calendar
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from core.chat import items
from core.chat.commands.context import CommandContext, CommandError
from core.chat.items import ItemFormatter, paginate, split_page, with_buttons
from core.chat.results import Action, Item, Result
from core.domain import words
from core.domain.accounts import USER_LABEL
from core.domain.records import Fact, FactKind, Message
from core.domain.visible import VisibleMemories

_TYPES = ("Person", "Place", "Organisation", "Project", "Event", "Thing")
_CAPITALISED = re.compile(r"(?P<inside>(?<=[^\W\d_] ))?\b(?P<name>[A-Z][^\W\d_]+(?: [A-Z][^\W\d_]+)*)")
_DATE_WORDS = (*calendar.month_name, *calendar.month_abbr, *calendar.day_name, *calendar.day_abbr)
_NOT_NAMES = {name.casefold() for name in (USER_LABEL, *_DATE_WORDS, *words.STOP_WORDS)}

type _Mention = tuple[str, str, Message | Fact]
"""A name, its type if that is known, and the memory that mentions it."""


@dataclass
class _Topic:
    name: str
    type: str
    entries: dict[int, Message | Fact] = field(default_factory=dict)


async def topics(context: CommandContext, arguments: str) -> Result:
    formatter = await context.formatter()
    found = await asyncio.to_thread(_find_topics, formatter.memories)
    typed, page = split_page(arguments)
    if name := typed.strip("\"'“”‘’` "):
        return _open_topic(formatter, found, name, page)
    if not found:
        return Result("topics_none", private=True, notices=items.waiting_notice(formatter.memories))
    return paginate("topics", found, _item, page, "/memory topics", Result("topics_more"), count=f"{len(found):,}")


def _find_topics(memories: VisibleMemories) -> list[_Topic]:
    """Return the topics, those with the most memories first. What was wrong counts for none."""
    facts = [fact for fact in memories.distinct_facts() if not memories.correction(fact)]
    # Entities have no names in a result that a room can see, and there are none without a model.
    mentions = [*_entity_mentions(memories, facts)] or _name_mentions([*facts, *memories.unlearned_messages()])
    own_names = {memories.name.casefold(), *memories.name.casefold().split()[:1]}
    found: dict[str, _Topic] = {}
    for name, type, entry in mentions:
        if name.casefold() not in own_names:
            found.setdefault(name.casefold(), _Topic(name, type)).entries[id(entry)] = entry
    return sorted(found.values(), key=lambda topic: (-len(topic.entries), (*_TYPES, "").index(topic.type), topic.name))


def _entity_mentions(memories: VisibleMemories, facts: list[Fact]) -> Iterator[_Mention]:
    for fact in facts:
        for uuid in (fact.subject,) if fact.relation == "IS_CALLED" else (fact.subject, fact.object):
            entity = memories.entities[uuid]
            if uuid not in memories.user_nodes and entity.name.strip() and fact.kind is not FactKind.INSTRUCTION:
                yield " ".join(entity.name.split()), next((t for t in _TYPES if t in entity.labels), ""), fact


def _name_mentions(entries: list[Message | Fact]) -> list[_Mention]:
    """Find names in the text: words that are capitalised in the middle of a sentence, or anywhere in a fact."""
    matches = [(match, entry) for entry in entries for match in _CAPITALISED.finditer(entry.text)]
    names = {match["name"] for match, entry in matches if match["inside"] is not None or isinstance(entry, Fact)}
    counts = Counter(match["name"] for match, _ in matches)
    # A word in capitals that is used once is more often emphasis than an acronym.
    names = {name for name in names if name.casefold() not in _NOT_NAMES and (counts[name] > 1 or not name.isupper())}
    return [(match["name"], "", entry) for match, entry in matches if match["name"] in names]


def _item(topic: _Topic) -> Item:
    labels = [Result(f"picture_{topic.type.lower()}")] if topic.type else []
    labels.append(Result("label_topic", {"count": f"{len(topic.entries):,}"}))
    actions = [Action(Result("button_open"), f'/memory topics "{topic.name}"')]
    if any(isinstance(entry, Fact) for entry in topic.entries.values()):
        actions.append(Action(Result("button_picture"), f'/memory graph "{topic.name}"'))
    return Item("", items.shorten(topic.name), "", labels=tuple(labels), actions=tuple(actions))


def _open_topic(formatter: ItemFormatter, found: list[_Topic], name: str, page: int) -> Result:
    """List the memories of the topic with this name, or else of all whose names contain it. Current ones go first."""
    chosen = [topic for topic in found if topic.name.casefold() == name.casefold()]
    chosen = chosen or [topic for topic in found if name.casefold() in topic.name.casefold()]
    if not chosen:
        raise CommandError("topic_unknown")

    def order(entry: Message | Fact) -> tuple[bool, int]:
        return isinstance(entry, Fact) and not formatter.memories.is_current(entry, formatter.now), -entry.id

    entries = sorted({key: entry for topic in chosen for key, entry in topic.entries.items()}.values(), key=order)
    title = items.shorten(chosen[0].name if len(chosen) == 1 else name)
    command = f'/memory topics "{name}"'
    return paginate("topic", entries, lambda entry: with_buttons(formatter.item(entry)), page, command, name=title)
