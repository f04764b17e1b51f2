"""What the graph database adds to recall, and what happens without it."""

import asyncio
import re
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from core import Account
from core.app.store import open_graph_for_recall
from core.domain.audience import PRIVATE_AUDIENCE
from core.memory.recall import Query, graph_search
from core.storage.graph.search import GraphSearch
from core.storage.journal import accounts, rooms
from tests.recall.person import NOW, Person
from tests.support.bot import GENERAL, Bot
from tests.support.graph import Graph
from tests.support.model import Tool

CHAIN = ("My sister is Mina", "Mina lives in Oslo", "Oslo is a harbour")
QUESTION = "what should I get my sister?"
FAR_FACT = "Oslo is a harbour"
THEN = NOW - timedelta(days=9)


@pytest.fixture
def proposals(monkeypatch):
    """The result of each search of the graph database."""
    search, results = GraphSearch.facts_around, []

    async def recorded(*args):
        results.append(await search(*args))
        return results[-1]

    monkeypatch.setattr(GraphSearch, "facts_around", recorded)
    return results


@asynccontextmanager
async def another_process(bot):
    async with Person.open(bot.data.parent, **bot.env) as person, open_graph_for_recall(person.store):
        yield person.store


async def explain(store, who="ann", room=None):
    account = await store.journal.read(accounts.find, Account("test", who))
    here = await store.journal.read(rooms.peek_audience, room) if room else PRIVATE_AUDIENCE
    query = Query(account_id=account.id, here=here, text=QUESTION, now=NOW, zone="UTC", budget=4000)
    return await store.recall.explain(query)


async def linked_facts(store, **where):
    """The facts that the question reaches by links, with their scores for that."""
    ranking = await explain(store, **where)
    scores = {ranking.view.index.entries[at].text: float(ranking.evidence.links[at]) for at in ranking.view.facts}
    return {text: score for text, score in scores.items() if score > 0.3}


@pytest.mark.parametrize("database", ["embedded_graph", "neo4j_server"])
async def test_the_graph_leads_one_step_further_than_the_journal_outwards_and_back_to_the_user(
    tmp_path, model, request, database
):
    server = request.getfixturevalue(database)
    async with Bot(tmp_path, **model.env, **(server.env if server else {})) as bot:
        await bot.tell(*CHAIN, "I love Oslo", "Zed likes tea", time=THEN)
        await bot.tell("Oslo is a capital", who="bob", time=THEN)

        async with Person.open(tmp_path, **bot.env) as ann:
            alone = await linked_facts(ann.store)
            async with open_graph_for_recall(ann.store):
                helped = await linked_facts(ann.store)

    assert alone.keys() == {"User has a sister named Mina", "Mina lives in Oslo"}
    assert helped.keys() - alone.keys() == {FAR_FACT, "User likes Oslo"}
    assert helped[FAR_FACT] < helped["Mina lives in Oslo"]


async def test_a_bot_that_does_not_learn_searches_the_graph_for_an_answer_its_tool_and_recall(
    learning_bot, tmp_path, model, proposals
):
    await learning_bot.tell(*CHAIN)
    [(far,)] = learning_bot.rows("SELECT uuid FROM facts WHERE text = ?", FAR_FACT)
    await learning_bot.__aexit__()
    model.reply = lambda call: "A scarf." if call.tool_results else Tool("get_memory", {"query": "my sister"})
    async with Bot(tmp_path, learns=False, **model.env) as bot:
        proposals.clear()

        await bot.say(QUESTION)
        await bot.say("/recall my sister")

    assert [far in found for found in proposals] == [True] * 3


