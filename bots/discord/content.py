"""Render all that a person sees in a Discord message: text, embeds, components, polls, stickers, forwards and files.

The input is the API's JSON, which is the same in a gateway event, a channel's history and a command's target.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import PurePosixPath

import discord
from discord import ComponentType, MessageFlags, MessageType
from discord.http import Route
from yarl import URL

from bots.discord.api import Payload
from bots.discord.markup import Names, display_name, format_time, render_tags
from bots.downloads import FileHosts
from core import Attachment, Forwarded, Unfetchable

# Discord's own limits are lower, so these apply only to a malformed message.
MAX_PART_CHARS = 16_000
_MAX_EMBEDS = 10
_MAX_DEPTH = 8

_FILE_HOSTS = ("https://cdn.discordapp.com", "https://media.discordapp.net")
_WRITTEN_BY_AUTHOR = (MessageType.default.value, MessageType.reply.value)


@dataclass(frozen=True)
class Content:
    text: str = ""
    """The author's own words."""
    forwarded: tuple[Forwarded, ...] = ()
    attachments: tuple[Attachment, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.text or self.forwarded or self.attachments)


def render(message: Payload, names: Names, thread: discord.Thread | None = None) -> Content:
    """Render a message. The first message of `thread` is given the thread's title."""
    renderer = _Renderer(names)
    own_lines, forwarded = list(renderer.body(message)), []
    for embed in _visible_embeds(message):
        # A person cannot write an embed, so on their message it is the preview of a link.
        if not is_by_a_person(message) and (embed.get("type", "rich") == "rich" or not embed.get("url")):
            own_lines += renderer.embed(embed)
        elif preview := _join(renderer.embed(embed)):
            source = (embed.get("author") or {}).get("name") or (embed.get("provider") or {}).get("name")
            forwarded.append(Forwarded(source or "", preview, embed.get("url") or ""))
    for snapshot in (message.get("message_snapshots") or ())[:_MAX_EMBEDS]:
        # Discord does not reveal who wrote a forwarded message, not even in its own clients.
        forwarded.append(Forwarded("", _join(renderer.snapshot(snapshot["message"])), _source_link(message)))

    typed_text = render_tags(message.get("content") or "", names)
    is_first = thread is not None and thread.id == int(message["id"])
    heading = thread_title(thread) if thread and is_first and not typed_text.startswith("/") else ""
    text = "\n".join(filter(None, [heading, typed_text, _join(own_lines)]))
    return Content(text, tuple(forwarded), tuple(renderer.attachments.values()))


def thread_title(thread: discord.Thread) -> str:
    kind = "Forum post" if isinstance(thread.parent, discord.ForumChannel) else "Thread"
    tags = ", ".join(tag.name for tag in thread.applied_tags)
    return f"[{kind}: {thread.name}]" + (f" [Tags: {tags}]" if tags else "")


def with_activity(text: str, message: Payload) -> str:
    """Add what other people did: the command that a message answers, and the reactions to it."""
    lines = []
    interaction = message.get("interaction") or message.get("interaction_metadata") or {}
    if interaction.get("name") and interaction.get("user"):
        lines.append(f"[{display_name(interaction['user'])} used /{interaction['name']}]")
    if text:
        lines.append(text)
    if reactions := message.get("reactions"):
        counts = ", ".join(f"{_emoji(reaction)} {reaction['count']}" for reaction in reactions)
        lines.append(f"[Reactions: {counts}]")
    return "\n".join(lines)


def attachment(file: Payload) -> Attachment:
    name = file["filename"]
    # Discord removes non-ASCII letters from a file's name, and keeps the original as its title.
    if original := file.get("title"):
        suffix = PurePosixPath(name).suffix
        name = original.removesuffix(suffix) + suffix
    return Attachment(name, file["size"], file["url"])


def file_hosts(api_url: str) -> FileHosts:
    return FileHosts("Discord", (*_FILE_HOSTS, api_url))


