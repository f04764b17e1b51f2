"""Show memories as lists of items, a page at a time. The chat commands, the command line and MCP all use these."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime

from core.chat.results import Action, Item, Result
from core.domain.clock import format_date
from core.domain.memories import ErasureExtent, ErasureProposal, Memory, MemoryRefusal, Scope, short_id
from core.domain.records import EndReason, Fact, FactKind, Message, MessageKind, personalize_fact
from core.domain.visible import VisibleMemories

PAGE_SIZE = 10
MAX_ITEM_CHARS = 300
_MAX_LABEL_CHARS = 100
_LABELLED_KINDS = (
    "fact",
    MessageKind.NOTE,
    MessageKind.ROOM_NOTE,
    MessageKind.FORWARDED,
    MessageKind.REPLY,
    MessageKind.REMINDER,
)
_PAGE_NUMBER = re.compile(r"(.*?) ?(?:\bpage ?|^)(\d{1,4})", re.IGNORECASE | re.DOTALL)


def shorten(text: str, max_chars: int = MAX_ITEM_CHARS) -> str:
    return text if len(text) <= max_chars else text[: max_chars - 1] + "…"


def message_item(message: Message, zone: str, max_chars: int = MAX_ITEM_CHARS) -> Item:
    text = shorten(message.text, max_chars)
    return Item(short_id(message), text, format_date(message.said_at, zone), message.speaker, _kind_label(message))


def post_item(message: Message, channel: str, zone: str) -> Item:
    """Show a message of a channel's memory, with its channel and its link."""
    return replace(message_item(message, zone), labels=(_channel_label(channel),), link=message.link)


def memory_item(memory: Memory, now: datetime, zone: str) -> Item:
    labels = _kind_label(memory)
    if memory.end and memory.kind == "fact":
        labels += (_end_label(memory.end, memory.end_reason, now, zone),)
    elif memory.end:
        key = "label_outdated_wrong" if memory.end_reason == EndReason.WRONG else "label_outdated"
        labels += (Result(key, {"date": format_date(memory.end, zone)}),)
    for fact in memory.ended_facts:
        key = "label_part_wrong" if fact.end_reason == EndReason.WRONG else "label_part_ended"
        labels += (Result(key, {"text": shorten(fact.text, _MAX_LABEL_CHARS)}),)
    if memory.channel:
        labels += (_channel_label(memory.channel),)
    return Item(memory.id, memory.text, format_date(memory.time, zone), memory.speaker, labels, memory.link)


def forget_button(memory_id: str) -> Action:
    return Action(Result("button_forget"), f"/forget ask {memory_id}", dangerous=True)


def with_buttons(item: Item) -> Item:
    return replace(item, actions=(Action(Result("button_why"), f"/memory why {item.id}"), forget_button(item.id)))


@dataclass(frozen=True)
class ItemFormatter:
    """Makes items that say whether a memory has ended or was corrected."""

    memories: VisibleMemories
    now: datetime
    zone: str

    def item(self, entry: Message | Fact, heading: str = "", max_chars: int = MAX_ITEM_CHARS) -> Item:
        source = self.memories.messages.get(entry.message_id) if isinstance(entry, Fact) else entry
        channel = self.memories.channel_names.get(source.account_id) if source else None
        if isinstance(entry, Fact):
            text = entry.text if channel else personalize_fact(entry, self.memories.name)
            item = Item(short_id(entry), text, format_date(entry.valid_at, self.zone))
        else:
            item = message_item(entry, self.zone, max_chars)
        if source and channel:
            item = replace(item, speaker=source.speaker, link=source.link, labels=(_channel_label(channel),))
        return replace(item, labels=(*item.labels, *self._status(entry)), heading=Result(heading) if heading else None)

    def timeline_item(self, entry: Message | Fact) -> Item:
        item = with_buttons(self.item(entry))
        if self.memories.correction(entry):
            return item
        if isinstance(entry, Message):
            return replace(item, labels=(*item.labels, Result("label_waiting"))) if entry.learned is None else item
        if entry.kind in (FactKind.EVENT, FactKind.PLAN):
            return item
        end = self.memories.end(entry)
        where = (label for label in item.labels if label.key == "label_channel")
        span = {"start": item.date, "end": format_date(end, self.zone) if end else ""}
        return replace(item, date="", labels=(Result("label_span" if end else "label_since", span), *where))

    def _status(self, entry: Message | Fact) -> list[Result]:
        if correction := self.memories.correction(entry):
            corrected = Result("label_corrected", {"id": short_id(correction)})
            return [Result("label_wrong"), corrected] if isinstance(entry, Fact) else [corrected]
        if isinstance(entry, Message):
            return []
        if not (end := self.memories.end(entry)):
            is_imported = entry.kind is FactKind.INSTRUCTION and all(m.import_id for m in self.memories.sources(entry))
            return [Result("label_not_followed")] if is_imported else []
        if entry.kind is FactKind.PLAN and end > self.now:
            return []  # The plan's text has its date.
        return [_end_label(end, self.memories.end_reason(entry), self.now, self.zone)]