async def test_a_fact_that_the_room_may_not_hear_is_no_link_and_takes_no_place(learning_bot, monkeypatch, proposals):
    monkeypatch.setattr(graph_search, "MAX_FACTS", 8)
    # Vectors are made in the background, so the two people's scores would depend on how far that has got.
    await learning_bot.restart(WHILOM_EMBEDDING_MODEL="none")
    await learning_bot.tell(" ".join(f"Oslo likes boat{n}." for n in range(9)), "Mina likes Lima", time=THEN)
    for who in ("ann", "bob"):
        await learning_bot.tell(*CHAIN, "Lima is a desert", who=who, name="Ann", room=GENERAL, time=THEN)

    async with another_process(learning_bot) as store:
        with_secrets, without = [await linked_facts(store, who=who, room=GENERAL) for who in ("ann", "bob")]

    assert with_secrets == pytest.approx(without)
    assert with_secrets.keys() == {"User has a sister named Mina", "Mina lives in Oslo", FAR_FACT}
    assert len(proposals[-2]) == len(proposals[-1])


async def test_a_fact_that_has_ended_is_no_link(learning_bot):
    await learning_bot.tell(*CHAIN, time=THEN)
    await learning_bot.tell("Mina moved to Lima", "Lima is a desert", time=THEN + timedelta(days=1))

    async with another_process(learning_bot) as store:
        assert (await linked_facts(store)).keys() & {FAR_FACT, "Lima is a desert"} == {"Lima is a desert"}


async def test_the_graph_of_a_linked_account_is_searched_too(learning_bot):
    await learning_bot.tell("I like tea", time=THEN)
    await learning_bot.tell(*CHAIN, who="ann2", time=THEN)
    code = re.search(r"link ([\w-]{9})`", await learning_bot.say("/memory link"))[1]
    await learning_bot.say(f"/memory link {code}", who="ann2")

    async with another_process(learning_bot) as store:
        assert FAR_FACT in await linked_facts(store)


async def test_an_erased_fact_does_not_come_back_from_a_graph_that_still_has_it(learning_bot, monkeypatch, proposals):
    await learning_bot.tell(*CHAIN)
    [(erased,)] = learning_bot.rows("SELECT uuid FROM facts WHERE text = ?", FAR_FACT)
    monkeypatch.setattr("core.storage.graph.sync.GraphSync.purge", lambda *args: asyncio.sleep(0))
    await learning_bot.say(f"/forget {learning_bot.id_of(FAR_FACT)}")

    assert "harbour" not in await learning_bot.say("/recall Mina Oslo")
    assert erased in proposals[-1]


async def test_the_journal_serves_alone_while_the_graph_is_lost_or_stalled(learning_bot, monkeypatch):
    await learning_bot.tell(*CHAIN, time=THEN)
    async with another_process(learning_bot) as store, Graph.open(learning_bot.settings) as graph:
        await graph.database.drop(graph.group("ann"))
        assert (await linked_facts(store)).keys() == {"User has a sister named Mina", "Mina lives in Oslo"}

        monkeypatch.setattr(store.recall.graph, "deadline_seconds", 0.01)
        stalled = []
        monkeypatch.setattr(GraphSearch, "facts_around", lambda *args: stalled.append(asyncio.Future()) or stalled[-1])
        for _ in range(3):
            assert "Mina lives in Oslo" in await linked_facts(store)
        assert len(stalled) == 1

        stalled[0].set_exception(ConnectionError())
        await asyncio.sleep(0.01)
        assert "Mina lives in Oslo" in await linked_facts(store)
        assert len(stalled) == 2


async def test_my_sister_points_to_mina_however_little_else_of_the_question_matches(learning_bot, tmp_path):
    await learning_bot.tell("My sister is Mina", "Mina likes pottery", "Zed likes tea")
    async with Person.open(tmp_path, WHILOM_EMBEDDING_MODEL="none") as ann:
        found = await ann.recall("suggest a cheap theme for my sister's surprise party next month")

    facts = [memory.text for memory in found if memory.kind == "fact"]
    assert facts == ["Ann has a sister named Mina", "Mina likes pottery", "Zed likes tea"]