async def fetch_attachment(api_url: str, file: Attachment, max_bytes: int) -> bytes:
    """Download an attachment. Its URL is signed, so the bot's token is not sent."""
    if file.size > max_bytes:
        raise Unfetchable("The file is too large.")
    return await file_hosts(api_url).download(file.source, max_bytes)


def is_by_a_person(message: Payload) -> bool:
    """Whether a person wrote the message, and not an app, a webhook or Discord in their name."""
    author = message["author"]
    automated = author.get("bot") or author.get("system") or message.get("webhook_id")
    return not automated and message["type"] in _WRITTEN_BY_AUTHOR


def message_link(guild_id: int | str | None, channel_id: int | str, message_id: int | str) -> str:
    return f"https://discord.com/channels/{guild_id or '@me'}/{channel_id}/{message_id}"


class _Renderer:
    """Yields the lines of a message's parts, and collects the files that they contain."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self.attachments: dict[str, Attachment] = {}

    def body(self, message: Payload, *, is_forward: bool = False) -> Iterator[str]:
        """Render everything except the typed text, the embeds and the forwards."""
        for file in message.get("attachments") or ():
            attached = attachment(file)
            is_voice = _has_flag(message, MessageFlags.voice.flag)
            self._attach(replace(attached, is_voice=is_voice and not is_forward))
            if is_voice and is_forward:
                yield f"[Voice message, {round(file.get('duration_secs') or 0)} seconds]"
            elif file.get("description"):
                yield f"[{attached.name}: {file['description']}]"
        for sticker in message.get("sticker_items") or ():
            yield f"[Sticker: {sticker['name']}]"
        if message.get("activity"):
            yield _labelled("Invitation to an activity", (message.get("application") or {}).get("name"))
        if poll := message.get("poll"):
            yield from self._poll(poll)
        for component in message.get("components") or ():
            yield from self._component(component, depth=1)

    def snapshot(self, message: Payload) -> Iterator[str]:
        yield self._text(message, "content")
        yield from self.body(message, is_forward=True)
        for embed in _visible_embeds(message):
            yield from self.embed(embed)
        # "Tomorrow" in a forward counts from the original's date.
        if sent := _time(message):
            yield f"[Originally sent {sent}]"

    def embed(self, embed: Payload) -> Iterator[str]:
        author, kind = embed.get("author") or {}, embed.get("type")
        yield self._text(embed.get("provider") or {}, "name")
        yield _with_url(self._text(author, "name"), author.get("url"))
        yield _with_url(self._text(embed, "title"), embed.get("url"))
        yield self._text(embed, "description")
        for field in embed.get("fields") or ():
            yield ": ".join(filter(None, [self._text(field, "name"), self._text(field, "value")]))
        thumbnail = embed.get("thumbnail") or {}
        # The preview of a link to an image holds that image as its thumbnail. Other thumbnails are mostly logos.
        if image := embed.get("image") or (thumbnail if kind == "image" else None):
            yield self._media("Image", image, image.get("description"))
        elif thumbnail.get("description"):
            yield _labelled("Image", thumbnail["description"])
        if video := embed.get("video"):
            yield _labelled("GIF" if kind == "gifv" else "Video", embed.get("url") or video.get("url"))
        for component in embed.get("components") or ():
            yield from self._component(component, depth=1)
        yield " • ".join(filter(None, [self._text(embed.get("footer") or {}, "text"), _time(embed)]))

    def _poll(self, poll: Payload) -> Iterator[str]:
        results = poll.get("results") or {}
        votes = {tally["id"]: tally["count"] for tally in results.get("answer_counts") or ()}
        yield _labelled("Poll", self._text(poll["question"], "text"))
        for answer in poll["answers"]:
            # Without `results` the counts are unknown, not zero.
            count = f" (votes: {votes.get(answer.get('answer_id'), 0)})" if results else ""
            yield f"- {self._caption(answer['poll_media'], 'text')}{count}"
        if poll.get("allow_multiselect"):
            yield "[Several answers may be chosen]"
        if results.get("is_finalized"):
            yield "[The poll is closed]"
        elif closes := _time(poll, "expiry"):
            yield f"[The poll closes {closes}]"

    def _component(self, component: Payload, depth: int) -> Iterator[str]:
        match discord.enums.try_enum(ComponentType, component.get("type")):
            case ComponentType.button:
                yield _labelled("Button", _with_url(self._caption(component, "label"), component.get("url")))
            case ComponentType.select | ComponentType.user_select | ComponentType.role_select:
                yield self._menu(component)
            case ComponentType.mentionable_select | ComponentType.channel_select:
                yield self._menu(component)
            case ComponentType.thumbnail if component.get("description"):
                yield _labelled("Image", component["description"])
            case ComponentType.media_gallery:
                yield from (self._media("Media", item["media"], item.get("description")) for item in component["items"])
            case ComponentType.file:
                yield self._media("File", component["file"], component.get("name"), component.get("size") or 0)
            case ComponentType.separator if component.get("divider", True):
                yield "---"
            case _:
                # Text displays, rows, sections and containers, and any future type that has the same fields.
                yield from (self._text(component, name) for name in ("label", "content", "description"))
                children = [
                    *(component.get("components") or ()),
                    component.get("component"),
                    component.get("accessory"),
                ]
                if depth < _MAX_DEPTH:
                    for child in filter(None, children):
                        yield from self._component(child, depth + 1)

    def _menu(self, menu: Payload) -> str:
        options = (
            self._caption(option, "label")
            + (f" ({option['description']})" if option.get("description") else "")
            + (" (selected)" if option.get("default") else "")
            for option in menu.get("options") or ()
        )
        return _labelled("Menu", "; ".join(filter(None, [menu.get("placeholder"), *options])))

    def _media(self, kind: str, media: Payload, description: str | None, size: int = 0) -> str:
        """A file that an embed or a component shows may be missing from the message's attachments."""
        address = media.get("url") or ""
        with suppress(ValueError):
            url = URL(address)
            if url.path.startswith("/attachments/") and file_hosts(Route.BASE).include(url):
                name = description if kind == "File" and description else url.name
                self._attach(Attachment(name, size, address))
                return _labelled(kind, description or name)
        return _labelled(kind, description or address)

    def _attach(self, file: Attachment) -> None:
        # The query is a signature, which can differ between two links to one file.
        self.attachments.setdefault(file.source.partition("?")[0], file)

    def _caption(self, part: Payload, field: str) -> str:
        return f"{_emoji(part)} {self._text(part, field)}".strip()

    def _text(self, part: Payload, field: str) -> str:
        # Apps put a zero-width space in a field that they want blank.
        return render_tags((part.get(field) or "")[:MAX_PART_CHARS], self._names).strip(" \n\u200b")


