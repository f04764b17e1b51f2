"""Store a parsed file as the memory of one room, or a Slack or Discord export as that of a workspace's rooms."""

import asyncio
import hashlib
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import batched

from core.domain.accounts import MAX_NAME_CHARS, Account, normalize_name
from core.domain.audience import TERMINAL, Room, RoomKind, terminal_room
from core.domain.clock import find_zone, now
from core.domain.errors import InputError
from core.domain.messages import Overheard
from core.domain.records import MessageKind
from core.domain.text import printable_line
from core.memory.channels.service import Channels
from core.memory.learning.channel_batches import MESSAGES_PER_CALL
from core.memory.transfer.contents import Channel, Entry, ImportFormat, ParsedFile, Post, Skip
from core.memory.transfer.store import time_of, with_digests
from core.storage.journal.imports import ProgressCallback

_POSTS_PER_TRANSACTION = 500
_SPACE = re.compile(r"terminal|slack:[a-z0-9]{1,40}|discord:[0-9]{1,40}", re.IGNORECASE)
_PLATFORM_ROOM = re.compile(r"(slack:[a-z0-9]{1,40}):[a-z0-9]{1,40}|discord:[0-9]{1,40}", re.IGNORECASE)


@dataclass
class RoomTarget:
    """The options `--room`, `--space` and `--open`."""

    room: str | None = None
    space: str | None = None
    declared_open: bool = False

    def __post_init__(self) -> None:
        if self.space is not None:
            self.space = _canonical(self.space)
            if not _SPACE.fullmatch(self.space):
                raise InputError("--space: give terminal, a Slack workspace as slack:T01, or a server as discord:123.")


@dataclass
class RoomResult:
    room: Room
    name: str
    is_assumed: bool = False
    """Whether neither the file nor the operator says who can read the room."""
    added: int = 0
    known: int = 0
    """Messages that are stored already, or were erased."""
    excluded: int = 0
    """Messages of people who have opted out or are blocked."""

    @property
    def calls(self) -> int:
        """About how many model calls learning will take."""
        return math.ceil(self.added / MESSAGES_PER_CALL)


