"""Files that people attach, and files that the bot sends."""

from functools import partial
from urllib.parse import quote

import pytest
from yarl import URL

from bots.discord.content import fetch_attachment, file_hosts
from core import Attachment, Unfetchable
from tests.discord.loopback import Discord
from tests.discord.loopback.world import BOT


@pytest.fixture
def elsewhere():
    with Discord() as other_host:
        yield other_host


def test_an_attached_text_is_read_without_the_bots_token(stage, discord, ann, general):
    menu = discord.upload("menu.md", b"# Menu\nLapsang costs four.")

    assert "Lapsang" in stage.prompt_for(ann, general, "what is on it?", files=[menu])
    assert "Authorization" not in discord.downloads[-1]


@pytest.mark.parametrize("redirected", [False, True])
def test_a_file_on_another_host_is_not_fetched_and_the_text_is_answered(discord, model, elsewhere, ann, dm, redirected):
    model.reply = lambda call: "Green."
    file = elsewhere.upload("menu.txt", b"Lapsang")
    if redirected:
        file.url = f"{discord.upload('menu.txt', b'').url}&to={quote(file.url, safe='')}"

    answer = discord.ask(ann, dm, "which tea?", files=[file]).text

    assert answer.startswith("Green.")
    assert "couldn't download menu.txt" in answer
    assert elsewhere.downloads == []


async def test_a_redirect_within_discord_is_followed_and_a_file_stops_at_the_limit(elsewhere):
    fetch = partial(fetch_attachment, elsewhere.api_url)
    url = elsewhere.upload("menu.txt", b"x" * 1000).url
    understated = Attachment("menu.txt", 10, f"{url}&to={quote(url, safe='')}")

    assert await fetch(understated, 1000) == b"x" * 1000
    with pytest.raises(Unfetchable, match="too large"):
        await fetch(understated, 999)
    elsewhere.uploads.clear()
    with pytest.raises(Unfetchable, match="404"):
        await fetch(understated, 1000)


@pytest.mark.parametrize(
    ("url", "trusted"),
    [
        ("https://cdn.discordapp.com/attachments/1/2/a.txt?ex=1", True),
        ("https://media.discordapp.net/attachments/1/2/a.png", True),
        ("http://cdn.discordapp.com/a.txt", False),
        ("https://cdn.discordapp.com:8443/a.txt", False),
        ("https://cdn.discordapp.com.example.test/a.txt", False),
        ("https://cdn.discordapp.com@example.test/a.txt", False),
    ],
)
def test_only_discords_own_hosts_are_trusted(url, trusted):
    assert file_hosts("https://discord.com/api/v10").include(URL(url)) is trusted


def test_an_export_goes_only_where_its_person_alone_sees_it(discord, ann, dm, general):
    discord.command(ann, dm, "/remember my locker code is heron")

    from_the_menu = discord.command(ann, general, "/memory export")
    hint = discord.ask(ann, general, "/memory export")

    assert from_the_menu.ephemeral
    assert b"heron" in from_the_menu.files[0].content
    assert b"heron" in dm.posts[0].files[0].content
    assert (general.posts, hint.files) == ([hint], [])


def test_a_file_past_the_upload_limit_gets_a_clear_reply(discord, ann, dm, general, monkeypatch):
    discord.command(ann, dm, "/remember my locker code is heron")
    monkeypatch.setattr(discord.rest, "upload_limit", 10)

    replies = [
        discord.command(ann, general, "/memory export"),
        discord.ask(ann, dm, "/memory export"),
        *discord.answers(discord.say(ann, general, f"{BOT} /memory export"), channel=dm),
    ]

    assert all(f"whilom export --user discord:{ann.id}" in reply.text and not reply.files for reply in replies)


def test_a_file_given_to_memory_import_is_remembered(discord, ann, dm):
    notes = discord.upload("notes.md", b"# Garden\n\nThe medlar flowers in May.")

    asked = discord.command(ann, dm, "/memory import", file=notes)

    assert "medlar flowers" in discord.command(ann, dm, "/recall medlar").text
    assert "won't pick out facts" in discord.click(ann, asked, list(asked.controls)[-1]).text


def test_the_picture_of_the_graph_is_private(stage, discord, ann, dm, general):
    discord.ask(ann, dm, "I live in Seoul.")
    stage.settle()

    response = discord.command(ann, general, "/memory graph Seoul")

    assert response.ephemeral
    assert response.files[0].content.startswith(b"\x89PNG")
