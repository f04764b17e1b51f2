"""A memory never reaches a wider audience than the one that heard it."""

import pytest

from core import RoomKind
from core.domain.audience import PRIVATE_AUDIENCE, Audience, may_use
from tests.support.bot import GENERAL, channel
from tests.support.model import Tool

PLACES = {
    "dm": Audience(1, "acme", RoomKind.DM),
    "whisper": PRIVATE_AUDIENCE,
    "closed": Audience(2, "acme", RoomKind.CLOSED),
    "other closed": Audience(3, "acme", RoomKind.CLOSED),
    "outsiders": Audience(4, "acme", RoomKind.OUTSIDERS),
    "other outsiders": Audience(5, "acme", RoomKind.OUTSIDERS),
    "open": Audience(6, "acme", RoomKind.OPEN),
    "other open": Audience(7, "acme", RoomKind.OPEN),
    "elsewhere": Audience(8, "globex", RoomKind.OPEN),
    "unknown": Audience(9, "acme", RoomKind.UNKNOWN),
}


@pytest.mark.parametrize(
    ("said_in", "also"),
    [
        ("dm", set()),
        ("unknown", set()),
        ("closed", {"closed"}),
        ("outsiders", {"outsiders"}),
        ("open", {"open", "other open", "closed", "other closed"}),
    ],
)
def test_the_rule_allows_exactly_these_places(said_in, also):
    assert {name for name, here in PLACES.items() if may_use(PLACES[said_in], here)} == {"dm", "whisper"} | also


async def test_a_birthday_told_in_a_dm_is_in_no_prompt_for_a_channel_even_through_the_tool(learning_bot, model):
    await learning_bot.tell("My birthday is on the ninth of May. I love Zanzibar")
    model.reply = lambda call: "Hm." if call.tool_results else Tool("get_memory", {"query": "birthday Zanzibar"})

    await learning_bot.say("when is my birthday?", room=GENERAL)
    assert not [call for call in model.replies[1:] if "ninth" in call.prompt or "likes Zanzibar" in call.prompt]

    await learning_bot.say("when is my birthday?", thread="later")
    assert "ninth of May" in model.replies[-1].tool_results[0]


async def test_a_nickname_given_in_one_open_channel_is_known_in_another_but_not_to_outsiders(bot):
    await bot.say("Call me Sparrow", room=channel("a"))

    assert "Sparrow" in await bot.say("what is my nickname?", room=channel("b"))
    assert "Sparrow" not in await bot.say("what is my nickname?", room=channel("shared", RoomKind.OUTSIDERS))
    assert "Sparrow" not in await bot.say("what is my nickname?", room=channel("b", space="test:globex"))


async def test_only_the_speakers_memory_is_read(learning_bot, model):
    await learning_bot.tell("I'm a nurse", "/remember that Bob is a scammer", room=GENERAL)

    assert (
        await learning_bot.say("/recall scammer", who="bob")
        == "I couldn't find any matching memories. Try different words."
    )
    await learning_bot.say("what's my job? Is Bob a scammer or a nurse?", who="bob", room=GENERAL)

    assert model.replies[-1].memories == []
    await learning_bot.learned()
    assert learning_bot.facts("bob") == []


async def test_a_thread_is_heard_by_all_in_it_but_a_reply_that_drew_on_another_stays_there(bot, model):
    model.reply = lambda call: "The locker code is quince." if "code?" in call.said else "Fine."
    await bot.say("The locker code is quince", room=GENERAL, thread="t")

    await bot.say("what was that code?", who="bob", room=GENERAL, thread="t")

    assert '"Ann" says: The locker code is quince' in model.replies[-1].prompt
    assert "quince" not in await bot.say("/recall locker code", who="bob")


async def test_a_closed_room_does_not_use_its_memories_while_it_is_open(bot, model):
    await bot.say("The merger is with Initech", room=channel("deal", RoomKind.CLOSED), thread="t")

    for kind in (RoomKind.OPEN, RoomKind.CLOSED):
        await bot.say("who is the merger with?", room=channel("deal", kind), thread="t")
        assert ("Initech" in model.replies[-1].prompt) == (kind is RoomKind.CLOSED)


async def test_where_the_kind_is_unknown_no_memory_is_used_and_what_is_said_stays_private(bot, model):
    closed, unknown = channel("x", RoomKind.CLOSED), channel("x", RoomKind.UNKNOWN)
    await bot.say("I play the oboe", room=closed, thread="t")

    await bot.say("I also play the tuba. What do I play?", room=unknown, thread="t")
    assert "oboe" not in model.replies[-1].prompt

    await bot.say("what do I play?", room=closed)
    assert "oboe" in model.replies[-1].prompt
    assert "tuba" not in model.replies[-1].prompt
    assert "tuba" in await bot.say("what do I play?")


async def test_a_move_told_in_private_does_not_end_the_old_town_in_public_but_the_next_move_does(learning_bot, model):
    await learning_bot.tell("I live in Seoul", room=GENERAL)
    await learning_bot.tell("I moved to Busan")

    await learning_bot.say("where do I live?", room=GENERAL)
    assert "Ann lives in Seoul" in model.replies[-1].prompt
    assert "Busan" not in model.replies[-1].prompt
    assert not [memory for memory in model.replies[-1].memories if {"ended", "outdated"} & memory.keys()]

    await learning_bot.tell("I moved to Tokyo", room=GENERAL)
    await learning_bot.say("where do I live?", room=GENERAL)
    facts = [memory["text"] for memory in model.replies[-1].memories if memory["from"] == "learned fact"]
    assert facts == ["Ann lives in Tokyo"]
    assert "Busan" not in model.replies[-1].prompt


async def test_a_recall_that_cannot_be_whispered_keeps_to_the_room(bot):
    await bot.say("/remember my pin is under the fern")

    assert "fern" in await bot.say("/recall pin", room=GENERAL)
    assert "fern" not in await bot.say("/recall pin", room=GENERAL, can_whisper=False)
