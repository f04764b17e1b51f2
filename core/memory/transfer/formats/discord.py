"""Read DiscordChatExporter's JSON, which has one file for each channel, thread or DM."""

from collections.abc import Iterator, Sequence

from core.domain.audience import RoomKind
from core.domain.errors import InputError
from core.domain.messages import Forwarded
from core.memory.transfer.contents import Author, Channel, ImportFormat, ParseOptions, Post, Row, Skip
from core.memory.transfer.formats.base import Fields, Reader, Turn, Turns, join_lines
from core.memory.transfer.formats.json_items import items_of
from core.memory.transfer.sources import Source

_SPEECH_TYPES = ("default", "reply", "19", "")
"""Older versions write a reply's type as its number."""


def _matches(row: Row) -> bool:
    header = Fields(row.parent)
    return header.has("guild") and header.child("channel").has("id")


def _read(files: Sequence[Source], options: ParseOptions) -> Turns:
    for row in items_of(files):
        message, header = Fields(row.value), Fields(row.parent)
        author = message.child("author")
        if not message:
            yield Skip.EMPTY_CONVERSATION
        elif author.get("isbot"):
            yield Skip.APP
        elif message.keyword("type") not in _SPEECH_TYPES:
            yield Skip.NOTICE
        elif not (message.text("id") and author.text("id")):
            raise InputError(f"{row.place} has no id or no author. Export the channel again.")
        else:
            channel, thread = _locate(header)
            text = join_lines(
                message.text("content"), *(f"[Sticker: {s.text('name')}]" for s in message.children("stickers"))
            )
            if options.for_rooms:  # As the live adapter stores them.
                text = join_lines(
                    text, *(f"[file: {file.text('filename')}]" for file in message.children("attachments"))
                )
            forwards = list(_forwards(message))
            if thread == message.text("id"):  # A forum post's question is often its title.
                title = f"[Thread: {header.child('channel').text('name')}]"
                if options.for_rooms:
                    text = join_lines(title, text)
                else:  # Anyone can start a thread on the person's message, and name it.
                    forwards.append(Forwarded("", title))
            yield Turn(
                row.place,
                message.text("timestamp"),
                author.text("nickname", "name", "id"),
                text,
                thread or channel.id,
                message.text("id"),
                Author(author.text("id"), (author.text("name"),)),
                Post(channel, author.text("id"), thread),
                forwards,
            )


def _locate(header: Fields) -> tuple[Channel, str]:
    """Return the room and the thread's id. As in the live adapter, only a private thread is a room of its own."""
    server, channel = header.child("guild").text("id"), header.child("channel")
    channel_id, name, channel_type = channel.text("id"), channel.text("name", "id"), channel.keyword("type")
    if channel_type.startswith("direct") or server in ("", "0", "@me"):
        return Channel("", channel_id, name, RoomKind.DM), ""
    if "thread" not in channel_type:
        return Channel(server, channel_id, name, RoomKind.UNKNOWN), ""
    parent_id, parent_name = channel.text("categoryid"), channel.text("category", "categoryid")
    if "private" in channel_type or not parent_id:
        return Channel(server, channel_id, f"{parent_name}/{name}", RoomKind.CLOSED), channel_id
    return Channel(server, parent_id, parent_name, RoomKind.UNKNOWN), channel_id


def _forwards(message: Fields) -> Iterator[Forwarded]:
    """Yield a forwarded message, whose author Discord does not reveal, and the previews of links."""
    if text := message.child("forwardedmessage").text("content"):
        yield Forwarded("", text)
    for embed in message.children("embeds"):
        fields = (f"{field.text('name')}: {field.text('value')}" for field in embed.children("fields"))
        if text := join_lines(embed.text("title"), embed.text("description"), *fields):
            yield Forwarded(embed.child("author").text("name"), text, embed.text("url"))


READER = Reader(ImportFormat.DISCORD, _read, _matches)
