import re
from types import SimpleNamespace

from core import Account, Overheard, RoomKind
from core.domain.clock import now
from core.storage.journal import schema
from core.storage.journal.export_rows import _sources_first
from tests.exports.helpers import export, import_as_operator, import_in_chat, lines, link, size_of
from tests.imports.files import transcript
from tests.support.bot import GENERAL, Bot, channel
from tests.support.disk import files_holding

SECRET = channel("secret", RoomKind.CLOSED)
ROOMS = (None, GENERAL, SECRET, channel("guests", RoomKind.OUTSIDERS), channel("other", RoomKind.CLOSED))
OF_AN_INSTALLATION = {"id", "account_id", "audience_id", "said_to_id", "import_id", "platform_id", "learned"}
OF_AN_INSTALLATION |= {"answers_id", "follows_id", "corrected_by_id"}


async def seen_everywhere(bot):
    """Without ids and the import's label, which belong to an installation."""
    said = []
    for room in ROOMS:
        for command in ("/recall lives likes tea", "/memory timeline", "/memory notes"):
            said.append(await bot.say(command, room=room, can_whisper=False))
    said.append(await bot.say("/memory timeline", "annie"))
    said += [await bot.say(f"/memory why {bot.fact_id(word)}") for word in ("Seoul", "Busan", "jazz", "Acme")]
    return [re.sub(r", import `i\d+`|\b[mf]\d+\b", "", each) for each in said]


async def test_an_empty_installation_with_no_model_gives_the_same_memory_and_the_same_file(home, away):
    await home.tell("I like chess", who="bob")
    await home.tell("I live in Seoul", "I like jazz", room=GENERAL, link="https://chat.example/1")
    await home.tell("I moved to Busan", room=SECRET)
    await home.tell("I work at Acme", "I work at Initech", "I like tea\u2028and 녹차")
    await home.tell("I like opera", who="annie")
    await link(home, "ann", "annie")
    await home.tell(f"/memory restore {home.fact_id('Acme')}", f"/memory correct {home.fact_id('jazz')} I like blues")
    await home.tell(f"/memory share {home.fact_id('tea')}", "/memory timezone Asia/Seoul")
    await home.tell("/memory note Stand-up is at ten", room=GENERAL)
    file = await export(home)
    assert {(each["fact"] == each["by_fact"], "undone" in each) for each in lines(file, "ending")} == {
        (False, False),
        (False, True),
        (True, False),
    }

    outcome = await import_as_operator(away, file)
    assert (outcome.calls, outcome.linked, outcome.room_notes) == (0, ["test:annie"], 1)
    assert away.rows("SELECT 1 FROM jobs") == []
    assert await export(away) == file
    kept = ", ".join(column.name for column in schema.messages.c if column.name not in OF_AN_INSTALLATION)
    carried = f"SELECT {kept} FROM messages WHERE text NOT LIKE '%chess%' AND kind != 'reply' ORDER BY id"
    assert away.rows(carried) == home.rows(carried)
    assert await seen_everywhere(away) == await seen_everywhere(home)

    for bot in (home, away):
        [(platform_id,)] = bot.rows("SELECT platform_id FROM messages WHERE text = 'I moved to Busan'")
        await bot.assistant.delete([platform_id])
        await bot.learned()
        assert files_holding(bot.data, "Busan") == []
    assert ("User lives in Seoul", False) in away.facts()
    assert await export(away) == await export(home)


async def test_nothing_of_a_pause_or_of_another_person_is_exported(home):
    await home.tell("I like quokkas", who="bob", room=GENERAL, thread="t")
    await home.tell("what did he say of quokk?", room=GENERAL, thread="t")
    await home.tell("/memory note The wombat code is blue", who="bob", room=SECRET)
    await home.tell("which code is it?", room=SECRET)
    await home.tell("I like tea", "/memory pause", "I like axolotls")
    assert any("wombat" in text for text in home.texts("reply"))
    file = await export(home)
    assert not re.search(rb"quokkas|wombat|axolotl|test:bob", file)
    assert [line["text"] for line in lines(file, "fact")] == ["User likes tea"]


async def test_twice_adds_nothing_and_nor_does_the_way_back(home, away):
    await home.tell("I live in Seoul", "I moved to Busan", "/remember I like tea")
    file = await export(home)
    await import_in_chat(away, file, who="sam")
    for bot, who, again in ((away, "sam", file), (home, "ann", file), (home, "ann", await export(away, "sam"))):
        await bot.learned()
        before = size_of(bot)
        outcome = await import_as_operator(bot, again, who)
        assert (outcome.added, outcome.facts, outcome.erased, size_of(bot)) == (0, 0, 0, before)


async def test_what_was_erased_singly_stays_out_but_a_person_erased_whole_comes_back(home, away):
    await home.tell("I live in Quokkaville", "I like tea and I have a wombat")
    file = await export(home)
    await import_as_operator(away, file)
    for bot in (home, away):
        await bot.tell(f"/forget {bot.id_of('Quokkaville')}", f"/forget {bot.fact_id('wombat')}")
        outcome = await import_as_operator(bot, file)
        assert (outcome.added, outcome.facts, outcome.erased) == (0, 0, 4)
        assert files_holding(bot.data, "Quokkaville", "wombat") == []
    later = await export(home)
    await home.tell("/forget everything", "yes")
    assert "Imported as" in await import_in_chat(home, later)
    assert home.facts() == [("User likes tea", False)]


