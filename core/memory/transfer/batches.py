"""Group imported messages into batches, each of which is learned in one model call, and estimate those calls."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence

from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.records import Message, MessageKind
from core.memory.learning.small_talk import may_state_facts
from core.storage.journal.imports import ImportedMessage

MAX_BATCH_MESSAGES = 12
MAX_BATCH_CHARS = 6000
_REPLY_CHARS = 400
"""Extraction reads only the questions at the end of a reply."""


def make_batches(turns: Sequence[ImportedMessage]) -> list[list[ImportedMessage]]:
    """Group consecutive turns into batches for the learner, oldest first, so that later facts end earlier ones."""
    learnable = ([turn] for turn in turns if turn.kind is not MessageKind.FORWARDED)
    batches = _pack(learnable, lambda last, turn: turn.after is last)
    to_learn = (batch for batch in batches if any(turn.kind is not MessageKind.REPLY for turn in batch))
    return sorted(to_learn, key=lambda batch: batch[0].said_at)


def join_batches(batches: Sequence[list[ImportedMessage]]) -> list[list[ImportedMessage]]:
    """Let short conversations share a batch, and so a model call. They must have one account and one audience."""
    return _pack(batches, lambda last, turn: True)


def batches_to_relearn(messages: Iterable[Message]) -> list[list[int]]:
    """Group the ids of stored messages, oldest first. A chat message is always a batch of its own."""

    def is_same_import(last: Message, message: Message) -> bool:
        return bool(last.import_id) and (last.import_id, last.audience) == (message.import_id, message.audience)

    in_order = sorted(messages, key=lambda message: message.position)
    return [[message.id for message in batch] for batch in _pack(([m] for m in in_order), is_same_import)]


def _pack[T: (ImportedMessage, Message)](
    groups: Iterable[list[T]], may_follow: Callable[[T, T], bool]
) -> list[list[T]]:
    """Add each group to the batch before it, if it fits and its first message may follow that batch's last."""
    batches: list[list[T]] = []
    chars = 0
    for group in groups:
        size = sum(min(len(m.text), _REPLY_CHARS) if m.kind is MessageKind.REPLY else len(m.text) for m in group)
        fits = batches and len(batches[-1]) + len(group) <= MAX_BATCH_MESSAGES and chars + size <= MAX_BATCH_CHARS
        if not (fits and may_follow(batches[-1][-1], group[0])):
            batches.append([])
            chars = 0
        batches[-1] += group
        chars += size
    return batches


def estimate_calls(batches: Sequence[Sequence[ImportedMessage]]) -> int:
    sizes = (sum(len(turn.text) for turn in _informative_turns(batch)) for batch in batches)
    return sum(math.ceil(size / MAX_BATCH_CHARS) for size in sizes)


def _informative_turns(batch: Sequence[ImportedMessage]) -> Iterator[ImportedMessage]:
    for turn in batch:
        before = _as_message(turn.after) if turn.after else None
        if turn.kind is not MessageKind.REPLY and may_state_facts(_as_message(turn), before):
            yield turn


def _as_message(turn: ImportedMessage) -> Message:
    """Wrap a turn that is not stored yet, with placeholder ids, for `may_state_facts`."""
    return Message(
        id=0,
        account_id=0,
        audience=PRIVATE_AUDIENCE,
        conversation=turn.conversation,
        kind=turn.kind,
        source_id=turn.source_id,
        speaker=turn.speaker,
        text=turn.text,
        said_at=turn.said_at,
        zone="",
        follows_id=None,
        borrowed=False,
        learned=None,
    )
