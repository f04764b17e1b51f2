"""`/recall` across languages, where the chat model translates the search."""

import json

import pytest
import pytest_asyncio

from core.chat import search
from core.chat.search import find_languages
from core.memory.recall import Recall, index_sync
from tests.recall.person import chatter
from tests.recall.test_typed import listed
from tests.support.bot import GENERAL, Bot, Gate
from tests.support.model import ScriptedModel, Status
from tests.support.story import Story

pytestmark = pytest.mark.asyncio(loop_scope="module")

CAT, GRANDMOTHER = "우리 고양이 나비는 참치를 좋아해요", "Mi abuela Carmen vive en Sevilla"
PASSPORT, CAMERA = "My passport expires in 2031", "新しいカメラを買いました"
SPENT = "SELECT coalesce(max(answers), 0) FROM spending"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def running(tmp_path_factory):
    story = Story()
    for text in (*chatter(20), PASSPORT):
        story.said("2025-01-01", text)
    for text in (CAT, GRANDMOTHER, CAMERA):
        story.said("2025-01-02", text, in_dm=True)
    with ScriptedModel() as model:
        env = model.env | {"WHILOM_EMBEDDED_GRAPH": False, "WHILOM_PERSON_TOKENS_PER_DAY": 100_000}
        async with Bot(tmp_path_factory.mktemp("ann"), learns=False, **env) as bot:
            await story.tell(bot)
            yield bot, model


@pytest.fixture
def ann(running):
    return running[0]


@pytest.fixture
def model(running):
    running[1].reset()
    return running[1]


def translating(*keywords, english=""):
    return lambda call: json.dumps({"english": english, "keywords": keywords})


@pytest.mark.parametrize("max_loaded", [10, 1000])
async def test_an_english_search_finds_a_korean_message(ann, model, monkeypatch, max_loaded):
    monkeypatch.setattr(index_sync, "MAX_PERSON_ENTRIES", max_loaded)
    model.extraction = translating("kitten", "고양이", "gato")

    assert (await listed(ann, "cat"))[0] == CAT


async def test_a_japanese_word_is_found_inside_a_sentence(ann, model):
    model.extraction = translating("カメラ")

    assert (await listed(ann, "camera"))[0] == CAMERA


async def test_a_korean_search_finds_an_english_message(ann, model):
    model.extraction = translating(english="when does my passport expire")

    assert (await listed(ann, "여권 언제 만료돼"))[0] == PASSPORT


async def test_the_model_gets_the_search_and_the_languages_but_no_memory_and_is_paid_for(ann, model):
    [(before,)], model.usage = ann.rows(SPENT), 250

    await listed(ann, "grandmother")

    [call] = model.calls
    assert len(call.body["messages"]) == 2
    assert json.loads(call.said) == {"search": "grandmother", "languages": ["en", "es", "ja", "ko"]}
    assert ann.rows(SPENT) == [(before + 250,)]


@pytest.mark.parametrize("words", ["passport", "pasport", "고양이", "in January 2025", "very " * 50 + "long"])
async def test_a_search_that_finds_its_words_or_is_long_asks_no_model(ann, model, words):
    await listed(ann, words)

    assert not model.calls


async def test_a_date_without_words_asks_no_model(ann, model):
    await ann.say("/recall as of 2020-01-01")

    assert not model.calls


async def test_a_room_that_may_hear_only_english_asks_no_model_and_gets_nothing_private(ann, model):
    model.extraction = translating("고양이", english="cat")

    assert CAT not in await ann.say("/recall cat", room=GENERAL, can_whisper=False)
    assert not model.calls
    assert CAT not in await ann.say("/recall 야옹이", room=GENERAL, can_whisper=False)
    assert json.loads(model.calls[0].said)["languages"] == ["en", "ko"]


async def test_the_languages_are_those_of_the_latest_memories(ann, model, monkeypatch):
    monkeypatch.setattr(search, "_SAMPLE_CHARS", 100)

    await listed(ann, "grandmother")

    assert json.loads(model.calls[0].said)["languages"] == ["en", "es", "ja", "ko"]


async def test_a_pause_keeps_the_search_from_the_model(ann, model):
    await ann.say("/memory pause")
    await ann.say("/recall cat")
    await ann.say("/memory resume")

    assert not model.calls


@pytest.mark.parametrize("answer", [lambda call: Status(400), lambda call: "No.", Gate(translating("고양이"))])
async def test_a_model_that_fails_or_is_slow_leaves_the_search_as_it_was(ann, model, monkeypatch, answer):
    monkeypatch.setattr(search, "DEADLINE_SECONDS", 0.5)
    model.extraction = answer

    assert (await listed(ann, "passport renewal"))[0] == PASSPORT


async def test_a_search_that_the_model_gives_back_unchanged_is_not_run_again(ann, model, monkeypatch):
    searched, find = [], Recall.search
    monkeypatch.setattr(Recall, "search", lambda self, query: searched.append(query) or find(self, query))
    model.extraction = translating("고양이", english="cat")

    assert (await listed(ann, "cat"))[0] == CAT
    assert [(query.text, query.synonyms) for query in searched if query.text] == [("cat", ()), ("cat", ["고양이"])]


async def test_past_the_rate_limit_a_search_is_not_translated_except_in_the_terminal(ann, model):
    model.extraction = translating("고양이")
    await ann.restart(WHILOM_PERSON_MESSAGES_PER_MINUTE=2)
    await ann.say(f"/remember {CAT}", who="bob")

    assert CAT in await ann.say("/recall 고양이", who="bob")  # A search that needs no model is not counted.
    assert CAT in await ann.say("/recall cat", who="bob")
    assert CAT not in await ann.say("/recall cat", who="bob")
    assert len(model.calls) == 1
    assert CAT in await ann.say("/recall 고양이", who="bob")
    assert CAT in await ann.say("/recall cat", who="bob", local=True)
    await ann.restart(WHILOM_PERSON_MESSAGES_PER_MINUTE=60)


async def test_a_spent_budget_keeps_the_search_from_the_model(ann, model):
    model.usage = 100_000

    await listed(ann, "cat")
    await listed(ann, "grandmother")

    assert len(model.calls) == 1


async def test_short_english_messages_are_not_taken_for_another_language():
    assert find_languages(["morning", "Spiders absolutely terrify me", "Name's Priyanka, Pri is fine"]) == ["en"]
