"""Real Graphiti and a scripted model: one suite, on the embedded FalkorDB and on Neo4j."""

import os
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from core.app import open_store
from core.storage.graph import projection
from core.storage.journal import schema
from tests.support.bot import Bot
from tests.support.graph import Graph, embedded_server_pid
from tests.support.model import extract
from tests.support.waiting import eventually

JANUARY = datetime(2026, 1, 10, 12, tzinfo=UTC)
MARCH = datetime(2026, 3, 1, 12, tzinfo=UTC)
MAY = datetime(2026, 5, 20, 12, tzinfo=UTC)


@pytest.fixture(params=["falkordb", "neo4j"])
def server(request):
    return request.getfixturevalue("embedded_graph" if request.param == "falkordb" else "neo4j_server")


@pytest.fixture
async def bot(tmp_path, model, server):
    """On Neo4j each test meets the graphs that the one before left, as a new data folder would."""
    async with Bot(tmp_path, **model.env, **(server.env if server else {})) as running:
        yield running


@pytest.fixture
async def graph(bot):
    async with Graph.open(bot.settings) as opened:
        yield opened


async def test_a_move_ends_the_old_town_and_leaves_the_cat(bot, graph):
    await bot.tell("I live in Seoul", "I have a cat", time=JANUARY)

    await bot.tell("I moved to Busan", time=MARCH)

    assert await graph.facts("ann") == {
        "User lives in Seoul": (JANUARY, MARCH),
        "User has a cat": (JANUARY, None),
        "User lives in Busan": (MARCH, None),
    }
    recalled = await bot.say("/recall where do I live")
    assert "Ann lives in Busan (2026-03-01, fact)" in recalled
    assert "Ann lives in Seoul" not in recalled
    assert "I live in Seoul (2026-01-10, outdated since 2026-03-01)" in recalled


async def test_each_exchange_is_one_episode_of_the_persons_words_and_a_note_a_text_episode(bot, graph):
    await bot.tell("I like tea", "thanks", "/remember I like jazz", "/recall tea")

    assert await graph.episodes("ann") == [
        ("message", "User: I like tea", {"User", "tea"}),
        ("message", "User: thanks", {"User"}),
        ("text", "User: I like jazz", {"User", "jazz"}),
    ]


async def test_two_people_of_one_name_never_mix(bot, graph, model):
    await bot.tell("I live in Seoul", "My friend is Will", who="u1", name="Alex")
    model.calls.clear()

    await bot.tell("I live in Lima", "My friend is Will", who="u2", name="Alex")

    assert not [call for call in model.calls if "Seoul" in call.prompt]
    assert (await graph.facts("u1"))["User lives in Seoul"][1] is None
    assert set(await graph.search("u2", "lives in Seoul Lima")) == {
        "User lives in Lima",
        "User has a friend named Will",
    }
    assert not (await graph.entities("u1")).keys() & (await graph.entities("u2")).keys()


async def test_a_new_display_name_keeps_one_user_node_and_a_friend_of_the_same_name_stays_apart(bot, graph):
    await bot.tell("I live in Seoul", name="Alex")
    await bot.tell("My friend is Alex. Alex lives in Lima", name="Alex")

    await bot.tell("I like tea", name="Lex")

    assert sorted((await graph.entities("ann")).values()) == ["Alex", "Lima", "Seoul", "User", "tea"]
    assert (await graph.facts("ann"))["User lives in Seoul"][1] is None
    assert "Lex lives in Seoul" in await bot.say("/memory timeline Seoul", name="Lex")


async def test_stop_words_and_query_syntax_are_stored_and_the_database_stays_up(bot, graph, server):
    before = server or await embedded_server_pid(graph)
    awkward = ["_", "a_b \x07 @x:{y} | -z* ~\\", "'}) DETACH DELETE n //", '"AND" OR NOT (', "word " * 80]

    await bot.tell("My friend is Will", "My job is in IT", "My sister is An", "Will likes IT", "_")
    await bot.tell(*(f"I like {thing}" for thing in awkward))

    assert len(await graph.facts("ann")) == 4 + len(awkward)
    assert bot.rows("SELECT failure FROM jobs") == []
    assert "Ann has a friend named Will" in await bot.say("/recall who is Will?")
    assert "Ann works at IT" in await bot.say("/recall who is in IT?")
    assert " \\_ (" in await bot.say("/recall _")
    assert before == (server or await embedded_server_pid(graph))


