"""Who is told what a channel remembers."""

from dataclasses import replace

from core import Account, Group, Readers, Room, RoomKind, open_memory
from tests.support.bot import GENERAL, channel

STAFF = channel("staff", RoomKind.CLOSED)


async def knows(team, word, **where):
    return word in await team.say("Who is the vendor?", **where)


async def test_an_open_room_serves_the_workspace_but_no_guest_or_other_workspace(team):
    await team.turn_on(GENERAL)
    await team.overhear("The vendor is Initech", GENERAL)
    team.platform.guests.add("gus")

    assert await knows(team, "Initech", room=channel("random"))
    assert await knows(team, "Initech", room=STAFF)
    assert await knows(team, "Initech")
    assert not await knows(team, "Initech", who="gus")
    assert not await knows(team, "Initech", room=channel("partners", RoomKind.OUTSIDERS))
    assert not await knows(team, "Initech", room=channel("general", space="test:globex"))

    await team.assistant.room_changed(replace(GENERAL, kind=RoomKind.CLOSED))
    assert not await knows(team, "Initech", room=channel("random"))
    assert not await knows(team, "Initech", who="cy")


async def test_a_closed_room_serves_itself_and_its_members_until_they_leave(team, model):
    await team.turn_on(STAFF)
    await team.overhear("The vendor is Initech", STAFF)
    team.platform.members[STAFF.id].add("ann")

    assert await knows(team, "Initech", room=STAFF, who="cy")
    assert await knows(team, "Initech")
    assert not await knows(team, "Initech", room=GENERAL)
    assert not await knows(team, "Initech", who="dee")
    assert "couldn't find" in await team.say(f"/memory why {team.id_of('Initech')}", who="dee")

    team.platform.members[STAFF.id].clear()
    await team.say("And the vendor now?")
    assert "Initech" not in model.reply_to("vendor now").prompt
    assert "Initech" not in await team.say("/recall vendor Initech")

    opened = replace(STAFF, kind=RoomKind.OPEN)
    await team.assistant.room_changed(opened)
    assert not await knows(team, "Initech", room=opened)
    assert not await knows(team, "Initech", who="dee")


async def test_no_channel_is_used_in_private_while_the_platform_cannot_say_who_reads_it(team):
    async def fail(account, rooms):
        raise ConnectionError

    await team.turn_on(GENERAL)
    await team.overhear("The vendor is Initech", GENERAL)
    team.platform.readable_rooms = fail

    assert not await knows(team, "Initech")
    assert "Initech" in await team.say("/recall vendor", room=GENERAL)


async def test_a_public_history_that_somebody_is_denied_is_not_used_without_a_platform_to_ask(team):
    await team.turn_on(GENERAL)
    await team.overhear("The vendor is Initech", GENERAL)
    await team.say("Hello", who="dee", room=GENERAL)

    async with open_memory(team.settings) as memory:
        scope = await memory.scope(Account("test", "dee"), Room("", "", RoomKind.DM))
        assert await memory.recall(scope, "Initech")

        readers = Readers(viewers=[Group()], without_history=[Group(frozenset(["@dee"]))])
        await team.assistant.room_changed(replace(GENERAL, kind=RoomKind.CLOSED, readers=readers))
        assert not await memory.recall(scope, "Initech")
