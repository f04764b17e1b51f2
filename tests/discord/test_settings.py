import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import discord
import pytest

from bots.discord.invite import invite_url
from bots.discord.settings import DiscordSettings
from core import SetupError
from tests.discord.loopback.world import BOT, TOKEN


@pytest.fixture
def load(monkeypatch, tmp_path):
    def load(**values):
        monkeypatch.chdir(tmp_path)
        for field in DiscordSettings.model_fields:
            monkeypatch.setenv(field.upper(), values.get(field.upper(), ""))
        return DiscordSettings.load()

    return load


def invited(settings):
    return {name: value for name, (value,) in parse_qs(urlsplit(invite_url(settings)).query).items()}


def test_discord_is_configured_by_its_token_alone(load):
    assert load(DISCORD_TOKEN=TOKEN).configured
    assert not load(DISCORD_APPLICATION_ID=str(BOT.id)).configured


def test_a_token_copied_with_the_word_bot_in_front_is_taken(load):
    assert load(DISCORD_TOKEN=f"Bot {TOKEN}").discord_token.get_secret_value() == TOKEN


@pytest.mark.parametrize(
    ("pasted", "mistake"),
    [
        ("123456789012345678", "application id"),
        ("0f" * 32, "public key"),
        ("xoxb-1-2-abc", "Slack token"),
        ("https://example.test/api/webhooks/1/abc", "URL"),
        ("first half.second\nhalf", "space"),
        (f"“{TOKEN}”", "character"),
    ],
    ids=lambda value: value.replace(TOKEN, "TOKEN"),  # Each test worker makes up its own.
)
def test_something_else_pasted_as_the_token_is_named_and_not_repeated(load, pasted, mistake):
    with pytest.raises(SetupError, match=f"DISCORD_TOKEN .*{mistake}.*Reset Token") as error:
        load(DISCORD_TOKEN=pasted)

    assert pasted not in str(error.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DISCORD_API_URL", "example.test/api"),
        ("DISCORD_GATEWAY_URL", "https://example.test"),
        ("DISCORD_APPLICATION_ID", "Whilom"),
        ("DISCORD_SHARDS", "0"),
        ("DISCORD_SHARD_IDS", "3-1"),
        ("DISCORD_SHARD_IDS", "all"),
        ("DISCORD_MESSAGE_CONTENT", "perhaps"),
    ],
)
def test_a_bad_setting_is_named(load, name, value):
    with pytest.raises(SetupError, match=f"{name} is not valid"):
        load(**{name: value})


def test_shards_and_roles_are_read_as_people_write_them(load):
    settings = load(DISCORD_SHARDS="8", DISCORD_SHARD_IDS="7, 0 - 2;", DISCORD_MEMBER_ROLE="@Tea Club, <@&123>;")

    assert (settings.discord_shard_ids, settings.discord_member_role) == ((0, 1, 2, 7), ("tea club", "123"))


@pytest.mark.parametrize("count", ["", "2"])
def test_a_shard_beyond_the_count_is_refused(load, count):
    with pytest.raises(SetupError, match=r"DISCORD_SHARD_IDS.*DISCORD_SHARDS.* 3 or more"):
        load(DISCORD_SHARDS=count, DISCORD_SHARD_IDS="2")


def test_the_invite_is_for_the_bot_in_the_token_and_asks_for_four_permissions(load):
    invite = invited(load(DISCORD_TOKEN=TOKEN))

    assert invite["client_id"] == str(BOT.id)
    assert invite["scope"] == "bot applications.commands"
    assert discord.Permissions(int(invite["permissions"])) == discord.Permissions(
        view_channel=True, send_messages=True, send_messages_in_threads=True, read_message_history=True
    )


@pytest.mark.parametrize("token", ["", TOKEN], ids=["no token", "a token"])
def test_an_application_id_that_is_set_goes_into_the_invite(load, token):
    settings = load(DISCORD_TOKEN=token, DISCORD_APPLICATION_ID="123456789012345678")

    assert invited(settings)["client_id"] == "123456789012345678"


@pytest.mark.parametrize("token", ["", "a", "not.a.token", "____.x.y"])
def test_an_invite_without_an_id_names_both_ways_to_give_one(load, token):
    with pytest.raises(SetupError, match=r"DISCORD_TOKEN.*DISCORD_APPLICATION_ID"):
        invite_url(load(DISCORD_TOKEN=token))


def test_the_settings_and_the_invite_load_no_sdk():
    script = "import sys, bots.discord.invite; sys.exit('discord' in sys.modules or 'aiohttp' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
