import asyncio
from contextlib import AsyncExitStack

import pytest

from core import Account, render
from core.ops.stall_alerts import OperatorContact, watch_for_stalls
from core.storage.journal import stalls
from core.storage.queue import in_background
from tests.support.bot import Gate
from tests.support.model import Status, extract
from tests.support.waiting import eventually

OPERATOR = OperatorContact(Account("test", "op"), "test", {})
STALL_SECONDS = 0.3
WATCHED = {"WHILOM_EMBEDDED_GRAPH": True, "WHILOM_STALL_MINUTES": STALL_SECONDS / 60}
_FAILING = "SELECT 1 FROM jobs WHERE failure IS NOT NULL"
pytestmark = pytest.mark.usefixtures("embedded_graph")


async def warnings(bot, expected):
    """All that the operator has been sent, once three watchers, as of three processes, have had time to say more."""

    def sent():
        return [render(each) for key, answers in bot.answers.items() if key.startswith("stall:") for each in answers]

    async with AsyncExitStack() as stack:
        for _ in range(3):
            await stack.enter_async_context(
                in_background(lambda: watch_for_stalls(bot.learning.journal, bot.settings, OPERATOR, str))
            )
        await eventually(lambda: len(sent()) >= expected)
        await asyncio.sleep(4 * STALL_SECONDS)
    await bot.assistant.answered("test")
    return sent()


async def test_the_operator_is_told_once_of_each_stall(bot_with, model):
    async with bot_with(**WATCHED) as bot:
        for count, place in enumerate(["Seoul", "Busan"], 1):
            model.extraction = lambda call: Status(503)
            await bot.say(f"I live in {place}")
            await eventually(lambda: bot.rows(_FAILING))
            assert len(await warnings(bot, count)) == count
            await bot.say("ok", who="bob")
            told = await warnings(bot, count)
            assert len(told) == count
            assert "HTTP 503" in told[-1]
            assert place not in told[-1]

            model.extraction = extract
            await bot.learned()


@pytest.mark.usefixtures("quick_retries")
async def test_learning_in_which_every_exchange_is_set_aside_is_a_stall(bot_with, model):
    model.extraction = gate = Gate(lambda call: "no JSON" if "Seoul" in call.prompt else extract(call))
    async with bot_with(**WATCHED) as bot:
        await bot.say("I live in Seoul")
        await bot.learning.journal.write(stalls.update_stall)
        gate.is_open = True
        await bot.learned()

        [warning] = await warnings(bot, 1)
        assert "Waiting: 0; set aside after errors: 1" in warning
        assert "did not give the JSON" in warning


async def test_waiting_for_one_persons_budget_is_logged_but_is_no_stall(bot_with, caplog):
    async with bot_with(**WATCHED, WHILOM_PERSON_TOKENS_PER_DAY=1) as bot:
        await bot.say("I live in Seoul")
        await eventually(lambda: bot.rows(_FAILING))

        assert await warnings(bot, 0) == []
        assert caplog.messages.count(stalls.PERSON_BUDGET_SPENT) == 1
