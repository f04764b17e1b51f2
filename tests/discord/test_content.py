"""The text that each tag and each part of a message becomes."""

import pytest

from bots.discord.content import MAX_PART_CHARS, render
from bots.discord.markup import Names, render_tags
from core import Forwarded
from tests.discord.loopback.posts import Message, Upload
from tests.discord.loopback.world import SUPPRESS_EMBEDS, VOICE_MESSAGE, Channel, User
from tests.discord.shapes import ALERT, LAYOUT, POLL, PREVIEW

NAMES = Names(users={1: "Ann"}, roles={2: "staff", 9: "@everyone"}, channels={3: "general"})
NEW_YEAR = "Thursday 2026-01-01 00:00 UTC"


def rendered(text="", *, app=False, **details):
    return render(Message(Channel(None), User("Sam", bot=app), text, **details).json(), NAMES)


@pytest.mark.parametrize(
    ("markup", "words"),
    [
        ("<@1> <@!1> <@&2> <@&9> <#3>", "@Ann @Ann @staff @everyone #general"),
        ("<@7> <@&7> <#7>", "@unknown-user @unknown-role #unknown-channel"),
        ("<:party:1> <a:wave:2>", ":party: :wave:"),
        *((f"<t:1767225600{style}>", NEW_YEAR) for style in ("", *(f":{letter}" for letter in "tTdDfFsSR"))),
        ("<t:-1:T>", "Wednesday 1969-12-31 23:59:59 UTC"),
        ("</recall:5> </memory list:5> </설정 알림 끄기:5>", "`/recall` `/memory list` `/설정 알림 끄기`"),
        ("<id:customize> <id:browse> <id:guide>", "#Channels & Roles #Browse Channels #Server Guide"),
        ("<id:linked-roles> <id:linked-roles:2>", "#Linked Roles @staff"),
        ("<@$5> <sound:0:5>", "[Game] [Sound]"),
        ("`code` <@1> and a stray ` <#3>", "`code` @Ann and a stray ` #general"),
    ],
)
def test_a_tag_becomes_what_a_reader_sees(markup, words):
    assert render_tags(markup, NAMES) == words


@pytest.mark.parametrize(
    "text", ["`<@1>`", "```\n<#3>\n```", r"\<@1>", "<t:99999999999999999>", "<t:1:x>", "a <b> </b>"]
)
def test_code_and_what_is_no_tag_stay_as_typed(text):
    assert render_tags(text, NAMES) == text


def test_an_apps_embed_is_its_text():
    assert rendered(app=True, embeds=[ALERT]).text.splitlines() == [
        "Alertmanager (https://alerts.example.test)",
        "Disk almost full (https://alerts.example.test/7)",
        f"97% used since {NEW_YEAR}",
        "Host: db-3",
        "Free 2 GB",
        "[Image: https://charts.example.test/disk.png]",
        "Grafana v11 • Thursday 2026-01-01 00:30 UTC",
    ]


def test_components_are_read_in_the_order_shown():
    assert rendered(app=True, rows=[LAYOUT]).text.splitlines() == [
        "## Deploy 812 failed",
        "Step: migrate",
        "[Image: A red cross]",
        "---",
        "[Media: Error rate]",
        "[Button: Logs (https://ci.example.test/812)]",
        "[Button: ⏪ Roll back]",
        "[Menu: Environment; Staging (selected); Production (needs approval)]",
    ]


def test_a_poll_shows_its_votes_only_if_discord_has_counted_them():
    assert rendered(poll=POLL).text.splitlines() == [
        "[Poll: Where shall we eat?]",
        "- 🍜 Ramen (votes: 4)",
        "- :taco: Tacos (votes: 0)",
        "[Several answers may be chosen]",
        "[The poll closes Friday 2026-01-02 12:00 UTC]",
    ]
    assert "votes" not in rendered(poll=POLL | {"results": None}).text


@pytest.mark.parametrize("kind", ["article", "rich"])
def test_a_preview_on_a_persons_message_is_never_their_own_words(kind):
    content = rendered("look", embeds=[PREVIEW | {"type": kind}])

    text = f"The Gazette\nWhy we moved ({PREVIEW['url']})\nI live in Zennor."
    assert (content.text, content.forwarded) == ("look", (Forwarded("The Gazette", text, PREVIEW["url"]),))


def test_a_suppressed_preview_is_not_read():
    assert rendered("look", embeds=[PREVIEW], flags=SUPPRESS_EMBEDS).forwarded == ()


def test_a_file_has_its_original_name_and_its_description():
    photo = Upload("a1b2.png", b"", "https://cdn.discordapp.com/a", extra={"title": "고양이", "description": "A cat"})

    content = rendered(files=[photo])

    assert (content.text, content.attachments[0].name) == ("[고양이.png: A cat]", "고양이.png")


def test_a_voice_message_a_sticker_and_an_invitation_are_named():
    clip = Upload("voice-message.ogg", b"OggS", extra={"duration_secs": 11.6, "waveform": "AAAA"})
    sticker = {"sticker_items": [{"id": "1", "name": "Wave", "format_type": 1}]}
    invitation = {"activity": {"type": 1}, "application": {"name": "Chess"}}

    assert rendered(files=[clip], flags=VOICE_MESSAGE).attachments[0].is_voice
    assert rendered(extra=sticker).text == "[Sticker: Wave]"
    assert rendered(extra=invitation).text == "[Invitation to an activity: Chess]"


def test_only_an_image_that_discord_hosts_is_a_file_and_only_once():
    url = "https://cdn.discordapp.com/attachments/1/2/chart.png"
    embeds = [{"image": {"url": each}} for each in (f"{url}?ex=2", "https://example.test/attachments/1/2/a.png", "//[")]

    content = rendered(app=True, embeds=embeds, files=[Upload("chart.png", b"12345", f"{url}?ex=1")])

    assert [(file.name, file.size) for file in content.attachments] == [("chart.png", 5)]


def test_an_unknown_component_gives_its_text_and_size_and_nesting_are_bounded():
    deep = {"type": 10, "content": "the bottom"}
    for _ in range(2000):
        deep = {"type": 99, "content": "a level", "components": [deep]}

    assert rendered(app=True, rows=[deep]).text.splitlines() == ["a level"] * 8
    assert len(rendered(app=True, embeds=[{"description": "word " * 9000}] * 50).text) == MAX_PART_CHARS
