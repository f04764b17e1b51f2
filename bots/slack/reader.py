"""Read Slack messages as a person sees them. Every message that reaches the core passes through here."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from bots.slack import files, history, markup
from bots.slack.api import Json
from bots.slack.blocks import join, string
from bots.slack.content import content_of
from bots.slack.defusing import BREAK
from bots.slack.install import Install
from bots.slack.names import Viewer
from core import Attachment, Forwarded


@dataclass(frozen=True)
class RenderedMessage:
    speaker: str | None
    """The person who wrote the message, or None for an app."""
    text: str
    forwarded: tuple[Forwarded, ...]
    attachments: tuple[Attachment, ...]
    incomplete: bool
    """Whether reading the message again in a moment may give more, as when a clip is still being transcribed."""


async def read_message(install: Install, deadline: float, message: Json, viewer: Viewer) -> RenderedMessage:
    [rendered] = await read_messages(install, deadline, [message], viewer)
    return rendered


async def read_text(install: Install, deadline: float, text: str, viewer: Viewer) -> str:
    """Read bare markup, such as the text of a slash command."""
    return (await read_message(install, deadline, {"user": viewer.user, "text": text}, viewer)).text


async def read_messages(
    install: Install, deadline: float, messages: Sequence[Json], viewer: Viewer
) -> list[RenderedMessage]:
    """Read several messages at once, so that each name is looked up only once."""
    speakers = await history.speakers(install.profiles, deadline, messages)
    contents = [content_of(each, by_person=bool(speaker)) for each, speaker in zip(messages, speakers, strict=True)]
    authors = [string(message, "user") for message in messages]
    found = await asyncio.gather(
        *(files.read(install, deadline, *pair) for pair in zip(contents, authors, strict=True))
    )
    own, forwards, texts = [], [], []
    for message, content, more in zip(messages, contents, found, strict=True):
        own.append(markup.without_mention(join([content.text, *more.spoken]), install.workspace.bot_user))
        forwards.append([*content.forwarded, *more.forwarded])
        # Rich text has bare ids, where the message's `text` may have labels for them.
        texts.append(join([own[-1], *(f"{each.author} {each.text}" for each in forwards[-1]), string(message, "text")]))
    names = await install.names.look_up(deadline, texts, viewer)
    has_dates = any("<!date^" in text for text in texts)
    zone = (await install.profiles.by(deadline, viewer.user)).zone if has_dates else ""

    def resolve(text: str) -> str:
        return markup.as_typed(text, names, zone).replace(BREAK, "")

    return [
        RenderedMessage(
            speaker=speaker,
            text=resolve(text),
            forwarded=tuple(
                Forwarded(resolve(each.author).removeprefix("@"), resolve(each.text), each.link) for each in forwarded
            ),
            attachments=tuple(more.attachments),
            incomplete=more.incomplete,
        )
        for speaker, text, forwarded, more in zip(speakers, own, forwards, found, strict=True)
    ]
