"""Render a message of a workspace export as the live adapter would, but without asking Slack for anything."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from bots.slack import markup
from bots.slack.api import Json
from bots.slack.blocks import join
from bots.slack.content import content_of, file_labels
from bots.slack.reader import has_content, possible_speaker
from core import Forwarded, Skip


def render(message: Json, names: Mapping[str, str]) -> tuple[str, Sequence[Forwarded]] | Skip:
    """Return the author's words and what they forwarded. `names` has the members and channels by id."""
    if not has_content(message):
        return Skip.NOTICE
    if not possible_speaker(message):
        return Skip.APP
    content = content_of(message, by_person=True)
    text = markup.to_plain_text(join([content.text, file_labels(content.files)]), names).strip()
    forwards = (markup.to_plain_forward(forward, names) for forward in content.forwarded)
    return text, [replace(forward, text=forward.text.strip()) for forward in forwards if forward.text.strip()]
