import asyncio
from contextlib import AsyncExitStack

import pytest

from core import Account, render
from core.operating.stall_watch import Operator, watch
from core.worker import in_background
from tests.support.model import Status, extract
from tests.support.waiting import eventually

OPERATOR = Operator(Account("test", "op"), "test", {})
STALL_SECONDS = 0.6
pytestmark = pytest.mark.usefixtures("embedded_graph")


@pytest.fixture
async def watched(bot_with):
    """A bot with three watchers, as of three processes."""
    async with AsyncExitStack() as stack:

        async def start(**settings):
            bot = bot_with(WHILOM_EMBEDDED_GRAPH=True, WHILOM_STALL_MINUTES=STALL_SECONDS / 60, **settings)
            await stack.enter_async_context(bot)
            await bot.tell("/remember I keep bees")
            for _ in range(3):
                await stack.enter_async_context(
                    in_background(lambda: watch(bot.learning.journal, bot.settings, OPERATOR))
                )
            return bot

        yield start


def warnings(bot):
    return [render(sent) for key, answers in bot.answers.items() if key.startswith("stall:") for sent in answers]


async def test_the_operator_is_told_once_of_each_stall(watched, model):
    bot = await watched()
    for stalls, place in enumerate(["Seoul", "Busan"], 1):
        model.extraction = lambda call: Status(503)
        await bot.say(f"I live in {place}")
        await eventually(lambda: len(warnings(bot)) >= stalls)  # noqa: B023
        await bot.say("ok", who="bob")
        await asyncio.sleep(3 * STALL_SECONDS)

        assert len(warnings(bot)) == stalls
        model.extraction = extract
        await bot.learned()

    assert "HTTP 503" in warnings(bot)[1]
    assert "Busan" not in warnings(bot)[1]


async def test_a_model_whose_every_answer_is_set_aside_is_a_stall(watched, model, monkeypatch):
    monkeypatch.setattr("core.memory.learner.RETRY_SECONDS", (0.3,))
    bot = await watched()
    model.extraction = lambda call: "no JSON"
    await bot.tell("I live in Seoul")

    [warning] = await eventually(lambda: warnings(bot))
    assert "did not give the JSON" in warning


async def test_waiting_for_one_persons_budget_is_no_stall(watched):
    bot = await watched(WHILOM_PERSON_TOKENS_PER_DAY=1)
    await bot.say("/remember I live in Seoul")
    await eventually(lambda: bot.rows("SELECT 1 FROM jobs WHERE failure IS NOT NULL"))
    await asyncio.sleep(3 * STALL_SECONDS)

    assert warnings(bot) == []
