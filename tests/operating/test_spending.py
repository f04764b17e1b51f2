import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from bots.cli.maintenance import learn
from bots.terminal.local_user import LocalUser
from core import Account
from core.domain.errors import WhilomError
from core.storage.journal import spending, stalls
from tests.support.bot import GENERAL
from tests.support.model import Status
from tests.support.waiting import eventually

TOO_FAST, TOO_BUSY = "You're sending messages faster", "I'm getting too many messages"


def spent(bot, who="ann"):
    sql = "SELECT answers, learning FROM spending JOIN accounts a ON a.id = account_id WHERE key = ?"
    return bot.rows(sql, f"test:{who}")[0]


def later(monkeypatch, **span):
    monkeypatch.setattr(spending, "now", lambda: datetime.now(UTC) + timedelta(**span))


async def test_four_dozen_messages_at_once_meet_no_default_limit(bot_with, model):
    async with bot_with() as bot:
        replies = await asyncio.gather(*(bot.say(f"Note {n} is here", thread=str(n)) for n in range(48)))

    assert len(model.replies) == 48
    assert not any("I saved" in reply for reply in replies)


async def test_past_their_rate_a_person_is_stored_and_told_so_until_it_refills(bot_with, model, monkeypatch):
    async with bot_with(WHILOM_PERSON_MESSAGES_PER_MINUTE=2) as bot:
        await bot.say("I keep bees")
        await bot.say("I like tea")
        await bot.restart()
        assert TOO_FAST in await bot.say("My cat is Miso")
        assert "빠르게" in await bot.say("hello", locale="ko")
        assert len(model.replies) == 2
        assert "My cat is Miso" in await bot.say("/recall cat", locale="en")
        assert TOO_FAST not in await bot.say("I am Bob", who="bob")

        later(monkeypatch, seconds=31)
        assert TOO_FAST not in await bot.say("Still there?")
        assert TOO_FAST in await bot.say("And now?")


async def test_neither_a_second_delivery_nor_a_command_uses_up_a_turn(bot_with):
    async with bot_with(WHILOM_PERSON_MESSAGES_PER_MINUTE=2) as bot:
        message = bot.message("I keep bees")
        assert [await bot.assistant.receive(message) for _ in range(3)] == [True, False, False]
        await bot.say("/recall bees")

        assert TOO_FAST not in await bot.say("I like tea")


async def test_commands_that_store_count_and_are_refused_but_the_others_still_work(bot_with):
    async with bot_with(WHILOM_PERSON_MESSAGES_PER_MINUTE=2) as bot:
        await bot.say("/remember I keep bees")
        await bot.say("/memory note Lunch is at noon", room=GENERAL)
        bees = bot.id_of("bees")

        for command in ("/remember tea", "/memory note tea", f"/memory correct {bees} tea", f"/memory share {bees}"):
            assert "saved nothing" in await bot.say(command, room=GENERAL)
        assert "I keep bees" in await bot.say("/recall bees")
        await bot.say("/forget bees")
        await bot.say("yes")

        assert bot.texts() == ["Lunch is at noon"]


async def test_two_processes_share_the_installations_rate(bot_with, model):
    async with bot_with(WHILOM_TOTAL_MESSAGES_PER_MINUTE=3) as one, bot_with(WHILOM_TOTAL_MESSAGES_PER_MINUTE=3) as two:
        two.answers = one.answers
        replies = await asyncio.gather(*(bot.say("hello", who=f"p{n}") for n, bot in enumerate([one, two] * 3)))

    assert sum(TOO_BUSY in reply for reply in replies) == len(model.replies) == 3


async def test_the_terminal_has_no_rate_and_no_allow_list(bot_with, model):
    limits = {"WHILOM_PERSON_MESSAGES_PER_MINUTE": 1, "WHILOM_TOTAL_MESSAGES_PER_MINUTE": 1}
    user = LocalUser(Account("terminal", "ann"), "Ann", None)
    bot = bot_with(**limits, WHILOM_ALLOWED_PEOPLE="U01")
    async with bot, bot.assistant.answering(user.conversation, bot._deliver):
        for number in range(3):
            await bot.assistant.receive(user.message(f"Line {number}"))
        await bot.assistant.answered(user.conversation)

    assert len(model.replies) == 3


@pytest.mark.parametrize("streams", [True, False])
async def test_the_servers_own_count_is_taken_once(bot_with, model, streams):
    model.usage = 777
    model.intercept = lambda call: Status(400, "stream is unsupported") if call.body["stream"] and not streams else None
    async with bot_with() as bot:
        await bot.say("I keep bees")

        assert spent(bot) == (777, 0)
    assert ("stream_options" in model.replies[-1].body) == streams


async def test_a_server_that_will_not_count_is_estimated(bot_with, model):
    model.intercept = lambda call: (
        Status(400, "unknown field stream_options") if "stream_options" in call.body else None
    )
    async with bot_with() as bot:
        await bot.say("I keep bees")

        assert model.replies[-1].body["stream"]
        assert len(model.replies[-1].prompt) / 5 < spent(bot)[0] < len(str(model.replies[-1].body))


async def test_past_their_budget_a_person_is_quoted_and_can_erase_until_the_next_day(bot_with, model, monkeypatch):
    model.usage = 600
    async with bot_with(WHILOM_PERSON_TOKENS_PER_DAY="1k") as bot:
        await bot.say("I keep bees")
        await bot.say("I like tea")
        reply = await bot.say("What about my bees?", zone="Asia/Seoul")
        assert "your daily limit for AI answers. It resets at 09:00" in reply
        assert "I keep bees" in reply
        assert "daily limit" not in await bot.say("I am Bob", who="bob")

        await bot.say("/forget everything")
        await bot.say("yes")
        assert not any("bees" in text for text in bot.texts())
        assert "daily limit" in await bot.say("Has erasing renewed it?")
        assert len(model.replies) == 3

        later(monkeypatch, days=1)
        assert "daily limit" not in await bot.say("Good morning")


async def test_the_installations_budget_holds_everyone(bot_with, model):
    model.usage = 1000
    async with bot_with(WHILOM_TOTAL_TOKENS_PER_DAY=1000) as bot:
        await bot.say("I keep bees")

        assert "I've reached my daily limit" in await bot.say("Hello", who="bob")


@pytest.mark.usefixtures("embedded_graph")
async def test_learning_waits_for_a_budget_leaves_some_for_answers_and_is_done_on_request(bot_with, model, capsys):
    model.usage = 1000
    async with bot_with(WHILOM_EMBEDDED_GRAPH=True, WHILOM_PERSON_TOKENS_PER_DAY=1200) as bot:
        await bot.tell("/remember I live in Seoul")
        await bot.say("/remember I work at Acme")
        await bot.say("/remember I like tea")
        await eventually(
            lambda: bot.rows("SELECT 1 FROM jobs WHERE failure = ? AND attempts = 0", stalls.PERSON_BUDGET_SPENT)
        )
        assert [backlog.waiting async for backlog in bot.learning.progress()] == [2]
        assert len(bot.facts()) == 1
        assert spent(bot) == (0, 1000 * len(model.extractions))
        assert "daily limit" not in await bot.say("ok")

        with pytest.raises(WhilomError, match=r"Learned 0, waiting 3.*WHILOM_TOTAL_TOKENS_PER_DAY is spent"):
            await learn(bot.settings.model_copy(update={"whilom_total_tokens_per_day": 1000}), retry=False)
        await learn(bot.settings, retry=False)

        assert "waiting 0" in capsys.readouterr().out
        assert len(bot.facts()) == 3
