import pytest

from core import Room, RoomKind
from tests.support.bot import GENERAL, channel
from tests.support.waiting import eventually

ELSEWHERE = channel("general", space="test:other")
SERVERLESS_DM = Room("", "test:42", RoomKind.DM)
_TABLES = ("accounts", "audiences", "conversations", "receipts", "messages", "jobs", "rates")


@pytest.mark.parametrize(
    ("lists", "inside", "outside"),
    [
        ({"WHILOM_ALLOWED_SPACES": "T01, ACME"}, {"room": GENERAL}, {"room": ELSEWHERE}),
        ({"WHILOM_ALLOWED_SPACES": "test:acme"}, {}, {"room": Room("test:other", "test:other:D1", RoomKind.DM)}),
        ({"WHILOM_ALLOWED_ROOMS": "test:acme:general"}, {"room": GENERAL}, {"room": ELSEWHERE}),
        ({"WHILOM_ALLOWED_ROOMS": "C01"}, {}, {"room": GENERAL}),
        ({"WHILOM_ALLOWED_PEOPLE": "test:ann"}, {}, {"who": "bob"}),
        ({"WHILOM_ALLOWED_PEOPLE": "U1;slack:U2"}, {"who": "u1"}, {"who": "u2"}),
        ({"WHILOM_ALLOWED_PEOPLE": "U1", "WHILOM_ALLOWED_SPACES": "T1"}, {"who": "u1"}, {"who": "u1", "room": GENERAL}),
    ],
)
async def test_nothing_is_stored_of_what_a_list_keeps_out(bot_with, model, lists, inside, outside):
    async with bot_with(**lists) as bot:
        assert not await bot.assistant.receive(bot.message("I am a stranger", **outside))
        assert not any(bot.rows(f"SELECT * FROM {table}") for table in _TABLES)

        await bot.say("I belong here", **inside)

    assert len(model.calls) == len(bot.answers) == 1


async def test_a_dm_outside_any_server_is_for_those_who_have_spoken_in_a_listed_one(bot_with):
    async with bot_with(WHILOM_ALLOWED_SPACES="test:acme") as bot:
        assert not await bot.assistant.receive(bot.message("Hello", room=SERVERLESS_DM))
        await bot.say("I keep bees", room=GENERAL)

        assert "bees" in await bot.say("What about bees?", room=SERVERLESS_DM)


async def test_a_strangers_command_is_refused_once_and_privately(bot_with):
    async with bot_with(WHILOM_ALLOWED_PEOPLE="U01") as bot:
        command = bot.message("/forget everything", room=GENERAL)
        await bot.assistant.receive(command)
        await bot.assistant.receive(command)

        [refusal] = await eventually(lambda: bot.answers.get(command.id))
        assert (refusal.key, refusal.private) == ("not_allowed", True)
        assert not any(bot.rows(f"SELECT * FROM {table}") for table in _TABLES)


async def test_somebody_who_is_no_longer_allowed_can_erase_but_add_nothing(bot_with):
    async with bot_with() as bot:
        await bot.say("I keep bees")
        await bot.restart(WHILOM_ALLOWED_PEOPLE="U01")
        for text in ("I like tea", "/remember I like tea", "yes"):
            assert not await bot.assistant.receive(bot.message(text))

        await bot.say("/forget everything")
        await bot.say("yes")
        await bot.say("/forget bees")

        assert bot.texts() == []
        assert bot.rows("SELECT name FROM accounts") == [("",)]