def _visible_embeds(message: Payload) -> list[Payload]:
    return [] if _has_flag(message, MessageFlags.suppress_embeds.flag) else (message.get("embeds") or [])[:_MAX_EMBEDS]


def _has_flag(message: Payload, flag: int) -> bool:
    return bool((message.get("flags") or 0) & flag)


def _source_link(forward: Payload) -> str:
    source = forward.get("message_reference") or {}
    if not (source.get("channel_id") and source.get("message_id")):
        return ""
    return message_link(source.get("guild_id"), source["channel_id"], source["message_id"])


def _emoji(part: Payload) -> str:
    emoji = part.get("emoji") or {}
    name = emoji.get("name") or ""
    return f":{name}:" if name and emoji.get("id") else name


def _time(part: Payload, field: str = "timestamp") -> str:
    try:
        return format_time(datetime.fromisoformat(part.get(field) or ""))
    except (ValueError, OverflowError):
        return ""


def _labelled(kind: str, text: str | None) -> str:
    return f"[{kind}: {text}]" if text else f"[{kind}]"


def _with_url(text: str, url: str | None) -> str:
    return f"{text} ({url})" if text and url else text


def _join(lines: Iterable[str]) -> str:
    text = "\n".join(filter(None, lines))
    return text if len(text) <= MAX_PART_CHARS else text[: MAX_PART_CHARS - 1] + "…"
