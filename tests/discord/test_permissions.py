"""A channel's memories follow changes to its permissions."""

import random

import discord as sdk
import pytest

from bots.discord.readers import readers_of
from tests.discord.loopback.world import (
    ADMINISTRATOR,
    BOT,
    CONNECT,
    HISTORY,
    PRIVATE_THREAD,
    TEXT,
    VIEW,
    VOICE,
    Channel,
    Guild,
    Role,
    User,
    member_json,
)
from tests.discord.stage import staged

TOLD, ASKED = "Call me Pip, that is my nickname.", "what is my nickname?"
ANNOUNCE_SERVERS_LATE = """
import asyncio
from discord.state import ConnectionState

async def announce_late(state, announce=ConnectionState._delay_ready):
    await asyncio.sleep(2)
    await announce(state)

ConnectionState._delay_ready = announce_late
"""


def staff_channel(discord, **details):
    guild = discord.guild
    return discord.channel(deny={guild.everyone: VIEW}, allow={guild.members: VIEW | HISTORY, BOT: VIEW}, **details)


def open_without_history(discord, channel):
    discord.change(channel, deny={channel.guild.everyone: HISTORY}, allow=channel.allow | {BOT: VIEW | HISTORY})


@pytest.mark.parametrize("place", ["channel", "public thread", "private thread"])
def test_a_staff_channel_that_is_opened_without_its_history_keeps_quiet_until_it_is_closed(stage, discord, ann, place):
    staff = where = staff_channel(discord)
    if place != "channel":
        where = discord.thread(staff, PRIVATE_THREAD) if place == "private thread" else discord.thread(staff)
    closed = {"allow": staff.allow, "deny": staff.deny}
    discord.ask(ann, where, TOLD)

    open_without_history(discord, staff)
    assert "Pip" not in stage.prompt_for(ann, where, f"My other nickname is Zed. {ASKED}")

    discord.change(staff, **closed)
    prompt = stage.prompt_for(ann, where, ASKED)
    assert "Pip" in prompt
    assert "Zed" in prompt


def test_a_member_who_is_let_in_by_name_hears_what_was_said_only_with_the_history(stage, discord, ann, bob):
    staff = staff_channel(discord)
    discord.ask(ann, staff, TOLD)

    discord.change(staff, allow=staff.allow | {bob: VIEW}, deny=staff.deny | {bob: HISTORY})
    assert "Pip" not in stage.prompt_for(ann, staff, ASKED)

    discord.change(staff, deny=staff.deny | {bob: 0})
    assert "Pip" in stage.prompt_for(ann, staff, ASKED)


def test_a_role_that_gains_view_channel_hears_what_was_said_only_with_the_history(stage, discord, ann):
    visitors = Role("visitors")
    channel = discord.channel(discord.server(everyone_may=0, roles=[visitors]))
    discord.ask(ann, channel, TOLD)

    for visitors.permissions in (VIEW, VIEW | HISTORY):
        discord.event("GUILD_ROLE_UPDATE", {"guild_id": str(channel.guild.id), "role": visitors.json()})
        assert ("Pip" in stage.prompt_for(ann, channel, ASKED)) == bool(visitors.permissions & HISTORY)


def test_rooms_that_were_stored_without_readers_keep_their_memory_until_they_are_widened(tmp_path):
    with staged(tmp_path) as stage:
        discord, ann = stage.discord, stage.discord.person("Ann")
        unchanged, staff = discord.channel(deny={discord.guild.everyone: HISTORY}), staff_channel(discord)
        for channel in (unchanged, staff):
            discord.ask(ann, channel, TOLD)
        stage.settle()
        stage.whilom.stop()
        stage.installation.rows("DELETE FROM kept WHERE key LIKE 'readers of %'")

        stage.installation.patch(ANNOUNCE_SERVERS_LATE)  # A message may come before discord.py's `guild_available`.
        stage.start()
        assert "Pip" in stage.prompt_for(ann, unchanged, ASKED)
        open_without_history(discord, staff)
        assert "Pip" not in stage.prompt_for(ann, staff, ASKED)


@pytest.mark.parametrize("type", [TEXT, VOICE])
def test_the_groups_agree_with_the_sdks_own_permissions_for_every_member(type):
    chance, state = random.Random(type), sdk.Client(intents=sdk.Intents.none())._connection

    def some_permissions(share):
        return sum(bit for bit in (VIEW, HISTORY, CONNECT) if chance.random() < share)

    for _ in range(150):
        roles = [Role("role", some_permissions(0.4) | ADMINISTRATOR * (chance.random() < 0.1)) for _ in range(3)]
        guild = Guild(some_permissions(0.5), roles)
        people = [User("member", roles=[role for role in roles if chance.random() < 0.5]) for _ in range(8)]
        targets = [guild.everyone, *roles, *people[:3]]
        allow, deny = ({target: some_permissions(0.25) for target in targets} for _ in range(2))
        deny = {target: denied & ~allow[target] for target, denied in deny.items()}
        guild.channels.append(Channel(guild, type, allow=allow, deny=deny))
        described = sdk.Guild(data=guild.json(), state=state)
        [channel] = described.channels
        readers = readers_of(channel)

        for person in people:
            granted = channel.permissions_for(sdk.Member(data=member_json(person), guild=described, state=state))
            labels = {f"@{person.id}", *(str(role.id) for role in person.roles)}
            is_viewer, lacks_history = (
                any(group.required <= labels and not group.excluded & labels for group in groups)
                for groups in (readers.viewers, readers.without_history)
            )
            assert is_viewer == (granted.view_channel and (type == TEXT or granted.connect))
            assert granted.administrator or lacks_history == (is_viewer and not granted.read_message_history)
