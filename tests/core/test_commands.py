import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from core import Item, Result, RoomKind, render
from core.domain.messages import MAX_MESSAGE_CHARS
from tests.support.bot import channel


@pytest.mark.parametrize(
    ("kind", "where"),
    [
        (RoomKind.DM, "only in private: in our DMs"),
        (RoomKind.UNKNOWN, "can't tell who can read this channel"),
        (RoomKind.CLOSED, "in this channel or in our DMs"),
        (RoomKind.OUTSIDERS, "in this channel or in our DMs"),
        (RoomKind.OPEN, "in this workspace or server"),
    ],
)
async def test_remember_says_where_the_note_will_be_used(bot, kind, where):
    assert where in await bot.say("/remember I like tea", room=channel("x", kind))


async def test_commands_need_no_model_and_leave_no_text_behind(bot, model):
    await bot.say("/REMEMBER   I like tea")
    assert "- `m1` I like tea (" in await bot.say("/Recall\ttea aardvark")
    assert "`/remember TEXT`" in await bot.say("/memory HELP")
    assert "don't know that command" in await bot.say("/memory aardvark")
    assert "what to remember" in await bot.say("/remember")
    assert "what to look for" in await bot.say("/recall ")
    assert "didn't see any text" in await bot.say("  ")
    assert model.calls == []

    await bot.say("hello")

    assert len(model.replies[0].body["messages"]) == 2
    assert "aardvark" not in str(bot.rows("SELECT * FROM messages") + bot.rows("SELECT * FROM jobs"))


async def test_a_message_that_only_looks_like_a_command_is_answered(bot, model):
    await bot.say("/etc/hosts is what?")
    await bot.say("/recalling the past")

    assert len(model.replies) == 2


async def test_a_message_past_the_limit_is_refused_and_one_at_the_limit_is_kept(bot):
    assert "over my limit of 40,000 characters" in await bot.say("a" * (MAX_MESSAGE_CHARS + 1))
    await bot.say("b" * MAX_MESSAGE_CHARS)

    assert bot.rows("SELECT length(text) FROM messages WHERE kind = 'said'") == [(MAX_MESSAGE_CHARS,)]


async def test_characters_that_no_database_takes_do_not_lose_the_message(bot):
    await bot.say("plum \x00 \ud83d jam", name="A\x00\udc00")

    assert "plum \ufffd \ufffd jam" in await bot.say("/recall plum")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("ab1.)!#>+-*_`~[]()<>&;|\\ \n=:", min_size=1).filter(str.strip))
def test_a_memory_shown_in_markdown_stays_text(text):
    shown = render(Result("recalled", items=(Item("m1", text, "today"),)))

    tokens = MarkdownIt("commonmark").enable(["strikethrough", "table"]).parse(shown)

    [_, line] = [token.children for token in tokens if token.type == "inline"]
    assert [(part.type, part.content) for part in line] == [
        ("code_inline", "m1"),
        ("text", f" {' '.join(text.split())} (today)"),
    ]


@pytest.mark.parametrize("command", ["/memory search tea", "/memory find tea", "/memory show tea", "/memory SHOW"])
async def test_other_words_for_looking_at_memory_do_the_obvious_thing(bot, command):
    await bot.say("/memory add I like tea")

    assert "I like tea" in await bot.say(command)


async def test_memory_delete_asks_before_it_erases(bot):
    await bot.say("/remember I like tea")

    assert "I like tea" in await bot.say(f"/memory delete {bot.id_of('tea')}")
    assert bot.texts("note") == ["I like tea"]
    await bot.say("yes")
    assert bot.texts("note") == []


async def test_a_misspelt_subcommand_gets_a_suggestion_and_nonsense_gets_none(bot):
    assert "Did you mean `/memory timeline`?" in await bot.say("/memory timline")
    assert "Did you mean" not in await bot.say("/memory xyzzy")


@pytest.mark.parametrize(
    ("typed", "zone"), [("PST", "America/Los_Angeles"), ("Eastern Time", "America/New_York"), ("kst", "Asia/Seoul")]
)
async def test_a_time_zone_can_be_named_by_its_abbreviation(bot, typed, zone):
    await bot.say(f"/memory timezone {typed}")

    assert bot.rows("SELECT zone FROM accounts") == [(zone,)]


@pytest.mark.parametrize(("typed", "offered"), [("IST", "Europe/Dublin"), ("Asia/Seol", "Asia/Seoul")])
async def test_an_ambiguous_or_misspelt_time_zone_is_offered_and_not_set(bot, typed, offered):
    assert offered in await bot.say(f"/memory timezone {typed}")
    assert bot.rows("SELECT zone FROM accounts") == [("",)]
