"""`/recall` as people type it."""

from datetime import UTC, datetime

import pytest
import pytest_asyncio

from core.domain import dates
from core.domain.errors import InputError
from core.llm.embedding import choose_embedder
from core.memory.learning.embeddings import EmbeddingBacklog
from tests.support.bot import GENERAL, Bot
from tests.support.story import a_year_of_anns

NOTHING = "I couldn't find any matching memories. Try different words."
in_one_loop = pytest.mark.asyncio(loop_scope="module")


@pytest_asyncio.fixture(scope="module", loop_scope="module", params=["with vectors", "by words alone"])
async def ann(tmp_path_factory, request):
    story = a_year_of_anns()
    for day, text in enumerate(
        ["My passport expires in 2031", "We painted the house", "I use a ThinkPad", "엄마는 부산에 살아요"], 1
    ):
        story.said(f"2025-01-0{day}", text)
    story.said("2025-02-01", "The therapist is in Harrogate", in_dm=True)
    story.said("2025-02-02", "what is my blood type?")
    story.said("2025-02-02", "I don't know your blood type.", kind="reply")
    story.said("2025-02-03", "when does my pasport expire?")
    story.said("2025-02-04", "Can you note that the gate code is 4711?")
    story.said("2025-02-05", "The plumber is on 010-2468-1357")
    story.said("2025-02-06", "Friday means 🍕 at ours")
    story.said("2025-02-07", "We got a new bicycle")
    embedding = {} if request.param == "with vectors" else {"WHILOM_EMBEDDING_MODEL": "none"}
    async with Bot(tmp_path_factory.mktemp("ann"), learns=False, WHILOM_EMBEDDED_GRAPH=False, **embedding) as bot:
        await story.tell(bot)
        if embedder := choose_embedder(bot.settings):
            await EmbeddingBacklog(bot.learning.journal, embedder).drain()
        yield bot


async def listed(bot, words, **where):
    return [item.text for item in (await bot.assistant.look(bot.message(f"/recall {words}", **where))).items]


@in_one_loop
@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("job", "acme"),
        ("pasport", "passport expires"),
        ("my sistre", "chloe"),
        ("potery", "pottery"),
        ("pasaporte", "passport expires"),
        ("thinkp", "thinkpad"),
        ("think pad", "thinkpad"),
        ("Busan", "부산"),
        ("Chloe 몇 살이야", "chloe"),
        ("where did I live as of June 2024", "leeds"),
        ("as of 2024, where did I live?", "bristol"),
        ("where did I live before December 2024?", "leeds"),
        ("4711", "gate code"),
        ("01024681357", "plumber"),
        ("pizza", "🍕"),
        ("🍕", "🍕"),
        ("🚲", "bicycle"),
    ],
)
async def test_an_everyday_search_puts_its_answer_first(ann, typed, found):
    assert found in (await listed(ann, typed))[0].lower()


@in_one_loop
async def test_a_list_says_when_it_holds_no_exact_match(ann):
    assert (await ann.say("/recall passport")).startswith("Here's what I remember:")
    assert (await ann.say("/recall thinkp")).startswith("I found no exact match. These memories come closest:")


@in_one_loop
async def test_a_fact_is_not_listed_beside_its_own_message(ann):
    assert len([text for text in await listed(ann, "Bristol") if "Bristol" in text]) == 1


@in_one_loop
async def test_a_question_and_its_empty_answer_are_listed_only_when_asked_for(ann):
    assert await ann.say("/recall blood type") == NOTHING
    assert "what is my blood type?" in await listed(ann, "did I ask about my blood type")


@in_one_loop
async def test_a_real_word_is_no_typo_for_a_model_that_knows_it(ann):
    assert ("We painted the house" in await listed(ann, "mouse")) == ("WHILOM_EMBEDDING_MODEL" in ann.env)


@in_one_loop
async def test_a_typo_is_not_corrected_to_a_word_that_the_room_may_not_hear(ann):
    assert await listed(ann, "harogate") == ["The therapist is in Harrogate"]
    assert "Harrogate" not in await ann.say("/recall harogate", room=GENERAL, can_whisper=False)


@in_one_loop
async def test_a_time_alone_lists_what_was_true_then(ann):
    then = " ".join(await listed(ann, "as of January 2024")).lower()

    assert "leeds" in then
    assert "bristol" not in then


@pytest.mark.parametrize(
    ("typed", "words", "day"),
    [
        ("job as of March", "job", "2026-03-31"),
        ("job as of october?", "job", "2025-10-31"),
        ("as of March where did I live", "where did I live", "2026-03-31"),
        ("As of the end of last year, my job", "my job", "2025-12-31"),
        ("job as at 2025", "job", "2025-12-31"),
        ("job as of March 3, 2025", "job", "2025-03-03"),
        ("job as of Monday", "job", "2026-06-15"),
        ("job as of spring", "job", "2026-05-31"),
        ("job as of now", "job", "2026-06-17"),
        ("where did I work before March?", "where did I work", "2026-02-28"),
        ("작년 3월 기준으로 직장", "직장", "2025-03-31"),
        ("직장 3월 당시", "직장", "2026-03-31"),
        ("finish the report before March", "finish the report before March", None),
        ("status as of the merger", "status as of the merger", None),
        ("채용 기준 문서", "채용 기준 문서", None),
    ],
)
def test_a_time_in_a_search_is_read_as_a_time(monkeypatch, typed, words, day):
    monkeypatch.setattr(dates, "now", lambda: datetime(2026, 6, 17, 12, tzinfo=UTC))

    rest, moment = dates.split_as_of(typed, "UTC")

    assert (rest, moment and moment.date().isoformat()) == (words, day)


@pytest.mark.parametrize("typed", ["job as of February 31", "job as of 3/4/2026", "job as of 31 February"])
def test_a_date_that_is_wrong_is_refused_rather_than_half_read(typed):
    with pytest.raises(InputError):
        dates.split_as_of(typed, "UTC")
