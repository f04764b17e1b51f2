"""The learner's own decisions, without a model or a database."""

from datetime import UTC, datetime, timedelta

import pytest

from core.domain.audience import PRIVATE_AUDIENCE
from core.domain.records import Fact, Message, MessageKind
from core.domain.timeline import resolve_contradiction
from core.memory.learning.small_talk import is_small_talk
from core.storage.graph.candidates import FactRelation, may_conflict
from core.storage.graph.dates import is_timeless

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
LABELS = {"Seoul": ["Entity", "Place"], "Busan": ["Entity", "Place"], "cat": ["Entity"], "nurse": ["Entity"]}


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
    ("one", "other", "may_end"),
    [
        ("User LIVES_IN Seoul", "User LIVES_IN Busan", True),
        ("User LIVES_IN Ulm", "User RELOCATED_TO Cork", True),
        ("User LIVES_IN Seoul", "User IS_NOW_IN Busan", True),
        ("User LIVES_IN Seoul", "User LEFT Seoul", True),
        ("User IS_A nurse", "User WORKS_AT school", True),
        ("User WORKS_AT Acme", "User RETIRED User", True),
        ("User IS_A vegan", "User EATS meat", True),
        ("User HAS_STATUS single", "User MARRIED_TO Tom", True),
        ("User IS_CALLED Sam", "User PREFERS Samuel", True),
        ("User HAS cat", "User GAVE_AWAY cat", True),
        ("User HAS_PET Rex", "Rex DIED Rex", True),
        ("User HAS cat", "User LIVES_IN Busan", False),
        ("User CARES_FOR cat", "User moved_to Busan", False),
        ("User WORKS_AT Acme", "User MOVED_TO Busan", False),
        ("User HAS_PET cat", "User WORKS_AT Acme", False),
        ("User LIKES tea", "User MARRIED_TO Tom", False),
        ("Rex LIVES_IN Seoul", "User LIVES_IN Busan", False),
    ],
)
def test_which_facts_can_end_each_other(one, other, may_end):
    links = [FactRelation(relation, frozenset({a, b})) for a, relation, b in (one.split(), other.split())]

    assert may_conflict(*links, "User", LABELS) is may_end
    assert may_conflict(*reversed(links), "User", LABELS) is may_end


@pytest.mark.parametrize("text", ["User lives in Seoul", "User has a dog named Rex.", "Rex cannot eat chicken"])
def test_a_fact_in_the_plain_present_needs_no_dating(text):
    assert is_timeless(text)


@pytest.mark.parametrize(
    "text",
    [
        "User lives in Seoul since 2019",
        "User is in Lima until Friday",
        "User has lived in Ulm",
        "User has left Acme",
        "User has a new job as of March",
        "User is on leave for two weeks",
        "User no longer lives in Seoul",
        "User doesn’t have a car",
        "User moved to Busan",
        "User wohnt seit Ostern in Ulm",
        "User는 작년부터 부산에 산다",
    ],
)
def test_any_other_fact_is_dated_by_the_model(text):
    assert not is_timeless(text)


def fact(town, valid_at, until=None):
    fields = {"subject": "User", "relation": "LIVES_IN", "object": town, "text": town, "attributes": {}}
    return Fact(uuid=town, message_id=1, valid_at=valid_at, until=until, learned_at=NOW, **fields)


def test_the_later_fact_ends_the_earlier_whichever_is_learned_first():
    then = NOW - timedelta(days=90)
    seoul, busan = fact("Seoul", then), fact("Busan", NOW)

    for ending in (resolve_contradiction(busan, NOW, seoul, then), resolve_contradiction(seoul, then, busan, NOW)):
        assert (ending.fact, ending.by_fact, ending.at) == ("Seoul", "Busan", NOW)


def test_a_move_dated_at_midnight_still_ends_what_was_said_that_morning():
    evening = NOW + timedelta(hours=8)

    ending = resolve_contradiction(fact("Busan", NOW.replace(hour=0)), evening, fact("Seoul", NOW), NOW)

    assert (ending.fact, ending.at) == ("Seoul", evening)


def test_a_fact_that_had_ended_by_itself_is_not_ended_again():
    paris = fact("Paris", NOW - timedelta(days=900), until=NOW - timedelta(days=500))

    assert resolve_contradiction(paris, NOW, fact("Seoul", NOW), NOW) is None
