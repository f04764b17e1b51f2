"""Which messages are worth a call to the extraction model."""

from datetime import UTC, datetime

import pytest

from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.records import Message, MessageKind
from core.memory.learning.small_talk import is_small_talk, may_state_facts

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)


def message(text, kind=MessageKind.SAID):
    return Message(1, 1, PRIVATE_AUDIENCE, "c", kind, None, "", text, NOW, "UTC", None, False, None)


@pytest.mark.parametrize(
    "text",
    ["thanks!", "Thank you so much :pray:", "ok, got it", "👍", "hahaha", "ㅋㅋㅋ", "감사합니다!", "谢谢", "ＯＫ"],
)
def test_small_talk_is_told_apart(text):
    assert is_small_talk(message(text), None)


@pytest.mark.parametrize(
    "text",
    ["Busan", "저는 부산에 살아요", "나 채식해", "東京です", "42", "thanks, I'm vegan", "hi, Sam here", "Yoga", "O+ 5"],
)
def test_a_short_message_with_any_other_word_is_learned(text):
    assert not is_small_talk(message(text), None)


@pytest.mark.parametrize("answer", ["yes", "no", "Nice", "네"])
@pytest.mark.parametrize("question", ["Where do you live?", "Tell me where you live.", "أين تسكن؟"])
def test_a_reaction_is_an_answer_after_a_question(question, answer):
    assert not is_small_talk(message(answer), message(question, MessageKind.REPLY))
    assert is_small_talk(message(answer), message("Done.", MessageKind.REPLY))


def test_thanks_is_no_answer_and_a_note_is_never_small_talk():
    assert is_small_talk(message("thanks"), message("Anything else?", MessageKind.REPLY))
    assert not is_small_talk(message("thanks", MessageKind.NOTE), None)


@pytest.mark.parametrize(
    "text", ["what's the capital of Peru?", "Where do I live?", "how do I undo a git commit", "is it going to rain?"]
)
def test_a_plain_question_is_not_sent_to_the_model(text):
    assert not may_state_facts(message(text), None)


@pytest.mark.parametrize(
    "text",
    [
        "what should I get my sister Chloe?",
        "where can I run now that I live in Leeds?",
        "did I mention I'm vegan?",
        "I live in Leeds. What's the weather?",
        "what is safe to eat, being coeliac?",
        "what a day at Acme",
        "부산에 사는데 뭐 먹을까?",
    ],
)
def test_a_question_that_may_hold_a_fact_is_sent(text):
    assert may_state_facts(message(text), None)