async def test_a_restatement_only_adds_a_source(bot, graph):
    await bot.tell("I live in Seoul", "I still live in Seoul")

    assert list(await graph.facts("ann")) == ["User lives in Seoul"]
    assert bot.rows("SELECT count(*) FROM fact_sources") == [(2,)]
    assert [mentioned for _, _, mentioned in await graph.episodes("ann")] == [{"User", "Seoul"}] * 2


async def test_a_move_back_is_a_new_fact(bot):
    for text, time in [("I live in Seoul", JANUARY), ("I moved to Busan", MARCH), ("I moved back to Seoul", MAY)]:
        await bot.tell(text, time=time)

    assert bot.facts() == [("User lives in Seoul", True), ("User lives in Busan", True), ("User lives in Seoul", False)]


async def test_the_same_words_from_an_earlier_time_keep_their_date_and_only_one_fact_is_current(bot):
    await bot.tell("I live in Seoul", time=MAY)

    await bot.tell("I live in Seoul", time=JANUARY)

    assert bot.facts() == [("User lives in Seoul", False), ("User lives in Seoul", True)]
    assert "Ann lives in Seoul (2026-01-10, fact" in await bot.say("/recall Seoul as of 2026-03-01")
    assert "outdated" not in await bot.say("/recall Seoul")


async def test_later_news_ends_an_earlier_fact_whatever_year_it_speaks_of(bot, graph):
    await bot.tell("I live in Seoul", time=MARCH)

    await bot.tell("I moved to Paris in 2010", time=MAY)

    assert await graph.facts("ann") == {
        "User lives in Seoul": (MARCH, MAY),
        "User lives in Paris since 2010": (MAY, None),
    }


async def test_a_contradiction_counts_even_without_telling_dates(bot):
    await bot.tell("I live in Seoul since 2026", time=MARCH)
    await bot.tell("I moved to Busan in 2026", time=MARCH + timedelta(minutes=1))

    assert bot.facts() == [("User lives in Seoul since 2026", True), ("User lives in Busan since 2026", False)]


async def test_the_old_town_is_found_among_many_facts_that_sound_more_like_the_move(bot, model):
    await bot.tell("I live in Ulm. " + " ".join(f"I like living in Busan district {n}." for n in range(12)))
    model.extraction = lambda call: extract(call).replace("LIVES_IN", "MOVED_TO")

    await bot.tell("I moved to Busan")

    assert [text for text, is_ended in bot.facts() if is_ended] == ["User lives in Ulm"]


async def test_emptying_one_persons_graph_leaves_the_others(bot, graph):
    await bot.tell("I live in Seoul", who="u1")
    await bot.tell("I live in Lima", who="u2")

    await graph.database.reset(graph.group("u1"))

    assert set((await graph.size("u1")).values()) == {0}
    assert await graph.size("u2") == {"episodes": 1, "entities": 2, "facts": 1, "mentions": 2}


async def test_tomorrow_said_just_after_midnight_in_seoul_is_the_next_day_in_seoul(bot, graph):
    half_past_midnight = datetime(2026, 3, 1, 15, 30, tzinfo=UTC)

    await bot.tell("I fly to Jeju tomorrow", time=half_past_midnight, zone="Asia/Seoul")

    end_of_that_day = datetime(2026, 3, 3, 15, tzinfo=UTC)
    assert await graph.facts("ann") == {"User flies to Jeju on 2026-03-03": (half_past_midnight, end_of_that_day)}


@pytest.mark.parametrize("writes_that_succeed", [0, 1, 2])
async def test_a_failure_between_the_graphs_writes_duplicates_nothing(
    bot, graph, model, monkeypatch, quick_retries, writes_that_succeed
):
    await bot.tell("I live in Seoul")
    write, outcomes = projection.write_changes, [True] * writes_that_succeed + [False]

    def fail_after_a_write(count):
        assert not outcomes or outcomes.pop(0)

    monkeypatch.setattr(projection, "write_changes", lambda *args: write(*args[:-1], fail_after_a_write))
    await bot.tell("I moved to Busan")

    assert outcomes == []
    assert await graph.size("ann") == {"episodes": 2, "entities": 3, "facts": 2, "mentions": 4}
    assert len(model.extractions) == 2


