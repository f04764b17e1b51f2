"""`/memory why`: where a memory comes from, and what an answer drew on."""

from dataclasses import replace
from datetime import datetime

from core.chat.commands.context import CommandContext, CommandError
from core.chat.items import ItemFormatter, message_item, paginate, split_page, with_buttons
from core.chat.results import Item, Result
from core.domain import words
from core.domain.clock import local
from core.domain.records import Fact, Message, MessageKind
from core.memory.visible import short_id
from core.storage.journal import Db, accounts, messages, rooms

_QUOTED_CHARS = 1500


async def why(request: CommandContext, rest: str) -> Result:
    typed, page = split_page(rest)
    entry = await request.one(typed, "why_usage") if typed else await request.journal.read(_last_answer, request)
    if isinstance(entry, Message) and entry.kind in (MessageKind.REPLY, MessageKind.NOTICE):
        drew_on = await request.journal.read(_drew_on, request, entry)
        if not drew_on:
            return Result("why_answer_alone", private=True)
        return paginate("why_answer", drew_on, lambda item: item, page, f"/memory why {short_id(entry)}")
    lister = await request.load_formatter()
    known = lister.known
    if isinstance(entry, Fact):
        items = [lister.item(entry), *(_quote(lister, source, "why_sources") for source in known.sources(entry))]
        items += [lister.item(later, "why_ended_by") for later in known.ended_by(entry)]
        end = known.end(entry)
        times = {"learned": entry.learned_at, "start": entry.valid_at, "end": end or entry.valid_at}
        key = "why_fact_corrected" if known.correction(entry) else "why_fact_ended" if end else "why_fact"
        notice = Result(
            key, {"id": short_id(entry), **{name: _clock(time, request.zone) for name, time in times.items()}}
        )
    else:
        learned = [fact for fact in known.facts.values() if entry.id in fact.sources]
        items = [_quote(lister, entry, ""), *(lister.item(fact, "why_learned") for fact in learned)]
        notice = Result("why_waiting" if entry in known.waiting() else "why_message")
    if correction := known.correction(entry):
        items.append(_quote(lister, correction, "why_correction"))
    worded = known.messages[entry.message_id] if isinstance(entry, Fact) else entry
    used = Result("used_room_note" if worded.kind is MessageKind.ROOM_NOTE else f"used_{worded.audience.kind}")
    result = paginate(
        "why", items, lambda item: item, page, f"/memory why {short_id(entry)}", notice, used, id=short_id(entry)
    )
    return replace(result, actions=(*result.actions, *with_buttons(items[0]).actions[1:]))


def _quote(lister: ItemFormatter, message: Message, heading: str) -> Item:
    said = Result("label_said", {"time": _clock(message.said_at, lister.zone)})
    item = lister.item(message, heading, _QUOTED_CHARS)
    imported = [Result("label_import", {"id": f"i{message.import_id}"})] if message.import_id else []
    return replace(item, date="", labels=(said, *item.labels, *imported), link=message.link)


def _clock(time: datetime, zone: str) -> str:
    return f"{local(time, zone):%Y-%m-%d %H:%M}"


def _last_answer(db: Db, request: CommandContext) -> Message:
    """In this conversation, or else anywhere: a slash command does not know of the thread beside it."""
    for conversation in (request.conversation, None):
        answer = messages.last_answer(db, request.account_id, conversation)
        if answer and (request.readers.is_private or answer.audience == request.audience):
            return answer
    raise CommandError("why_no_answer")


def _drew_on(db: Db, request: CommandContext, answer: Message) -> list[Item]:
    """What shares most words with the exchange comes first. Another's words are shown where they were heard."""
    asked = messages.question_of(db, answer.id)
    person = {account.id for account in accounts.readable_accounts(db, request.account_id, request.readers)}
    notes = rooms.visible_room_notes(db, request.audience)
    exchange = set(words.tokenize(f"{answer.text} {asked.text if asked else ''}"))

    def shown(source: Message) -> bool:
        if source.account_id in person:
            return source != asked and request.viewer.may_see(source)
        return source in notes if source.kind is MessageKind.ROOM_NOTE else source.audience == request.audience

    def item(source: Message) -> Item:
        found = replace(message_item(source, request.zone), link=source.link)
        if source.account_id in person:
            return with_buttons(found)
        return replace(
            found, id="", speaker="" if source.kind is MessageKind.REPLY else accounts.get(db, source.account_id).name
        )

    def nearness(source: Message) -> tuple[bool, int, int]:
        return source.kind is not MessageKind.REPLY, len(exchange.intersection(words.tokenize(source.text))), source.id

    return list(map(item, sorted(filter(shown, messages.prompt_sources_of(db, answer.id)), key=nearness, reverse=True)))