@dataclass
class RoomImport:
    """One run of `whilom import` with `--room` or `--space`. Give `add` each part of the file."""

    channels: Channels
    zone: str
    target: RoomTarget
    dry_run: bool = False
    results: dict[str, RoomResult] = field(default_factory=dict)
    """By the id of the export's channel, which is empty for any other file."""
    skipped: Counter[Skip] = field(default_factory=Counter)
    _author_ids: dict[Account, str] = field(default_factory=dict)

    async def add(self, part: ParsedFile, report: ProgressCallback) -> None:
        if not self.results:
            await self._plan(part)
        groups, source_ids = await asyncio.to_thread(self._to_posts, part)
        done, total = 0, sum(map(len, groups.values()))
        for (key, kind), posts in groups.items():
            result = self.results[key]
            for batch in batched(posts, _POSTS_PER_TRANSACTION):
                stored = await self.channels.add(
                    result.room,
                    result.name,
                    batch,
                    kind=kind,
                    source_ids=source_ids,
                    is_assumed=result.is_assumed,
                    dry_run=self.dry_run,
                )
                result.added += stored.added
                result.known += stored.duplicates
                result.excluded += stored.excluded
                report(done := done + len(batch), total)
            if result.room.kind is RoomKind.OPEN and not self.dry_run:  # A room that is known to be closed stays so.
                result.room = await self.channels.known_room(result.room.id) or result.room

    async def _plan(self, file: ParsedFile) -> None:
        """Choose every room before anything is stored, so that a refusal leaves nothing behind."""
        if file.export:
            raise InputError("An export of Whilom's is one person's memory. Import it with --user.")
        is_workspace = file.format in (ImportFormat.SLACK, ImportFormat.DISCORD)
        if self.target.room is not None:
            if len(file.channels) > 1:
                raise InputError("The export has several channels. Use --space, which keeps each in its own room.")
            room, name = await self._named_room(self.target.room)
            source = next(iter(file.channels), None)
            self.results[source.id if source else ""] = await self._with_kind(room, name, source)
            return
        space = self.target.space or TERMINAL
        if not is_workspace:
            raise InputError("--space is for a Slack export or DiscordChatExporter's JSON. Use --room NAME.")
        if space.partition(":")[0] not in (TERMINAL, file.format):
            raise InputError(f"This is a {file.format.title()} export. Give --space as {file.format}:ID or terminal.")
        names: set[str] = set()
        for source in file.channels:
            name = printable_line(source.name, MAX_NAME_CHARS // 2) or source.id
            room = Room(space, f"{space if file.format is ImportFormat.SLACK else 'discord'}:{source.id}", source.kind)
            if space == TERMINAL:
                if _room_name(name) in names:
                    name = f"{name}-{source.id}"  # Discord's channels can share a name, but not their readers.
                names.add(_room_name(name))
                room = terminal_room(_room_name(name))
            self.results[source.id] = await self._with_kind(room, name, source)

    async def _named_room(self, typed: str) -> tuple[Room, str]:
        if not re.match(r"\s*(?:slack|discord):", typed, re.IGNORECASE):
            room = terminal_room(_room_name(typed))
        elif match := _PLATFORM_ROOM.fullmatch(_canonical(typed)):
            known = await self.channels.known_room(match[0])
            room = Room(known.space if known else match[1] or self.target.space or "", match[0], RoomKind.UNKNOWN)
        else:
            raise InputError("--room: write a Slack channel as slack:T01:C02, and a Discord channel as discord:123.")
        if not room.space.startswith(room.id.partition(":")[0]):
            raise InputError(f"Whilom does not know which server {room.id} is in. Add --space discord:SERVER_ID.")
        if self.target.space not in (None, room.space):
            raise InputError(f"--room: that room is in {room.space}, not in {self.target.space}. Leave out --space.")
        return room, room.id.removeprefix("terminal:room:") if room.space == TERMINAL else ""

    async def _with_kind(self, room: Room, name: str, source: Channel | None) -> RoomResult:
        """Decide who can read a room. `--open` counts only if the export does not say, and widens only a guess."""
        known = await self.channels.known_room(room.id)
        kind = source.kind if source else RoomKind.UNKNOWN
        is_new_terminal_room = room.space == TERMINAL and not (source or known)
        if kind is RoomKind.UNKNOWN and (self.target.declared_open or is_new_terminal_room):
            kind = RoomKind.OPEN
        if known and known.kind is RoomKind.OUTSIDERS:
            return RoomResult(known, name)
        is_other_channel = source and (room.space == TERMINAL or not room.id.endswith(f":{source.id}"))
        if known and known.kind is RoomKind.OPEN and is_other_channel and kind is not RoomKind.OPEN:
            cause = "is private" if kind is RoomKind.CLOSED else "may be private (--open says that it is not)"
            raise InputError(
                f"Nothing was imported: {name or room.id!r} is an open room here, but the export's channel {cause}. "
                "Import that channel alone, and name another room with --room."
            )
        if kind is RoomKind.UNKNOWN:
            kind = RoomKind.OPEN if known and known.kind is RoomKind.OPEN else RoomKind.CLOSED
            return RoomResult(replace(room, kind=kind), name, is_assumed=True)
        return RoomResult(replace(room, kind=kind), name)

    def _to_posts(self, part: ParsedFile) -> tuple[dict[tuple[str, MessageKind], list[Overheard]], dict[str, str]]:
        """Return the posts by channel and kind, oldest first, and the file's own id for each post's id."""
        groups: dict[tuple[str, MessageKind], list[Overheard]] = defaultdict(list)
        source_ids = {}
        for entry, key, post in self._posts(part):
            if entry.kind is MessageKind.REPLY:
                self.skipped[Skip.APP] += 1
            elif self.results[key].room.kind is RoomKind.OUTSIDERS:
                self.skipped[Skip.OUTSIDERS] += 1
            else:
                groups[key, MessageKind.HEARD if entry.speaker else MessageKind.DOCUMENT].append(post)
                if entry.source_id:
                    source_ids[post.id] = entry.source_id
        return {key: sorted(posts, key=lambda post: post.time) for key, posts in groups.items()}, source_ids

    def _posts(self, part: ParsedFile) -> Iterator[tuple[Entry, str, Overheard]]:
        """Yield each entry with the key of its room in `results`, and as a post."""
        zone, started = find_zone(self.zone) or UTC, now()
        if "" in self.results:
            room = self.results[""].room
            for digest, entry in with_digests(room.id, part):
                yield entry, "", _file_post(room, digest, entry, time_of(entry, zone, started))
            return
        for entry in part.entries:
            assert entry.post
            post = self._platform_post(part.format, entry, entry.post, time_of(entry, zone, started))
            yield entry, entry.post.channel.id, post

    def _platform_post(self, format: ImportFormat, entry: Entry, post: Post, time: datetime) -> Overheard:
        """Give a message the ids that its live adapter would, so that neither stores what the other has."""
        channel, space, message = post.channel, self.results[post.channel.id].room.space, entry.source_id or ""
        workspace = space.partition(":")[2] if space.startswith(format) else channel.workspace
        if format is ImportFormat.SLACK:
            prefix = f"slack:{workspace}:{channel.id}:"
            account = Account("slack", f"{channel.organisation or workspace}:{post.author_id}")
            link = f"https://slack.com/archives/{channel.id}/p{message.replace('.', '')}"
            link += f"?thread_ts={post.thread}&cid={channel.id}" if post.thread else ""
        else:
            prefix, account = "discord:", Account("discord", post.author_id)
            link = f"https://discord.com/channels/{channel.workspace}/{post.thread or channel.id}/{message}"
        if space == TERMINAL:
            prefix, account = f"{TERMINAL}:{prefix}", self._terminal_author(entry.speaker, post.author_id)
        return Overheard(
            id=prefix + message,
            account=account,
            name=entry.speaker,
            text=entry.text,
            time=time,
            link=link,
            thread=prefix + post.thread if post.thread else "",
            forwarded=tuple(entry.forwarded),
        )

    def _terminal_author(self, name: str, author_id: str) -> Account:
        """Authors are terminal users by name. The second of two people with one name is "NAME (ID)"."""
        account = _account_by_name(name) or Account(TERMINAL, author_id.casefold())
        is_first = self._author_ids.setdefault(account, author_id) == author_id
        return account if is_first else Account(TERMINAL, f"{account.id} ({author_id.casefold()})")


def _file_post(room: Room, digest: str, entry: Entry, time: datetime) -> Overheard:
    """Convert an entry that has no platform's ids, such as a transcript's message or a document's passage."""
    # A conversation's name may be personal text, and an id is not erased with its messages.
    conversation = hashlib.sha256(entry.conversation.encode()).hexdigest()[:32]
    return Overheard(
        id=f"import:{digest}",
        account=_account_by_name(entry.speaker),
        name=entry.speaker,
        text=entry.text,
        time=time,
        thread=f"{room.id}:{conversation}" if entry.conversation else "",
        forwarded=tuple(entry.forwarded),
    )


def _room_name(typed: str) -> str:
    return normalize_name(typed.strip().removeprefix("#") or typed, "--room")


def _canonical(name: str) -> str:
    platform, colon, ids = name.strip().partition(":")
    return platform.lower() + colon + ids.upper()


def _account_by_name(speaker: str) -> Account | None:
    """A speaker is the account that `--user` would name, so that their opt-out and erasure reach their messages."""
    name = printable_line(speaker, MAX_NAME_CHARS)
    if not name:
        return None
    if re.fullmatch(r"slack:\w+:\w+|discord:\d+", name, re.ASCII) and "_" not in name:
        return Account.parse(name)
    return Account(TERMINAL, printable_line(unicodedata.normalize("NFKC", name).casefold(), MAX_NAME_CHARS))