async def test_a_graph_that_was_lost_is_remade_from_the_journal_without_the_model(bot, graph, model):
    await bot.tell("I live in Seoul", "I moved to Busan")
    before = await graph.facts("ann")
    await graph.database.reset(graph.group("ann"))
    model.extraction = None

    await bot.tell("thanks")

    assert await graph.facts("ann") == before


async def test_a_graph_that_is_lost_between_two_writes_is_not_taken_for_whole(bot, graph, monkeypatch):
    await bot.tell("I live in Seoul")
    write = projection.write_changes

    async def lose_then_write(*args):
        monkeypatch.setattr(projection, "write_changes", write)
        await graph.database.drop(graph.group("ann"))
        await write(*args)

    monkeypatch.setattr(projection, "write_changes", lose_then_write)
    await bot.tell("I like tea")

    assert set(await graph.facts("ann")) == {"User lives in Seoul", "User likes tea"}


async def test_attributes_that_a_database_would_refuse_stay_out_of_it(bot, graph):
    await bot.tell("I like tea")
    awkward = {"cups": 3, "leaves": 10**30, "heat": 1e300, "a`b": 1, "": 1, "blend": {"mint": 1}, "group_id": "bob"}
    async with open_store(bot.settings) as store:
        await store.journal.write(lambda db: db.execute(update(schema.facts).values(attributes=awkward)))
    await graph.database.drop(graph.group("ann"))

    await bot.tell("thanks")

    assert await graph.query("ann", "()-[n:RELATES_TO]->()", "RETURN n.cups, n.leaves, n.heat") == [(3, None, None)]


async def test_a_fact_is_still_found_after_a_log_rewrite_a_kill_and_a_restart(bot, graph, server):
    await bot.tell("I live in Seoul")
    await graph.rewrite_log()
    await bot.tell("I have a cat")

    await graph.kill(server)
    assert "Ann lives in Seoul" in await bot.say("/recall where do I live?")
    await graph.wait_for_restart(server)

    assert (await graph.search("ann", "Seoul"))[0] == "User lives in Seoul"
    assert (await graph.search("ann", "hometown in Korea", vectors_only=True))[0] == "User lives in Seoul"
    assert "User has a cat" in await graph.facts("ann")
    await bot.tell("I moved to Busan")
    assert (await graph.facts("ann"))["User lives in Seoul"][1] is not None


async def test_writes_that_a_power_cut_took_from_the_embedded_log_are_made_again(learning_bot):
    await learning_bot.tell("I live in Seoul")
    [log] = learning_bot.data.glob("graph/appendonlydir/*.incr.aof")
    on_disk = log.stat().st_size + 100  # The cut falls inside the next write.
    await learning_bot.tell("I have a cat")

    async with Graph.open(learning_bot.settings) as graph:
        os.truncate(log, on_disk)
        await graph.kill()
        await graph.wait_for_restart()
        assert list(await graph.facts("ann")) == ["User lives in Seoul"]
        await learning_bot.tell("thanks")

        assert set(await graph.facts("ann")) == {"User lives in Seoul", "User has a cat"}


async def test_while_neo4j_is_away_nothing_is_set_aside(tmp_path, model, neo4j_server, quick_retries):
    async with Bot(tmp_path, **model.env, **neo4j_server.env) as bot:
        model.extraction = lambda call: neo4j_server.kill() or extract(call)
        await bot.say("I live in Seoul")
        await eventually(lambda: bot.learning.learner.outage)
        model.extraction = extract
        assert "in Seoul" in await bot.say("where do I live?", thread="other")

        neo4j_server.start()
        await bot.learned()

        assert bot.facts() == [("User lives in Seoul", False)]


async def test_an_erasure_leaves_no_word_in_any_node_or_edge_and_undoes_its_ending(bot, graph):
    await bot.tell("I live in Seoul", "I moved to Zorblax", "I like tea")
    await bot.tell("I live in Zorblax", who="bob")

    async def everything(who):
        return str([await graph.query(who, pattern, "RETURN properties(n)") for pattern in ("(n)", "()-[n]->()")])

    await bot.say(f"/forget {bot.id_of('Zorblax')}")

    assert "Zorblax" not in await everything("ann")
    assert {text: ended for text, (_, ended) in (await graph.facts("ann")).items()} == {
        "User lives in Seoul": None,
        "User likes tea": None,
    }
    assert await graph.search("ann", "lives in Seoul")

    await bot.say("/forget everything")
    await bot.say("/forget yes")

    assert await everything("ann") == "[[], []]"
    assert "Zorblax" in await everything("bob")
