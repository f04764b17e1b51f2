"""Starting: each fault gets one line that names the setting."""

import asyncio
import logging
from contextlib import nullcontext
from types import SimpleNamespace
from unittest.mock import AsyncMock

import discord.client as sdk_client
import pytest

from bots.discord.bot import serve
from bots.discord.sdk_patches import MAX_RECONNECT_SECONDS
from bots.discord.settings import DiscordSettings
from core import Naming, SetupError
from tests.discord.loopback import Discord
from tests.discord.loopback.world import BOT
from tests.support.waiting import eventually

NOBODY_WRITES = SimpleNamespace(
    naming=Naming(),
    answering=lambda *outlet, **options: nullcontext(),
    kept=AsyncMock(return_value={}),
    keep=AsyncMock(),
    added_to=AsyncMock(),
    record_readers=AsyncMock(),
    catch_up_channels=AsyncMock(),
    channel_rooms=AsyncMock(return_value=[]),
)


@pytest.fixture
def discord():
    with Discord() as discord:
        yield discord


def serving(discord, **changes):
    settings = {name.lower(): value for name, value in (discord.settings | changes).items()}
    return serve(NOBODY_WRITES, DiscordSettings(**settings))


async def start_and_stop(discord, **changes):
    logins = discord.gateway.logins
    bot = asyncio.create_task(serving(discord, **changes))
    await eventually(lambda: bot.done() or discord.gateway.logins > logins)
    bot.cancel()
    with pytest.raises(asyncio.CancelledError):
        await bot


def test_whilom_run_with_a_rejected_token_exits_with_one_line(discord, installation):
    discord.token = "another"

    done = installation.run("run", **discord.settings, WHILOM_EMBEDDED_GRAPH="false", WHILOM_LOG_LEVEL="error")

    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert "rejected DISCORD_TOKEN" in line
    assert "Reset Token" in line


def test_whilom_manifest_prints_the_invite(discord, installation):
    assert f"client_id={BOT.id}" in installation.run("manifest", "discord", **discord.settings).stdout


async def test_an_api_that_is_not_there_is_named(discord, closed_port):
    with pytest.raises(SetupError, match="DISCORD_API_URL"):
        await serving(discord, DISCORD_API_URL=f"http://127.0.0.1:{closed_port}/api/v10")


async def test_an_api_url_without_its_path_is_named(discord):
    with pytest.raises(SetupError, match=r"DISCORD_API_URL.*/api/v10"):
        await serving(discord, DISCORD_API_URL=discord.api_url.removesuffix("/api/v10"))


async def test_an_answer_that_is_not_discords_is_named(discord):
    discord.fault("/users/@me", 200)

    with pytest.raises(SetupError, match="DISCORD_API_URL"):
        await serving(discord)


async def test_an_api_url_may_end_in_a_slash(discord):
    await start_and_stop(discord, DISCORD_API_URL=f"{discord.api_url}/")


async def test_a_gateway_that_is_not_there_is_named_without_a_traceback(discord, closed_port, caplog):
    with pytest.raises(SetupError, match="DISCORD_GATEWAY_URL"):
        await serving(discord, DISCORD_GATEWAY_URL=f"ws://127.0.0.1:{closed_port}")

    assert caplog.records == []


@pytest.mark.parametrize(
    ("code", "fix"), [(4004, "rejected DISCORD_TOKEN"), (4011, "2,500.*DISCORD_SHARDS"), (4000, "DISCORD_GATEWAY_URL")]
)
async def test_a_gateway_that_refuses_the_login_is_explained(discord, code, fix):
    discord.gateway.refuses_with = code

    with pytest.raises(SetupError, match=fix):
        await serving(discord)


async def test_a_token_that_is_reset_while_the_bot_runs_ends_it(discord):
    bot = asyncio.create_task(serving(discord))
    await eventually(lambda: bot.done() or discord.gateway.logins)

    await asyncio.to_thread(discord.drop_gateway, 4004)

    with pytest.raises(SetupError, match="rejected DISCORD_TOKEN"):
        await bot


async def test_a_restart_loop_is_stopped_before_discord_resets_the_token(discord):
    discord.rest.logins_left = 20

    with pytest.raises(SetupError, match=r"DISCORD_TOKEN has only 20 .* in 90 min"):
        await serving(discord)

    assert discord.gateway.logins == 0


async def test_commands_are_registered_only_when_they_differ(discord):
    await start_and_stop(discord)
    discord.rest.commands.reverse()
    await start_and_stop(discord)
    assert discord.rest.syncs == 1

    discord.rest.commands[1]["options"][0]["description_localizations"]["ko"] = "예전 설명"
    await start_and_stop(discord)
    assert discord.rest.syncs == 2


async def test_the_commands_follow_the_portals_switch_for_user_installs(discord):
    await start_and_stop(discord)
    discord.rest.user_installs = False
    await start_and_stop(discord)

    assert {(*each["integration_types"], "in", *each["contexts"]) for each in discord.rest.commands} == {
        (0, "in", 0, 1)
    }


async def test_an_intent_that_the_portal_does_not_grant_is_named(discord):
    with pytest.raises(SetupError, match=r"DISCORD_MESSAGE_CONTENT.*Message Content Intent"):
        await serving(discord, DISCORD_MESSAGE_CONTENT="true")


async def test_a_process_holds_the_shards_that_it_is_given_and_logs_them_in_apart(discord, monkeypatch):
    monkeypatch.setattr("bots.discord.gateway.LOGIN_INTERVAL_SECONDS", 0.3)
    discord.gateway.seconds_between_logins = 0.3
    bot = asyncio.create_task(serving(discord, DISCORD_SHARDS="4", DISCORD_SHARD_IDS="2-3"))

    await eventually(lambda: bot.done() or discord.gateway.logins == 2)
    bot.cancel()
    await asyncio.wait([bot])

    assert [session.shard for session in discord.gateway.sessions.values()] == [(2, 4), (3, 4)]
    assert (discord.rest.violations, discord.rest.syncs) == ([], 0)


async def test_the_bot_starts_although_discord_refuses_its_commands(discord, caplog):
    discord.fault("PUT .*/commands", 403)

    await start_and_stop(discord)

    assert "still work as messages" in caplog.text


async def test_a_bot_in_no_server_logs_its_invite(discord, caplog):
    caplog.set_level(logging.INFO, "bots")
    discord.guilds.clear()
    bot = asyncio.create_task(serving(discord))

    await eventually(lambda: caplog.messages)
    bot.cancel()
    await asyncio.wait([bot])

    (line,) = caplog.messages
    assert f"client_id={BOT.id}" in line


async def test_the_pause_between_reconnections_stays_short_in_a_long_outage(discord):
    await start_and_stop(discord)

    backoff = sdk_client.ExponentialBackoff()

    assert max(backoff.delay() for _ in range(50)) <= MAX_RECONNECT_SECONDS
