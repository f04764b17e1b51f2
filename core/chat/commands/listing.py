"""`/memory` and `/memory timeline`."""

from dataclasses import replace
from datetime import datetime

from core.chat.commands.context import CommandContext
from core.chat.items import ItemFormatter, paginate, split_page, with_buttons
from core.chat.results import Item, Result
from core.domain.clock import format_date
from core.domain.records import Fact, Message, MessageKind
from core.memory.visible import VisibleMemories, short_id
from core.storage.journal.imports import ImportRow

_GROUPS = {
    "Person": "group_people",
    "Place": "group_places",
    "Organisation": "group_work",
    "Project": "group_work",
    "Preference": "group_preferences",
    "Event": "group_events",
}
_ORDER = [*dict.fromkeys(_GROUPS.values()), "group_other", "group_notes", "group_imports", "group_waiting"]
_SEARCHED_CHARS = 20_000


async def overview(request: CommandContext, rest: str) -> Result:
    lister = await request.load_formatter()
    known = lister.known
    current = [fact for fact in known.facts.values() if known.is_current(fact, request.time)]
    own = [
        m
        for m in known.messages.values()
        if (m.kind is MessageKind.NOTE or not m.import_id) and not known.correction(m)
    ]
    waiting = known.waiting()
    entries: list[tuple[str, Message | Fact | ImportRow]] = [(_group(known, fact), fact) for fact in current]
    entries += [
        ("group_notes", m) for m in own if m.kind in (MessageKind.NOTE, MessageKind.HEARD, MessageKind.FORWARDED)
    ]
    entries += [("group_imports", each) for each in known.imports]
    entries += [("group_waiting", m) for m in waiting if m.kind is MessageKind.SAID and not m.import_id]
    entries.sort(key=lambda entry: (_ORDER.index(entry[0]), -entry[1].id))

    def item(entry: tuple[str, Message | Fact | ImportRow]) -> Item:
        group, listed = entry
        if isinstance(listed, ImportRow):
            size = (Result("label_messages", {"count": f"{listed.messages:,}"}),)
            found = Item(f"i{listed.id}", listed.format, format_date(listed.imported_at, request.zone), labels=size)
            return replace(found, heading=Result(group), actions=with_buttons(found).actions[1:])
        return with_buttons(lister.item(listed, group))

    stored = sum(
        m.kind not in (MessageKind.REPLY, MessageKind.NOTICE) and not m.fleeting for m in known.messages.values()
    )
    counts = {"facts": len(current), "ended": len(known.facts) - len(current), "messages": stored}
    notices = [Result("overview_waiting", {"count": f"{len(waiting):,}"})] if waiting else []
    notices += [Result("overview_paused")] if request.paused else []
    if not stored:
        return Result("overview_empty", private=True, notices=tuple(notices))
    args = {name: f"{count:,}" for name, count in counts.items()}
    return paginate(
        "overview", entries, item, split_page(rest)[1], "/memory", *notices, Result("overview_more"), **args
    )


async def timeline(request: CommandContext, rest: str) -> Result:
    words, page = split_page(rest, bare=False)
    lister = await request.load_formatter()
    known = lister.known
    entries: list[Message | Fact] = [*known.facts.values(), *known.waiting()]
    if words:
        found = await request.recall.search(replace(request.query(words), include_ended=True, budget=_SEARCHED_CHARS))
        ids = {memory.id for memory in found}
        entries = _with_their_history(known, [entry for entry in entries if short_id(entry) in ids])
    if not entries:
        return Result("timeline_nothing" if words else "overview_empty", private=True)
    command = f"/memory timeline {words}".rstrip()
    return paginate("timeline", sorted(entries, key=_start), lambda entry: _span(lister, entry), page, command)


def _group(known: VisibleMemories, fact: Fact) -> str:
    """By the type of what the fact says something about: its object if the person is the subject."""
    about = [known.entities[uuid] for uuid in (fact.subject, fact.object) if uuid not in known.user_nodes]
    if fact.relation == "PREFERS" and fact.subject in known.user_nodes:
        return _GROUPS["Preference"]
    return next((_GROUPS[label] for entity in about for label in entity.labels if label in _GROUPS), "group_other")


def _with_their_history(known: VisibleMemories, entries: list[Message | Fact]) -> list[Message | Fact]:
    """With the facts that ended them and those that they ended, so that `Seoul` shows Busan too."""
    found = {short_id(entry): entry for entry in entries}
    steps = [(fact, later) for fact in known.facts.values() for later in known.ended_by(fact)]
    while new := [step for step in steps if (short_id(step[0]) in found) != (short_id(step[1]) in found)]:
        found |= {short_id(fact): fact for step in new for fact in step}
    return [
        *found.values(),
        *(note for e in found.values() if (note := known.correction(e)) and short_id(note) not in found),
    ]


def _start(entry: Message | Fact) -> tuple[datetime, int]:
    return (entry.valid_at if isinstance(entry, Fact) else entry.said_at), entry.id


def _span(lister: ItemFormatter, entry: Message | Fact) -> Item:
    item = with_buttons(lister.item(entry))
    if lister.known.correction(entry):
        return item
    if isinstance(entry, Message):
        return replace(item, labels=(*item.labels, Result("label_waiting"))) if entry.learned is None else item
    end = lister.known.end(entry)
    span = {"start": item.date, "end": format_date(end, lister.zone) if end else ""}
    return replace(item, date="", labels=(Result("label_span" if end else "label_since", span),))
