"""What extraction may read beside the messages that it learns."""

import re
from collections.abc import Sequence
from dataclasses import replace

from core.journal import Db, messages
from core.journal.records import Kind, Message
from core.memory.learning.small_talk import asks

_MOST_CHARS = 400
_SENTENCE = re.compile(r"[^.!?。！？؟\n]+[.!?。！？؟]?")


def with_context(db: Db, ids: Sequence[int]) -> list[Message]:
    """The messages, after the turns that led up to them. Of the bot's words, only its questions are kept."""
    found = messages.by_ids(db, ids)
    before: list[Message] = []
    if found and found[0].follows_id:
        before = messages.by_ids(db, [found[0].follows_id])
        if before and before[0].kind is Kind.REPLY and (asked := messages.question_of(db, before[0].id)):
            before.insert(0, asked)
    same_room = [
        replace(turn, text=turn.text[-_MOST_CHARS:])
        for turn in before
        if (turn.account_id, turn.audience) == (found[0].account_id, found[0].audience)
        and not (turn.borrowed or turn.fleeting)
    ]
    turns = [
        replace(turn, text=_questions(turn.text)) if turn.kind is Kind.REPLY else turn for turn in same_room + found
    ]
    return [turn for turn in turns if turn.text]


def _questions(reply: str) -> str:
    questions = [sentence.strip() for sentence in _SENTENCE.findall(reply[-_MOST_CHARS:]) if asks(sentence)]
    return " ".join(questions[-2:])