async def test_a_later_export_adds_what_is_new_and_passes_endings_over_what_was_erased(home, away):
    await home.tell("I live in Seoul", room=GENERAL)
    await home.tell("I moved to Busan", room=SECRET)
    await import_as_operator(away, await export(home))
    await away.say(f"/forget {away.id_of('moved to Busan')}")
    await home.tell("I moved to Tokyo")
    await import_as_operator(away, await export(home))
    assert away.facts() == [("User lives in Seoul", True), ("User lives in Tokyo", False)]
    assert files_holding(away.data, "Busan") == []


async def test_under_another_name_beside_its_owner_each_has_a_memory_of_their_own(home, model):
    await home.tell("I live in Seoul", room=GENERAL)
    await import_as_operator(home, await export(home), "sam")
    assert "Sam lives in Seoul" in await home.say("/memory timeline Seoul", "sam", GENERAL, can_whisper=False)
    await home.tell("I moved to Busan", who="sam")
    assert home.facts("sam") == [("User lives in Seoul", True), ("User lives in Busan", False)]
    await home.tell("/forget everything", "yes", who="sam")
    assert (home.facts("sam"), home.facts()) == ([], [("User lives in Seoul", False)])


async def test_only_what_was_not_learned_is_learned_and_its_facts_can_follow_later(home, away, tmp_path):
    await away.say("I live in Seoul")
    await import_in_chat(away, transcript("Ann: I like tea", "assistant: Noted.", "Ann: I like jazz"))
    outcome = await import_as_operator(home, await export(away))
    await home.learned()
    assert outcome.calls == 2
    assert sorted(home.facts()) == [(f"User {fact}", False) for fact in ("likes jazz", "likes tea", "lives in Seoul")]
    back = await import_as_operator(away, await export(home))
    assert (back.added, back.facts, sorted(away.facts())) == (0, 3, sorted(home.facts()))


async def test_from_the_chat_everything_is_private_and_nobody_is_linked(home, away):
    await home.tell("I live in Seoul", "/memory note Stand-up is at ten", room=GENERAL)
    await home.tell("I like opera", who="annie", room=GENERAL)
    await link(home, "ann", "annie")
    await import_in_chat(away, await export(home))
    for words in ("Seoul", "Stand-up", "opera"):
        assert words in await away.say(f"/recall {words}")
        assert words not in await away.say(f"/recall {words}", room=GENERAL, can_whisper=False)
    assert "no channel notes" in await away.say("/memory notes", room=GENERAL)
    assert away.rows("SELECT key FROM accounts") == [("test:ann",)]


async def test_beside_other_people_an_account_is_linked_only_on_the_operators_word(home, away):
    await home.tell("I like tea")
    await home.tell("I like opera", who="annie")
    await link(home, "ann", "annie")
    await away.say("/remember I keep quokkas", "annie")
    file = await export(home)
    outcome = await import_as_operator(away, file)
    assert (outcome.linked, outcome.unlinked) == ([], ["test:annie"])
    assert "quokkas" not in await away.say("/recall quokkas")
    assert "opera" not in await away.say("/recall opera", "annie")
    await away.say(f"/forget {outcome.short_id}")
    assert (await import_as_operator(away, file, link=["annie"])).linked == ["test:annie"]
    assert away.facts("annie") == [("User likes opera", False)]
    assert "quokkas" in await away.say("/recall quokkas")


async def test_two_accounts_that_were_linked_after_one_imported_the_other_still_export_a_sound_file(away):
    await away.say("/remember I like tea")
    await import_in_chat(away, await export(away), who="annie")
    await link(away, "ann", "annie")
    file = await export(away)
    assert ((await import_as_operator(away, file)).known, (await import_as_operator(away, file, "sam")).added) == (2, 2)


async def test_a_message_that_was_saved_is_exported_only_if_it_is_the_persons_own(away):
    for who, text in (("ann", "I like tea"), ("bob", "I keep quokkas")):
        quoted = Overheard(id=f"test:by-{who}", account=Account("test", who), name=who, text=text, time=now())
        await away.say("/remember", room=GENERAL, quoted=quoted)
    assert [(m["text"], m["copies"]) for m in lines(await export(away), "message")] == [("I like tea", ["test:by-ann"])]


async def test_a_room_that_was_open_for_a_while_keeps_its_memories_and_those_of_the_people_in_it(away, tmp_path):
    opened = channel("secret")
    await away.say("/remember I keep quokkas", room=SECRET)
    await away.say("hello", "bob", opened)
    await away.say("/remember I keep wombats", room=SECRET)
    file = await export(away)
    for folder, bob_was_there in (("empty", False), ("used", True)):
        async with Bot(tmp_path / folder, **away.env | {"WHILOM_DATA_DIR": tmp_path / folder / "data"}) as other:
            if bob_was_there:
                await other.say("/remember I keep newts", "bob", SECRET)
            await import_as_operator(other, file)
            heard = await other.say("/recall keep", room=SECRET, can_whisper=False)
            assert ("wombats" in heard, "quokkas" in heard) == (True, True)
            assert ("newts" in await other.say("/recall keep", "bob", SECRET, can_whisper=False)) == bob_was_there


def test_a_long_chain_of_later_sources_is_written_sources_first():
    lines = [SimpleNamespace(id=number, drew_on=(number + 1,)) for number in range(5000)]

    assert _sources_first(lines) == lines[::-1]
