"""What a room may hear as its readers change, and when its memory comes back."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from core import Group, InputError, Readers, RoomKind
from tests.exports.helpers import export, import_as_operator, lines, with_new_checks
from tests.support.bot import GENERAL, Bot, channel
from tests.support.model import Tool

STAFF, HELPERS, EVERYONE = Group(frozenset(["staff"])), Group(frozenset(["helpers"])), Group()
UNDESCRIBED = channel("staff", RoomKind.CLOSED)


def room(*viewers, without_history=(), kind=RoomKind.CLOSED):
    return replace(
        UNDESCRIBED, kind=kind, readers=Readers(frozenset([*viewers, *without_history]), frozenset(without_history))
    )


async def hears(bot, where, word):
    return word in await bot.say("/recall keep", room=where, can_whisper=False)


@pytest.mark.parametrize(
    ("later", "is_heard"),
    [
        (room(STAFF, HELPERS), True),
        (room(without_history=[STAFF]), True),
        (room(without_history=[replace(STAFF, excluded=frozenset(["bob"]))]), True),
        (room(STAFF, without_history=[HELPERS]), False),
        (room(STAFF, without_history=[EVERYONE]), False),
        (room(STAFF, kind=RoomKind.OUTSIDERS), False),
        (room(kind=RoomKind.OPEN), False),
        (replace(room(STAFF), id="test:acme:other"), False),
    ],
)
async def test_newcomers_hear_what_was_said_only_if_they_can_read_the_history(bot, later, is_heard):
    await bot.say("/remember I keep quokkas", room=room(STAFF))
    await bot.say("/memory note we keep newts", room=room(STAFF))

    assert await hears(bot, later, "quokkas") == is_heard
    assert ("newts" in await bot.say("/memory notes", room=later, can_whisper=False)) == is_heard
    assert await hears(bot, room(STAFF), "quokkas")


async def test_the_models_own_search_follows_the_readers_too(bot, model):
    await bot.say("/remember I keep quokkas", room=room(STAFF))
    model.reply = lambda call: call.tool_results[0] if call.tool_results else Tool("get_memory", {"query": "keep"})

    assert "quokkas" in await bot.say("what do I keep?", room=room(without_history=[STAFF]))
    assert "quokkas" not in await bot.say("what do I keep?", room=room(without_history=[EVERYONE]))
    assert len(model.replies) == 4


async def test_a_conversation_goes_on_when_a_role_is_let_in_with_the_history(bot, model):
    await bot.say("The locker code is quince", room=room(STAFF), thread="t")

    await bot.say("what was that code?", who="bob", room=room(STAFF, HELPERS), thread="t")
    assert "quince" in model.replies[-1].prompt

    await bot.say("what was that code?", who="bob", room=room(STAFF, without_history=[EVERYONE]), thread="t")
    assert "quince" not in model.replies[-1].prompt


async def test_after_a_guest_has_left_the_room_has_what_was_said_before_and_during_the_visit(bot):
    with_guest = replace(UNDESCRIBED, kind=RoomKind.OUTSIDERS)
    await bot.say("/remember I keep quokkas", room=UNDESCRIBED)
    await bot.say("/remember I keep wombats", room=with_guest)
    assert not await hears(bot, with_guest, "quokkas")

    assert await hears(bot, UNDESCRIBED, "quokkas")
    assert await hears(bot, UNDESCRIBED, "wombats")
    assert not await hears(bot, replace(UNDESCRIBED, kind=RoomKind.OPEN), "wombats")


async def test_what_a_public_channel_said_before_a_guest_stays_in_that_channel(bot):
    await bot.say("/remember I keep wombats", room=room(EVERYONE, kind=RoomKind.OUTSIDERS))

    assert await hears(bot, room(kind=RoomKind.OPEN), "wombats")
    assert not await hears(bot, GENERAL, "wombats")


async def test_an_edit_does_not_reach_those_who_were_shut_out_before_it(bot):
    said = bot.message("I keep quokkas", "ann", room(STAFF, HELPERS))
    await bot.assistant.receive(said)
    await hears(bot, room(STAFF), "quokkas")
    guests = Group(frozenset(["guests"]))

    await bot.assistant.edit(said.id, "I keep wombats", datetime.now(UTC), room(STAFF, without_history=[guests]))

    assert not await hears(bot, room(STAFF, without_history=[guests]), "wombats")
    assert not await hears(bot, room(STAFF, without_history=[HELPERS]), "wombats")
    assert await hears(bot, None, "wombats")


@pytest.mark.parametrize("at_start", [room(without_history=[STAFF]), room(kind=RoomKind.OPEN), None])
async def test_a_room_that_was_stored_without_readers_gets_them_once(bot, at_start):
    opened = room(STAFF, without_history=[EVERYONE])
    await bot.say("/remember I keep quokkas", room=UNDESCRIBED)

    await bot.assistant.record_readers(UNDESCRIBED.space, {UNDESCRIBED.id: at_start}.get)
    await bot.assistant.record_readers(UNDESCRIBED.space, {UNDESCRIBED.id: opened}.get)

    is_unchanged = at_start == room(without_history=[STAFF])
    assert await hears(bot, room(without_history=[STAFF]), "quokkas") == is_unchanged
    assert not await hears(bot, opened, "quokkas")
    assert await hears(bot, room(STAFF), "quokkas")


@pytest.mark.parametrize("room_is_known", [False, True])
async def test_an_export_keeps_who_could_read_each_message(bot, tmp_path, room_is_known):
    before, opened = room(without_history=[STAFF]), room(without_history=[EVERYONE])
    await bot.say("/remember I keep quokkas", room=before)
    await bot.say("/remember I keep wombats", room=opened)
    file = await export(bot)

    async with Bot(tmp_path / "other", **bot.env | {"WHILOM_DATA_DIR": tmp_path / "other" / "data"}) as other:
        if room_is_known:
            await other.say("/remember I keep newts", "bob", opened)
        await import_as_operator(other, file)

        assert room_is_known or lines(await export(other), "audience") == lines(file, "audience")
        assert [await hears(other, opened, word) for word in ("quokkas", "wombats")] == [False, True]
        assert [await hears(other, before, word) for word in ("quokkas", "wombats")] == [True, True]


@pytest.mark.parametrize("readers", ["staff", "[]", "[[1],[]]", "[" * 5000])
async def test_an_export_with_damaged_readers_is_refused(bot, readers):
    await bot.say("/remember I keep quokkas", room=room(STAFF))
    damaged = [line | {"readers": readers} if "readers" in line else line for line in lines(await export(bot))]

    with pytest.raises(InputError, match="readers"):
        await import_as_operator(bot, with_new_checks(damaged))
