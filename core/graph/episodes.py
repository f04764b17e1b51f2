"""A journalled message as a Graphiti episode."""

from graphiti_core.nodes import EpisodeType, EpisodicNode

from core.clock import local
from core.identity import USER_LABEL, stable_uuid
from core.journal.records import Kind, Message

_TYPES = {Kind.NOTE: EpisodeType.text, Kind.DOCUMENT: EpisodeType.text, Kind.RECORD: EpisodeType.json}


def episode_uuid(group_id: str, message_id: int) -> str:
    return stable_uuid(group_id, f"message {message_id}")


def episode_of(group_id: str, message: Message, text: str | None = None) -> EpisodicNode:
    """The message's episode, or with `text` one for a part of it."""
    speaker = {Kind.HEARD: " ".join(message.speaker.split()), Kind.REPLY: "Assistant"}.get(message.kind, USER_LABEL)
    if message.kind is Kind.HEARD and speaker.casefold() == USER_LABEL.casefold():
        speaker = f"Other {speaker}"
    body = message.text if text is None else text
    return EpisodicNode(
        uuid=episode_uuid(group_id, message.id),
        name=f"m{message.id}",
        group_id=group_id,
        source=_TYPES.get(message.kind, EpisodeType.message),
        source_description=message.kind,
        content=body if message.kind in (Kind.DOCUMENT, Kind.RECORD) else f"{speaker}: {body}",
        created_at=message.said_at,
        # In the speaker's zone, so that the model reads "tomorrow" as they meant it.
        valid_at=local(message.said_at, message.zone),
    )
