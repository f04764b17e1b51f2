"""`/memory` and `/memory timeline`."""

from dataclasses import replace
from datetime import datetime

from core.clock import day
from core.commands.paging import paged, split_page
from core.commands.request import Request
from core.journal.imports import ImportRow
from core.journal.records import Fact, Kind, Message
from core.memory.listing.items import Lister, with_buttons
from core.memory.listing.known import Known, id_of
from core.results import Item, Result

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


async def overview(request: Request, rest: str) -> Result:
    lister = await request.lister()
    known = lister.known
    current = [fact for fact in known.facts.values() if known.is_current(fact, request.time)]
    own = [m for m in known.messages.values() if (m.kind is Kind.NOTE or not m.import_id) and not known.correction(m)]
    waiting = known.waiting()
    entries: list[tuple[str, Message | Fact | ImportRow]] = [(_group(known, fact), fact) for fact in current]
    entries += [("group_notes", m) for m in own if m.kind in (Kind.NOTE, Kind.HEARD, Kind.FORWARDED)]
    entries += [("group_imports", each) for each in known.imports]
    entries += [("group_waiting", m) for m in waiting if m.kind is Kind.SAID and not m.import_id]
    entries.sort(key=lambda entry: (_ORDER.index(entry[0]), -entry[1].id))

    def item(entry: tuple[str, Message | Fact | ImportRow]) -> Item:
        group, listed = entry
        if isinstance(listed, ImportRow):
            size = (Result("label_messages", {"count": f"{listed.messages:,}"}),)
            found = Item(f"i{listed.id}", listed.format, day(listed.imported_at, request.zone), labels=size)
            return replace(found, heading=Result(group), actions=with_buttons(found).actions[1:])
        return with_buttons(lister.item(listed, group))

    stored = sum(m.kind not in (Kind.REPLY, Kind.NOTICE) and not m.fleeting for m in known.messages.values())
    counts = {"facts": len(current), "ended": len(known.facts) - len(current), "messages": stored}
    notices = [Result("overview_waiting", {"count": f"{len(waiting):,}"})] if waiting else []
    notices += [Result("overview_paused")] if request.paused else []
    if not stored:
        return Result("overview_empty", private=True, notices=tuple(notices))
    args = {name: f"{count:,}" for name, count in counts.items()}
    return paged("overview", entries, item, split_page(rest)[1], "/memory", *notices, Result("overview_more"), **args)


async def timeline(request: Request, rest: str) -> Result:
    words, page = split_page(rest, bare=False)
    lister = await request.lister()
    known = lister.known
    entries: list[Message | Fact] = [*known.facts.values(), *known.waiting()]
    if words:
        found = await request.recall.search(replace(request.query(words), with_ended=True, budget=_SEARCHED_CHARS))
        ids = {memory.id for memory in found}
        entries = _with_their_history(known, [entry for entry in entries if id_of(entry) in ids])
    if not entries:
        return Result("timeline_nothing" if words else "overview_empty", private=True)
    command = f"/memory timeline {words}".rstrip()
    return paged("timeline", sorted(entries, key=_start), lambda entry: _span(lister, entry), page, command)


def _group(known: Known, fact: Fact) -> str:
    """By the type of what the fact says something about: its object if the person is the subject."""
    about = [known.entities[uuid] for uuid in (fact.subject, fact.object) if uuid not in known.user_nodes]
    if fact.relation == "PREFERS" and fact.subject in known.user_nodes:
        return _GROUPS["Preference"]
    return next((_GROUPS[label] for entity in about for label in entity.labels if label in _GROUPS), "group_other")


def _with_their_history(known: Known, entries: list[Message | Fact]) -> list[Message | Fact]:
    """With the facts that ended them and those that they ended, so that `Seoul` shows Busan too."""
    found = {id_of(entry): entry for entry in entries}
    steps = [(fact, later) for fact in known.facts.values() for later in known.ended_by(fact)]
    while new := [step for step in steps if (id_of(step[0]) in found) != (id_of(step[1]) in found)]:
        found |= {id_of(fact): fact for step in new for fact in step}
    return [
        *found.values(),
        *(note for e in found.values() if (note := known.correction(e)) and id_of(note) not in found),
    ]


def _start(entry: Message | Fact) -> tuple[datetime, int]:
    return (entry.valid_at if isinstance(entry, Fact) else entry.said_at), entry.id


def _span(lister: Lister, entry: Message | Fact) -> Item:
    item = with_buttons(lister.item(entry))
    if lister.known.correction(entry):
        return item
    if isinstance(entry, Message):
        return replace(item, labels=(*item.labels, Result("label_waiting"))) if entry.learned is None else item
    end = lister.known.end(entry)
    span = {"start": item.date, "end": day(end, lister.zone) if end else ""}
    return replace(item, date="", labels=(Result("label_span" if end else "label_since", span),))