def split_page(text: str, *, bare: bool = True) -> tuple[str, int]:
    """Split `tea page 2` into the words and the page. With `bare`, a number alone is a page too."""
    text = " ".join(text.split())
    match = _PAGE_NUMBER.fullmatch(text)
    return (match[1], int(match[2])) if match and (bare or not text.isdigit()) else (text, 1)


def paginate[T](
    key: str, entries: Sequence[T], to_item: Callable[[T], Item], page: int, command: str, *notices: Result, **args: str
) -> Result:
    """A page past the end shows the last page, since a list may have shrunk since its buttons were posted."""
    last = max(1, math.ceil(len(entries) / PAGE_SIZE))
    page = min(max(page, 1), last)
    items = tuple(map(to_item, entries[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]))
    neighbours = [("button_previous", page - 1), ("button_next", page + 1)]
    actions = tuple(Action(Result(label), f"{command} page {to}") for label, to in neighbours if 1 <= to <= last)
    position = {"page": str(page), "last": str(last), "next": str(page + 1)}
    footer = [Result("page_last" if page == last else "page", position)] if last > 1 else []
    return Result(key, args, items, private=True, notices=(*footer, *notices), actions=actions)


def recall_result(memories: Sequence[Memory], scope: Scope, as_of: datetime | None = None) -> Result:
    listed = sorted(memories, key=lambda memory: memory.is_approximate)[:PAGE_SIZE]
    items = tuple(with_buttons(memory_item(memory, as_of or scope.time, scope.zone)) for memory in listed)
    if as_of and items:
        return Result("recalled_as_of", {"date": format_date(as_of, scope.zone)}, items, private=True)
    if not items:
        return Result("recalled_nothing", private=True)
    return Result("recalled_closest" if listed[0].is_approximate else "recalled", items=items, private=True)


def timeline_result(
    entries: Sequence[Message | Fact], memories: VisibleMemories, scope: Scope, topic: str, page: int
) -> Result:
    if not entries:
        return Result("timeline_nothing" if topic else "overview_empty", private=True)
    formatter = ItemFormatter(memories, scope.time, scope.zone)
    return paginate("timeline", entries, formatter.timeline_item, page, f"/memory timeline {topic}".rstrip())


def waiting_notice(memories: VisibleMemories) -> tuple[Result, ...]:
    count = len(memories.unlearned_messages())
    return (Result("overview_waiting", {"count": f"{count:,}"}),) if count else ()


def saved_result(memory_id: str, scope: Scope, *, is_copy: bool = False) -> Result:
    """A copy of a message may hold somebody else's words, which cannot be shared."""
    key = "remembered_more_private" if scope.room.is_private else "remembered_more"
    more = Result("remembered_copy" if is_copy else key, {"id": memory_id})
    return Result(f"remembered_{scope.room.kind}", notices=(more,))


def erased_result(is_complete: bool, extent: ErasureExtent | None = None) -> Result:
    notices = _extent_notices("erased_with", extent)
    return Result("erased" if is_complete else "erased_but_graph", private=True, notices=notices)


def _extent_notices(key: str, extent: ErasureExtent | None) -> tuple[Result, ...]:
    if extent is None:
        return ()
    counts = asdict(extent)
    if not any(counts.values()):
        return (Result(f"{key}_nothing"),)
    return (Result(key, {name: f"{count:,}" for name, count in counts.items()}),)


def refusal_result(refusal: MemoryRefusal) -> Result:
    return Result(refusal.reason.value, refusal.details, private=True)


def proposal_result(proposal: ErasureProposal, formatter: ItemFormatter) -> Result:
    items = [formatter.item(entry) for entry in proposal.entries[:PAGE_SIZE]]
    items += [Item(f"i{row.id}", row.format, "") for row in proposal.imports]
    notices = [*_extent_notices("forget_with", proposal.extent), Result("forget_confirm")]
    if (hidden := len(proposal.entries) - PAGE_SIZE) > 0:
        notices.insert(0, Result("forget_more", {"count": f"{hidden:,}"}))
    buttons = erasure_buttons(proposal)
    return Result("forget_matches", items=tuple(items), private=True, notices=tuple(notices), actions=buttons)


def erasure_buttons(proposal: ErasureProposal) -> tuple[Action, ...]:
    erase = Action(Result("button_erase"), f"/forget yes {proposal.number}", dangerous=True)
    return erase, Action(Result("button_keep"), f"/forget no {proposal.number}")


def _end_label(end: datetime, reason: str, now: datetime, zone: str) -> Result:
    if reason == EndReason.WRONG:
        return Result("label_wrong")
    return Result("label_ends" if end > now else f"label_{reason or 'ended'}", {"date": format_date(end, zone)})


def _channel_label(name: str) -> Result:
    return Result("label_channel", {"name": name})


def _kind_label(entry: Message | Memory) -> tuple[Result, ...]:
    if entry.is_kept_file:
        return (Result("label_file"),)
    return (Result(f"label_{entry.kind}"),) if entry.kind in _LABELLED_KINDS else ()
