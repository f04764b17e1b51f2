"""Render a message of a workspace export as the live adapter would, but without asking Slack for anything."""

from collections.abc import Mapping, Sequence

from bots.slack import markup
from bots.slack.api import Json
from bots.slack.blocks import join, string
from bots.slack.content import content_of
from bots.slack.reader import has_content, possible_speaker
from core import Forwarded, Skip


def render(message: Json, names: Mapping[str, str]) -> tuple[str, Sequence[Forwarded]] | Skip:
    """Return the author's words and what they forwarded. `names` has the members and channels by id."""
    if not has_content(message):
        return Skip.NOTICE
    if not possible_speaker(message):
        return Skip.APP

    def resolve(text: str) -> str:
        return markup.to_plain_text(text, names).replace(markup.ZERO_WIDTH_SPACE, "").strip()

    content = content_of(message, by_person=True)
    files = (f"[file: {markup.escape(name)}]" for file in content.files if (name := string(file, "title", "name")))
    forwarded = [
        Forwarded(resolve(forward.author).removeprefix("@"), text, forward.link)
        for forward in content.forwarded
        if (text := resolve(forward.text))
    ]
    return resolve(join([content.text, *files])), forwarded
