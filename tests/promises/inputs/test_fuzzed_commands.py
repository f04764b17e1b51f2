"""Generated commands, typed by Ann beside a memory of Bob's."""

from hypothesis import strategies as st

from core import InputError, Result, RoomKind, render
from core.chat.commands import COMMANDS, classify_text
from core.chat.commands.transfer import parse_import_options
from core.chat.items import split_page
from core.domain.memories import parse_ids
from core.memory.transfer import ParseOptions
from tests.exports.conftest import PLAIN
from tests.exports.helpers import import_as_operator
from tests.exports.test_damage import FILE
from tests.promises.inputs.fuzzing import SCRAPS, holds, holds_in_the_loop, made_of, worded
from tests.support.bot import GENERAL, Bot, channel

ARGUMENTS = [
    *("m1", "m2", "m3", "m4", "f1", "f2", "i1", "i2", "m0", "m" + "9" * 30, "M٣", "yes", "no", "yes 1", "ask", "page"),
    *("0", "2", "٣", "²", "9" * 5000, "Seoul", "as of", "2026-03-01", "9999-12-31", "1/2/3", "UTC+99", "UTC-٣", "auto"),
    *("--speaker", "--format", "everything", "\0", "\ud800"),
]
arguments = st.lists(st.sampled_from(ARGUMENTS) | made_of(SCRAPS, 3), max_size=4).map(" ".join)
ROOMS = [None, GENERAL, channel("hidden", RoomKind.UNKNOWN)]
_BOBS = "SELECT m.* FROM messages m JOIN accounts a ON a.id = m.account_id WHERE a.key = 'test:bob' ORDER BY m.id"


async def test_any_command_gets_a_result_of_its_own_and_reaches_neither_the_model_nor_another_person(
    tmp_path, model, reach
):
    async def check(name, typed, room, can_whisper):
        if not bot.facts():
            await import_as_operator(bot, FILE)
        message = bot.message(f"/{name} {typed}", room=room, can_whisper=can_whisper)
        await bot.assistant.receive(message)
        await bot.answer_to(message)

        [result] = bot.answers.pop(message.id)
        assert isinstance(result, Result)
        assert result.key != "command_failed"
        assert "quokka" not in render(result)
        assert all(
            classify_text(action.command).is_command for each in (result, *result.items) for action in each.actions
        )
        assert (bot.rows(_BOBS), model.calls) == (bobs, [])

    async with Bot(tmp_path, **model.env, **PLAIN, WHILOM_PERSON_MESSAGES_PER_MINUTE="none") as bot:
        await bot.say("/remember I keep a quokka in Seoul", "bob", GENERAL)
        bobs = bot.rows(_BOBS)
        names = st.sampled_from([*COMMANDS, "recall", "forget", "memory why"])
        await holds_in_the_loop(reach, 30, check, names, arguments, st.sampled_from(ROOMS), st.booleans())


def test_a_paging_button_asks_for_the_same_words_on_its_own_page(reach):
    def check(typed, page):
        words, _ = split_page(typed, bare=False)

        assert split_page(f"{words} page {page}", bare=False) == (words, page)

    holds(reach, 60, check, arguments, st.integers(1, 9999))


def test_ids_are_read_as_they_are_copied_from_a_list(reach):
    ids = st.lists(st.builds("{}{}".format, st.sampled_from("mfi"), st.integers(1, 10**9 - 1)), min_size=1, unique=True)

    def check(listed, form, separator):
        typed = separator.join(map(form.format, listed))

        assert parse_ids(typed) == parse_ids(typed.upper()) == listed
        assert parse_ids(f"{typed} tea") is None

    holds(reach, 30, check, ids, st.sampled_from(["{}", "`{}`", "**{}**", "#{}"]), st.sampled_from([" ", ", ", "\n"]))


def test_the_options_of_an_import_are_read_in_any_order_and_anything_else_is_refused(reach):
    names = st.lists(st.sampled_from(["Ann", "Zoë", "김", "O'Neil", "Mary-Jo", "format"]), min_size=1).map(" ".join)

    def check(name, dash, gap, quotes, turned, more):
        options = [f"{dash}speaker{gap}{quotes.format(name)}", f"{dash}date-order{gap}DMY"]
        typed = " ".join(options[::-1] if turned else options)

        assert parse_import_options(typed) == ParseOptions(name, date_order="dmy")
        try:
            assert parse_import_options(f"{typed} {more}").date_order == "dmy"
        except InputError as refusal:
            assert "--" in str(refusal)  # noqa: PT017

    spellings = (["--", "—"], [" ", "=", ": "], ["{}", '"{}"', "“{}”"])
    holds(reach, 40, check, names, *map(st.sampled_from, spellings), st.booleans(), worded)
