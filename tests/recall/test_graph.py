import json
from datetime import UTC, datetime

from core.storage.journal import rooms
from tests.recall.person import Person, chatter, texts
from tests.support.bot import GENERAL


def on(day):
    return datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)


async def test_the_graph_leads_from_my_dog_to_what_rex_cannot_eat_among_a_thousand_messages(learning_bot, tmp_path):
    await learning_bot.tell("my dog is Rex", time=on("2026-01-05"))
    await learning_bot.tell("Rex can't eat chicken", time=on("2026-02-20"))
    await learning_bot.tell("I like jazz", "Mina likes salmon", time=on("2026-03-01"))
    await learning_bot.restart(WHILOM_EMBEDDED_GRAPH=False)
    decoys = [f"A dog barked in street {n}" for n in range(20)] + [f"Avoid road {n}, it is shut" for n in range(20)]
    async with Person.open(tmp_path) as ann:
        await ann.said(*chatter(960), *decoys)

        for matches_only in (False, True):
            found = texts(await ann.recall("what should my dog avoid?", budget=400, matches_only=matches_only))
            assert "Rex cannot eat chicken" in found[:5]


async def test_a_rare_word_finds_its_one_message_before_the_facts_with_words_like_it(learning_bot):
    await learning_bot.tell(*(f"I bought a KX-2041{number}" for number in range(7)))
    await learning_bot.say("I returned the KX-20418")

    found = await learning_bot.assistant.look(learning_bot.message("/recall KX-20418"))

    assert found.items[0].text == "I returned the KX-20418"


async def test_after_a_move_the_new_town_is_first_and_the_old_message_is_marked_not_hidden(learning_bot, tmp_path):
    for day, text in [("2024-01-10", "I live in Seoul"), ("2025-03-01", "I moved to Busan")]:
        await learning_bot.tell(text, time=on(day))
    async with Person.open(tmp_path) as ann:
        found = await ann.recall("where do I live?", matches_only=True)
        assert "Busan" in found[0].text
        assert {memory.text: memory.end for memory in found} == {
            "Ann lives in Busan": None,
            "I moved to Busan": None,
            "I live in Seoul": on("2025-03-01"),
        }

        await learning_bot.tell("I moved to Tokyo", time=on("2026-02-01"))
        assert "Tokyo" in await ann.best("where do I live?")

        then = await ann.recall("where do I live?", as_of=on("2024-06-01"))
        assert [(memory.text, bool(memory.end)) for memory in then] == [("Ann lives in Seoul", True)]
        later = await ann.recall("where do I live?", as_of=on("2025-06-01"))
        assert "Busan" in later[0].text
        assert {memory.text for memory in later if memory.kind == "fact"} == {"Ann lives in Busan"}
        assert {memory.text for memory in later if memory.kind != "fact" and memory.end} == {"I live in Seoul"}
        assert await ann.recall("where do I live?", as_of=on("2020-01-01")) == []


async def test_a_fact_lends_its_score_to_the_message_that_states_it(learning_bot, tmp_path):
    await learning_bot.tell("부산으로 이사했어요")
    async with Person.open(tmp_path, WHILOM_EMBEDDING_MODEL="none") as ann:
        assert set(texts(await ann.recall("where do I live?", matches_only=True))) == {
            "Ann lives in 부산",
            "부산으로 이사했어요",
        }


async def test_a_fact_of_the_user_node_beats_an_equal_one_of_a_stranger(learning_bot, tmp_path):
    await learning_bot.tell("I like tea", time=on("2026-01-01"))
    await learning_bot.tell("Zed likes tea", time=on("2026-02-01"))
    async with Person.open(tmp_path, WHILOM_EMBEDDING_MODEL="none") as ann:
        assert await ann.best("tea") == "Ann likes tea"


async def test_a_named_entity_gives_its_facts_but_its_name_is_not_read_in_a_shared_room(learning_bot, model, tmp_path):
    await learning_bot.tell("Bo likes chess", "Bo is a pilot", "Zed likes tea", room=GENERAL)
    # As when the graph merges in a fuller name from a DM.
    learning_bot.rows("UPDATE entities SET name = 'Robert' WHERE name = 'Bo'")
    async with Person.open(tmp_path, WHILOM_EMBEDDING_MODEL="none") as ann:
        here = await ann.store.journal.read(rooms.peek_audience, GENERAL)

        found = await ann.recall("who is Robert?", matches_only=True)

        assert {memory.text for memory in found if memory.kind == "fact"} == {"Bo likes chess", "Bo is a pilot"}
        assert await ann.recall("who is Robert?", matches_only=True, here=here) == []


def test_whilom_recall_as_of_a_date_reads_to_the_end_of_that_day_in_the_persons_zone(installation):
    installation.env |= {"WHILOM_EMBEDDING_MODEL": "none", "WHILOM_TIMEZONE": "Asia/Seoul"}
    times = {"green tea": "2026-03-01T23:30+09:00", "black tea": "2026-03-02T00:30+09:00"}
    lines = [json.dumps({"time": time, "speaker": "ann", "text": text}) for text, time in times.items()]
    assert installation.run("import", "-", "--user", "ann", input="\n".join(lines)).returncode == 0

    assert [each["text"] for each in installation.recall("ann", "tea", "--as-of", "1 March 2026")] == ["green tea"]
    refused = installation.run("recall", "--user", "ann", "--as-of", "soon", "tea")
    assert refused.returncode == 1
    assert "--as-of: that date cannot be read" in refused.stderr
