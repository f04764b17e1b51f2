"""Messages and facts as the items of a list."""

from dataclasses import dataclass, replace
from datetime import datetime

from core.clock import day
from core.journal.records import Fact, Kind, Message
from core.memory.listing.known import Known, id_of
from core.memory.provenance.rewording import with_name
from core.results import Action, Item, Result

LISTED_CHARS = 300
_LABELLED = (Kind.NOTE, Kind.ROOM_NOTE, Kind.FORWARDED, Kind.REPLY)


def of_message(message: Message, zone: str, most: int = LISTED_CHARS) -> Item:
    labels = (Result(f"label_{message.kind}"),) if message.kind in _LABELLED else ()
    text = message.text if len(message.text) <= most else message.text[: most - 1] + "…"
    return Item(id_of(message), text, day(message.said_at, zone), message.speaker, labels)


def with_buttons(item: Item) -> Item:
    why = Action(Result("button_why"), f"/memory why {item.id}")
    return replace(item, actions=(why, Action(Result("button_forget"), f"/forget ask {item.id}", dangerous=True)))


@dataclass(frozen=True)
class Lister:
    known: Known
    now: datetime
    zone: str

    def item(self, entry: Message | Fact, heading: str = "", most: int = LISTED_CHARS) -> Item:
        if isinstance(entry, Fact):
            item = Item(id_of(entry), with_name(entry, self.known.name), day(entry.valid_at, self.zone))
        else:
            item = of_message(entry, self.zone, most)
        return replace(
            item, labels=(*item.labels, *self._standing(entry)), heading=Result(heading) if heading else None
        )

    def _standing(self, entry: Message | Fact) -> list[Result]:
        if correction := self.known.correction(entry):
            return [Result("label_corrected", {"id": id_of(correction)})]
        if isinstance(entry, Fact) and (end := self.known.end(entry)):
            return [Result("label_ended" if end <= self.now else "label_ends", {"date": day(end, self.zone)})]
        return []
