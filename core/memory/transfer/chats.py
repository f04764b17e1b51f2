"""Turn a reader's messages into entries. A long history is checked whole first, and then read again in parts."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from itertools import chain

from core.domain.accounts import MAX_NAME_CHARS
from core.domain.audience import RoomKind
from core.domain.dates import is_time, parse_times
from core.domain.errors import InputError
from core.domain.records import MessageKind
from core.memory.transfer import limits
from core.memory.transfer.contents import Channel, Entry, ImportFormat, ParsedFile, ParseOptions, Skip
from core.memory.transfer.formats.base import Turn, Turns
from core.memory.transfer.speakers import Speakers

_MAX_UNREAD_FIELDS = 100
_NOT_FOR_ROOMS = {RoomKind.DM: Skip.DIRECT_MESSAGE, RoomKind.OUTSIDERS: Skip.OUTSIDERS}
_NUMERIC_DATE = re.compile(r"(?<![\d:+./-])\d\d? ?([-/.]) ?\d\d? ?\1 ?\d{1,4}")
"""A date whose order of day and month other dates in the file may decide."""


def read_chat(
    format: ImportFormat, read: Callable[[], Turns], options: ParseOptions, *, in_parts: bool
) -> Iterator[ParsedFile]:
    """Yield the chat whole, or with `in_parts` in one or more parts. Any error is raised before the first part."""
    chat = _Chat(format, options)
    if not in_parts:
        yield chat.to_file(list(chat.survey(limits.limit_count(read(), "messages"))))
        return
    parts = _split(chat.survey(read()))
    first = next(parts, [])
    if (second := next(parts, None)) is None:
        yield chat.to_file(first)
        return
    chat.check(chain(first, second))
    del first, second
    chat.check(chain.from_iterable(parts))
    for part in _split(turn for turn in read() if isinstance(turn, Turn) and _has_words(turn)):
        yield chat.to_file(part)


class _Chat:
    """What must be known of a whole chat before any part of it is converted."""

    def __init__(self, format: ImportFormat, options: ParseOptions) -> None:
        self._format = format
        self._options = options
        self._speakers = Speakers(format, options)
        self._skipped: Counter[Skip] = Counter()
        self._without_text = 0
        self._channels: dict[str, Channel] = {}
        self._unread: dict[str, None] = {}
        self._dates: dict[str, tuple[str, object]] = {}
        """The first time on each day that is written in numbers, with its location."""

    def survey(self, turns: Turns) -> Iterator[Turn]:
        """Yield the turns that have words, and note their speakers and what is skipped."""
        for turn in turns:
            if isinstance(turn, Skip):
                self._skipped[turn] += 1
                continue
            self._speakers.add(turn)
            if turn.unread and len(self._unread) < _MAX_UNREAD_FIELDS:
                self._unread |= dict.fromkeys(turn.unread)
            if not _has_words(turn):
                self._without_text += 1
                continue
            if turn.post and turn.post.channel.kind not in _NOT_FOR_ROOMS:
                self._channels.setdefault(turn.post.channel.id, turn.post.channel)
            yield turn
        if not self._options.for_rooms or self._format is ImportFormat.MEM0:
            self._speakers.find_person()
        elif self._options.speaker:
            raise InputError(
                "--speaker is for one person's import. In a room, each speaker is an author. Leave it out."
            )

    def check(self, turns: Iterable[Turn]) -> None:
        """Raise now what converting these turns would raise later, when earlier parts have been stored."""
        for turn in turns:
            limits.check_length(f"{turn.place}: a message", max(map(len, _texts(turn))))
            if _needs_parsing(turn) and not is_time(turn.time):
                parse_times([(turn.place, turn.time)], None)
            if isinstance(turn.time, str) and (date := _NUMERIC_DATE.search(turn.time)):
                self._dates.setdefault(date[0], (turn.place, turn.time))

    def to_file(self, turns: list[Turn]) -> ParsedFile:
        raw_times = [*self._dates.values(), *((turn.place, turn.time) for turn in turns if _needs_parsing(turn))]
        times = iter(parse_times(raw_times, self._options.date_order)[len(self._dates) :])
        entries: list[Entry] = []
        for turn in turns:
            time = next(times) if _needs_parsing(turn) else turn.time
            if reason := self._reason_to_skip(turn):
                self._skipped[reason] += 1
            else:
                entries += self._entries(turn, time if isinstance(time, datetime) else None)
        return ParsedFile(
            self._format,
            entries,
            self._speakers.person,
            self._without_text,
            list(self._unread),
            skipped=dict(self._skipped),
            channels=list(self._channels.values()),
        )

    def _reason_to_skip(self, turn: Turn) -> Skip | None:
        channel, person = turn.post and turn.post.channel, self._speakers.person_key
        if channel and self._options.for_rooms:
            return _NOT_FOR_ROOMS.get(channel.kind)
        if channel and channel.members is not None and person not in channel.members:
            return Skip.NOT_A_MEMBER
        if self._format is ImportFormat.MEM0 and person and self._speakers.kind(turn) is not MessageKind.SAID:
            return Skip.OTHER_USER
        return None

    def _entries(self, turn: Turn, time: datetime | None) -> Iterator[Entry]:
        kind, speaker = self._speakers.kind(turn), self._speakers.name(turn)[:MAX_NAME_CHARS]
        if self._format is ImportFormat.MEM0:
            kind, speaker = MessageKind.NOTE, ""
        conversation, source_id = turn.conversation[: limits.MAX_ID_CHARS], turn.source_id[: limits.MAX_ID_CHARS]
        entry = Entry(kind, turn.text, time, speaker, conversation, source_id or None, turn.place)
        if self._options.for_rooms:
            yield replace(entry, post=turn.post, forwarded=turn.forwarded)
            return
        if turn.text:
            yield entry
        for forward in turn.forwarded:
            yield replace(entry, kind=MessageKind.FORWARDED, text=forward.text, speaker=forward.author[:MAX_NAME_CHARS])


def _texts(turn: Turn) -> list[str]:
    return [turn.text, *(forward.text for forward in turn.forwarded)]


def _has_words(turn: Turn) -> bool:
    return bool(turn.text or turn.forwarded)


def _needs_parsing(turn: Turn) -> bool:
    return turn.time is not None and not isinstance(turn.time, datetime)


def _split(turns: Iterable[Turn]) -> Iterator[list[Turn]]:
    """Group turns into parts. Turns of the same moment stay together, because equal ones are numbered within a part."""
    part: list[Turn] = []
    chars = 0
    for turn in turns:
        fullness = max(len(part) / limits.MAX_PART_ENTRIES, chars / limits.MAX_PART_CHARS)
        is_same_moment = bool(part) and (turn.conversation, turn.time) == (part[-1].conversation, part[-1].time)
        if fullness >= (2 if is_same_moment else 1):
            yield part
            part, chars = [], 0
        part.append(turn)
        chars += sum(map(len, _texts(turn)))
    if part:
        yield part
