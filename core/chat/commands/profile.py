"""`/memory`: a person's memory as a profile, in sections."""

from collections import Counter
from dataclasses import replace

from core.chat import items
from core.chat.commands.context import CommandContext
from core.chat.items import ItemFormatter, paginate, split_page, with_buttons
from core.chat.results import Action, Item, Result
from core.domain.clock import format_date
from core.domain.records import BOT_KINDS, HOME_AND_JOB_RELATIONS, Fact, FactKind, ImportRow, Message, MessageKind
from core.domain.visible import VisibleMemories

PROFILE_SECTIONS = {
    "about": 4,
    "people": 2,
    "plans": 2,
    "instructions": 2,
    "other": 1,
    "past": 1,
    "notes": 1,
    "imports": 1,
    "messages": 1,
}
"""The sections in order, each with its weight in sharing the first page."""
_CORE_RELATIONS = ("IS_CALLED", *HOME_AND_JOB_RELATIONS)
"""These lead the profile, in this order."""

type _Entry = Message | Fact | ImportRow
type _Sections = dict[str, list[_Entry]]


async def overview(context: CommandContext, arguments: str) -> Result:
    formatter = await context.formatter()
    memories = formatter.memories
    notices = items.waiting_notice(memories)
    if notices and not context.has_model:
        notices = (Result("overview_no_model"),)
    if context.scope.paused:
        notices += (Result("overview_paused"),)
    stored = [m for m in memories.messages.values() if m.kind not in BOT_KINDS and not m.fleeting]
    if not stored:
        return Result("overview_empty", private=True, notices=notices)
    sections = _fact_sections(formatter) | _message_sections(memories)
    counts = {
        "facts": sum(len(sections[name]) for name in ("about", "people", "plans", "instructions", "other")),
        "ended": len(sections["past"]),
        "messages": len(stored),
    }
    chosen, _, rest = arguments.lower().partition(" ")
    if chosen not in sections:
        chosen, rest = "", arguments
    elif not sections[chosen]:
        return Result("overview_section_empty", private=True, notices=notices)
    result = paginate(
        "overview" if memories.facts else "overview_no_facts",
        _in_page_order({chosen: sections[chosen]} if chosen else sections),
        lambda pair: _item(formatter, *pair),
        split_page(rest)[1],
        f"/memory list {chosen}" if chosen else "/memory",
        *notices,
        Result("overview_more"),
        **{name: f"{count:,}" for name, count in counts.items()},
    )
    return result if chosen or sum(map(bool, sections.values())) == 1 else _link_sections(result, sections)


def _fact_sections(formatter: ItemFormatter) -> _Sections:
    memories, now = formatter.memories, formatter.now
    facts: dict[str, list[Fact]] = {name: [] for name in PROFILE_SECTIONS}
    for fact in sorted(memories.distinct_facts(), key=lambda fact: (not fact.core, -fact.id)):
        if not memories.correction(fact):
            facts[_section_of(memories, fact) if memories.is_current(fact, now) else "past"].append(fact)

    def prominence(fact: Fact) -> int:
        return (*_CORE_RELATIONS, fact.relation).index(fact.relation)

    # Who everyone is comes first, and then the facts about each of them.
    people = dict.fromkeys(_person_in(memories, fact) for fact in facts["people"])
    order = {person: number for number, person in enumerate(people)}
    facts["people"].sort(key=lambda f: (f.subject not in memories.user_nodes, order[_person_in(memories, f)]))
    facts["about"].sort(key=prominence)
    facts["plans"].sort(key=lambda fact: (fact.until is None, fact.until))
    facts["past"].sort(key=lambda fact: memories.end(fact) or fact.valid_at, reverse=True)
    return {name: list(section) for name, section in facts.items()}


def _section_of(memories: VisibleMemories, current_fact: Fact) -> str:
    if current_fact.kind is FactKind.PLAN:
        return "plans"
    if current_fact.kind is FactKind.INSTRUCTION:
        return "instructions"
    if _person_in(memories, current_fact):
        return "people"
    if current_fact.kind is FactKind.EVENT and not current_fact.core:
        return "past"
    return "about" if memories.user_nodes & {current_fact.subject, current_fact.object} else "other"


def _person_in(memories: VisibleMemories, fact: Fact) -> str | None:
    """Return the UUID of the other person whom a fact is about, if there is one."""
    for uuid in (fact.subject,) if fact.relation == "IS_CALLED" else (fact.subject, fact.object):
        if uuid not in memories.user_nodes and (fact.relation == "KNOWS" or "Person" in memories.entities[uuid].labels):
            return uuid
    return None


def _message_sections(memories: VisibleMemories) -> _Sections:
    def is_note(message: Message) -> bool:
        is_saved_quote = message.kind in (MessageKind.HEARD, MessageKind.FORWARDED) and not message.import_id
        parent = memories.messages.get(message.follows_id or 0)
        if parent and parent.kind is MessageKind.FORWARDED:  # A kept file is listed by its name, not by its passages.
            return False
        return (message.kind is MessageKind.NOTE or is_saved_quote) and not memories.correction(message)

    sections: _Sections = {
        "notes": [message for message in memories.messages.values() if is_note(message)],
        "imports": list(memories.imports),
        "messages": [m for m in memories.unlearned_messages() if m.kind is MessageKind.SAID and not m.import_id],
    }
    return {name: sorted(entries, key=lambda entry: -entry.id) for name, entries in sections.items()}


def _in_page_order(sections: _Sections) -> list[tuple[str, _Entry]]:
    """Put the start of every section on the first page, so that a long section hides no other. The rest follows."""
    places = [(name, number) for name, entries in sections.items() for number in range(len(entries))]
    first_page = set(sorted(places, key=lambda place: place[1] / PROFILE_SECTIONS[place[0]])[: items.PAGE_SIZE])
    return [(name, sections[name][number]) for name, number in sorted(places, key=lambda p: p not in first_page)]


def _item(formatter: ItemFormatter, section: str, entry: _Entry) -> Item:
    if not isinstance(entry, ImportRow):
        return with_buttons(formatter.item(entry, f"group_{section}"))
    return Item(
        f"i{entry.id}",
        entry.format,
        format_date(entry.imported_at, formatter.zone),
        labels=(Result("label_messages", {"count": f"{entry.messages:,}"}),),
        heading=Result(f"group_{section}"),
        actions=(items.forget_button(f"i{entry.id}"),),
    )


def _link_sections(page: Result, sections: _Sections) -> Result:
    """Add a button for each section that the page shows only in part."""
    shown = Counter(item.heading.key.removeprefix("group_") for item in page.items if item.heading)
    partial = [name for name, count in shown.items() if count < len(sections[name])]
    if not partial:
        return page
    buttons = [
        Action(Result(f"button_group_{name}", {"count": f"{len(sections[name]):,}"}), f"/memory list {name}")
        for name in partial
    ]
    return replace(page, actions=(*page.actions, *buttons), notices=(Result("overview_sections"), *page.notices))
