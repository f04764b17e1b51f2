"""Imported turns in the batches that the learner takes, and what those will cost."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.records import Message, MessageKind
from core.memory.learning.small_talk import is_small_talk
from core.storage.journal.imports import ImportedMessage

MAX_BATCH_MESSAGES = 8
MAX_BATCH_CHARS = 3000
_REPLY_CHARS = 400
"""Extraction reads only the questions at the end of a reply."""
_CALLS_A_PROMPT = 2
"""The extraction, and about one of the two that date its facts and merge its entities."""
_CALLS_A_FACT = 0.8
"""A fact is judged only if the graph has another that it could restate or end."""
_CHARS_PER_FACT = 200


@dataclass(frozen=True)
class CallEstimate:
    """The model calls of learning: `fewest` if no fact is found, and `likely` if every message states some."""

    min_calls: int
    expected_calls: int


def make_batches(turns: Sequence[ImportedMessage]) -> list[list[ImportedMessage]]:
    """Runs of turns that follow one another, oldest first, so that later facts end earlier ones."""
    batches: list[list[ImportedMessage]] = []
    chars = 0
    for turn in turns:
        size = min(len(turn.text), _REPLY_CHARS) if turn.kind is MessageKind.REPLY else len(turn.text)
        goes_on = batches and turn.after is batches[-1][-1]
        if not goes_on or len(batches[-1]) == MAX_BATCH_MESSAGES or chars + size > MAX_BATCH_CHARS:
            batches.append([])
            chars = 0
        batches[-1].append(turn)
        chars += size
    to_learn = (batch for batch in batches if any(turn.kind is not MessageKind.REPLY for turn in batch))
    return sorted(to_learn, key=lambda batch: batch[0].said_at)


def estimate_calls(batches: Sequence[Sequence[ImportedMessage]]) -> CallEstimate:
    fewest = prompts = facts = 0
    for batch in batches:
        if sizes := [len(turn.text) for turn in _telling(batch)]:
            fewest += 1
            prompts += math.ceil(sum(sizes) / MAX_BATCH_CHARS)
            facts += sum(max(1, size // _CHARS_PER_FACT) for size in sizes)
    return CallEstimate(fewest, round(prompts * _CALLS_A_PROMPT + facts * _CALLS_A_FACT))


def _telling(batch: Sequence[ImportedMessage]) -> Iterator[ImportedMessage]:
    for turn in batch:
        before = _message(turn.after) if turn.after else None
        if turn.kind is not MessageKind.REPLY and not is_small_talk(_message(turn), before):
            yield turn


def _message(turn: ImportedMessage) -> Message:
    said = (turn.kind, turn.source_id, turn.speaker, turn.text, turn.said_at)
    return Message(0, 0, PRIVATE_AUDIENCE, turn.conversation, *said, "", None, False, None)
