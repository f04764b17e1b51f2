"""The commands that show memory: `/recall`, and `/memory timeline`, `why`, `notes` and `graph`."""

import asyncio
import logging
from dataclasses import replace

from core.chat import items
from core.chat.commands.context import CommandContext, CommandError, parse_one_id
from core.chat.items import ItemFormatter, message_item, paginate, split_page, with_buttons
from core.chat.picture.outline import build_outline
from core.chat.results import File, Item, Result
from core.domain.clock import format_date, format_time
from core.domain.dates import split_as_of
from core.domain.errors import InputError
from core.domain.memories import RoomNote, Source, short_id
from core.domain.records import BOT_KINDS, Fact, FactKind, Message, MessageKind

log = logging.getLogger(__name__)

_MAX_QUOTE_CHARS = 1500


async def show_help(context: CommandContext, arguments: str) -> Result:
    return Result("help", private=True)


async def recall(context: CommandContext, arguments: str) -> Result:
    try:
        words, as_of = split_as_of(arguments, context.scope.zone)
    except InputError:
        raise CommandError("recall_bad_date") from None
    if not (words or as_of):
        raise CommandError("recall_usage")
    found = await context.search(context.scope, words, as_of)
    return items.recall_result(found, context.scope, as_of)


async def timeline(context: CommandContext, arguments: str) -> Result:
    topic, page = split_page(arguments, bare=False)
    entries, memories = await context.memory.timeline(context.scope, topic)
    return items.timeline_result(entries, memories, context.scope, topic, page)


async def room_notes(context: CommandContext, arguments: str) -> Result:
    def to_item(note: RoomNote) -> Item:
        labels = (Result("label_workspace_wide"),) if note.is_workspace_wide else ()
        return replace(with_buttons(message_item(note.message, context.scope.zone)), speaker=note.author, labels=labels)

    notes = await context.memory.room_notes(context.scope)
    if not notes:
        return Result("notes_none", private=True)
    return paginate("notes", notes, to_item, split_page(arguments)[1], "/memory notes")


async def why(context: CommandContext, arguments: str) -> Result:
    """Show where a memory comes from, or which memories a reply used."""
    typed_id, page = split_page(arguments)
    entry: Message | Fact | None
    if typed_id:
        selection = await context.memory.select(context.scope, [parse_one_id(typed_id, "why_usage")])
        entry = selection.facts[0] if selection.facts else selection.messages[0]
    elif (entry := await context.memory.last_reply(context.scope)) is None:
        raise CommandError("why_no_answer")
    if isinstance(entry, Message) and entry.kind in BOT_KINDS:
        return await _explain_reply(context, short_id(entry), page)

    entry_id = short_id(entry)
    formatter = await context.formatter([entry_id])
    if isinstance(entry, Fact):
        shown, summary = _explain_fact(formatter, entry)
        source = formatter.memories.messages[entry.message_id]
    else:
        shown, summary = _explain_message(formatter, entry)
        source = entry
    if correction := formatter.memories.correction(entry):
        shown.append(_quote(formatter, correction, "why_correction"))
    audience = Result("used_room_note" if source.kind is MessageKind.ROOM_NOTE else f"used_{source.audience.kind}")
    if source.is_channel_memory:
        audience = Result("used_channel")
        if isinstance(entry, Fact):
            shown += [formatter.item(earlier, "why_replaced") for earlier in formatter.memories.ended(entry)]
            summary = Result("why_channel_fact", summary.args)
    result = paginate("why", shown, lambda item: item, page, f"/memory why {entry_id}", summary, audience, id=entry_id)
    return replace(result, actions=(*result.actions, items.forget_button(entry_id)))


async def _explain_reply(context: CommandContext, reply_id: str, page: int) -> Result:
    def to_item(source: Source) -> Item:
        item = replace(message_item(source.message, context.scope.zone), link=source.message.link)
        if source.author is None:
            return with_buttons(item)
        if source.message.is_channel_memory:
            return item
        return replace(item, id="", speaker="" if source.message.kind is MessageKind.REPLY else source.author)

    sources = await context.memory.reply_sources(context.scope, reply_id)
    if not sources:
        return Result("why_answer_alone", private=True)
    return paginate("why_answer", sources, to_item, page, f"/memory why {reply_id}")


def _explain_fact(formatter: ItemFormatter, fact: Fact) -> tuple[list[Item], Result]:
    memories = formatter.memories
    shown = [
        formatter.item(fact),
        *(_quote(formatter, source, "why_sources") for source in memories.sources(fact)),
        *(formatter.item(later, "why_ended_by") for later in memories.ended_by(fact)),
    ]
    if not memories.ended_by(fact):
        causes = (ending.message_id for ending in fact.endings if not ending.is_correction)
        shown += [_quote(formatter, memories.messages[cause], "why_ending") for cause in causes]
    end = memories.end(fact)
    key = "why_plan" if fact.kind is FactKind.PLAN else "why_fact_ended" if end else "why_fact"
    times = {"learned": fact.learned_at, "start": fact.valid_at, "end": end or fact.valid_at}
    details = {"id": short_id(fact)} | {name: format_time(time, formatter.zone) for name, time in times.items()}
    return shown, Result("why_fact_corrected" if memories.correction(fact) else key, details)


def _explain_message(formatter: ItemFormatter, message: Message) -> tuple[list[Item], Result]:
    learned = [fact for fact in formatter.memories.facts.values() if message.id in fact.sources]
    shown = [_quote(formatter, message, ""), *(formatter.item(fact, "why_learned") for fact in learned)]
    return shown, Result("why_waiting" if message in formatter.memories.unlearned_messages() else "why_message")


def _quote(formatter: ItemFormatter, message: Message, heading: str) -> Item:
    item = formatter.item(message, heading, _MAX_QUOTE_CHARS)
    labels = [Result("label_said", {"time": format_time(message.said_at, formatter.zone)}), *item.labels]
    if message.import_id:
        labels.append(Result("label_import", {"id": f"i{message.import_id}"}))
    return replace(item, date="", labels=tuple(labels), link=message.link)


async def graph(context: CommandContext, arguments: str) -> Result:
    formatter = await context.formatter()
    if not formatter.memories.facts:
        return Result("graph_empty", private=True, notices=items.waiting_notice(formatter.memories))
    return await asyncio.to_thread(_draw_graph, context, formatter, arguments.strip("\"'“”‘’` "))


def _draw_graph(context: CommandContext, formatter: ItemFormatter, words: str) -> Result:
    from core.chat.picture.drawing import draw_picture

    # An entity's name may come from any room, so the picture shows names only in a private result.
    outline = build_outline(formatter, words, named=context.scope.audience.is_private)
    if outline is None:
        return Result("graph_nothing", private=True)
    picture = draw_picture(outline, context.scope.locale, formatter.zone)
    notices = [Result("graph_partial")] if outline.shown < outline.total else []
    if picture.has_missing_glyphs:
        log.warning("A picture has letters that no installed font can show. Install Noto Sans CJK.")
        notices.append(Result("graph_needs_font"))
    counts = {"shown": f"{outline.shown:,}", "total": f"{len(formatter.memories.facts):,}"}
    file = File(f"whilom-graph-{format_date(formatter.now, formatter.zone)}.png", picture.png)
    return Result("graph", counts, private=True, notices=tuple(notices), file=file)
