"""Graphiti's ingestion and search. Where Whilom's side is not here, the docstring names its test."""

import json
import os
import subprocess
import sys
from datetime import UTC, datetime

import openai
import pytest
from graphiti_core import Graphiti
from graphiti_core.driver.neo4j_driver import Neo4jDriver
from graphiti_core.edges import EntityEdge
from graphiti_core.errors import NodeNotFoundError
from graphiti_core.llm_client import LLMConfig, OpenAIClient
from graphiti_core.nodes import EntityNode, EpisodeType, EpisodicNode
from graphiti_core.prompts.dedupe_edges import EdgeDuplicate
from graphiti_core.prompts.models import Message
from graphiti_core.search.search_config_recipes import EDGE_HYBRID_SEARCH_RRF
from redis import RedisError

from tests.support.model import Status, extract
from tests.support.stock import GROUP, add_episode

JANUARY = datetime(2026, 1, 10, 12, tzinfo=UTC)
MARCH = datetime(2026, 3, 1, 12, tzinfo=UTC)
TELEMETRY = """
import os, core.storage.graph
from graphiti_core.telemetry.telemetry import is_telemetry_enabled
print(is_telemetry_enabled())
del os.environ["GRAPHITI_TELEMETRY_ENABLED"]
print(is_telemetry_enabled())
"""


async def ended(stock):
    return {edge.fact: bool(edge.invalid_at) for edge in await EntityEdge.get_by_group_ids(stock.driver, [GROUP])}


async def entities(stock):
    return await EntityNode.get_by_group_ids(stock.driver, [GROUP])


def test_stock_telemetry_is_on_and_whilom_turns_it_off_whatever_the_environment_says():
    env = os.environ | {"GRAPHITI_TELEMETRY_ENABLED": "true"}

    assert subprocess.check_output([sys.executable, "-c", TELEMETRY], env=env).split() == [b"False", b"True"]


async def test_stock_constructor_demands_an_openai_key_without_a_cross_encoder(stock, monkeypatch):
    """Every test of the learner runs without a key."""
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    with pytest.raises(openai.OpenAIError):
        Graphiti(graph_driver=stock.driver, llm_client=stock.llm_client, embedder=stock.embedder)


async def test_stock_add_episode_refuses_a_new_uuid_and_duplicates_mentions_when_run_again(stock):
    """test_a_failure_between_the_graphs_writes_duplicates_nothing"""
    said = {"content": "User: I like tea", "source": EpisodeType.message, "source_description": "chat"}
    episode = EpisodicNode(name="m1", group_id=GROUP, valid_at=JANUARY, **said)
    with pytest.raises(NodeNotFoundError):
        await add_episode(stock, "I like tea", JANUARY, uuid=episode.uuid)
    await episode.save(stock.driver)

    for _ in range(2):
        await add_episode(stock, "I like tea", JANUARY, uuid=episode.uuid)

    rows, _, _ = await stock.driver.execute_query("MATCH ()-[m:MENTIONS]->({name: 'tea'}) RETURN count(m) AS n")
    assert rows == [{"n": 2}]


@pytest.mark.parametrize("valid_at", [None, "2026-03-01T00:00:00Z"], ids=["no dates", "equal dates"])
async def test_stock_ignores_a_contradiction_without_telling_dates(stock, model, valid_at):
    """test_a_contradiction_counts_even_without_telling_dates"""

    def undated(call):
        answer = json.loads(extract(call))
        for dated in answer.get("edges", [answer] if call.shape == "EdgeTimestamps" else []):
            dated["valid_at"] = valid_at
        return json.dumps(answer)

    model.extraction = undated
    await add_episode(stock, "I live in Seoul", JANUARY)
    await add_episode(stock, "I moved to Busan", MARCH)

    assert await ended(stock) == {"User lives in Seoul": False, "User lives in Busan": False}


async def test_stock_lets_the_model_end_any_fact_of_the_group(stock, model):
    """test_a_fact_cannot_end_one_with_which_it_shares_no_entity, and test_the_cat_outlives_a_move_..."""
    await add_episode(stock, "I have a cat. Rex lives in Lima", JANUARY)
    everything = json.dumps({"duplicate_facts": [], "contradicted_facts": [0, 1]})
    model.intercept = lambda call: everything if call.shape == "EdgeDuplicate" else None

    await add_episode(stock, "I moved to Busan", MARCH)

    assert await ended(stock) == {"User has a cat": True, "Rex lives in Lima": True, "User lives in Busan": False}


async def test_stock_finds_the_speakers_node_by_name(stock):
    """test_a_new_display_name_keeps_one_user_node_and_a_friend_of_the_same_name_stays_apart"""
    for line in ("Alex: I like tea", "Alex: My friend is Alex", "Lex: I like tea"):
        await stock.add_episode("message", line, "chat", JANUARY, group_id=GROUP)

    assert sorted(node.name for node in await entities(stock)) == ["Alex", "Lex", "tea"]


async def test_stock_remove_episode_leaves_its_endings_and_without_a_model_its_text(stock, model):
    """Whilom never calls it, and remakes the graph: test_a_graph_that_was_lost_is_remade_..."""
    await add_episode(stock, "I live in Seoul", JANUARY)
    move = await add_episode(stock, "I moved to Busan", MARCH)
    model.extraction = lambda call: Status(400)

    await stock.remove_episode(move.episode.uuid)

    assert await ended(stock) == {"User lives in Seoul": True}
    assert any("Busan" in node.summary for node in await entities(stock))


async def test_stock_remove_episode_on_neo4j_asks_for_no_owner(neo4j_server, stock):
    """test_emptying_one_persons_graph_leaves_the_others"""
    driver = Neo4jDriver(*neo4j_server.env.values())
    await driver._init_task
    said = {"content": "User: hi", "source": EpisodeType.message, "source_description": "chat"}
    episode = EpisodicNode(name="m1", group_id="someone_else", valid_at=JANUARY, **said)
    await episode.save(driver)
    graphiti = Graphiti(
        graph_driver=driver, llm_client=stock.llm_client, embedder=stock.embedder, cross_encoder=stock.cross_encoder
    )

    await graphiti.remove_episode(episode.uuid)

    assert await EpisodicNode.get_by_group_ids(driver, ["someone_else"]) == []
    await driver.close()


async def test_stock_default_client_needs_the_responses_api(model):
    client = OpenAIClient(LLMConfig(api_key="none", base_url=model.url, model="scripted"))

    with pytest.raises(openai.NotFoundError):
        await client._generate_response([Message(role="user", content="hello")], EdgeDuplicate)
    await client.client.close()


async def test_stock_chat_client_samples_and_asks_for_more_than_a_small_context_holds(stock, model, learning_bot):
    await add_episode(stock, "I like tea", JANUARY)
    await learning_bot.tell("I like tea")

    theirs, ours = model.extractions[0].body, model.extractions[-1].body
    assert (theirs["temperature"], theirs["max_tokens"]) == (1, 16384)
    assert (ours["temperature"], ours["max_tokens"] < 8192) == (0, True)


async def test_stock_search_raises_after_a_change_of_embedding_size(stock):
    """test_facts_are_merged_and_ended_across_a_change_of_embedding_model"""
    await add_episode(stock, "I like tea", JANUARY)

    with pytest.raises(RedisError):
        await stock.search_("tea", EDGE_HYBRID_SEARCH_RRF, [GROUP], query_vector=[1.0, 0.5])


async def test_stock_search_around_the_user_puts_their_facts_first_and_whiloms_recall_the_answer(stock, learning_bot):
    said = "My dog is Rex. Rex can't eat chicken. I like chicken soup"
    await add_episode(stock, said, JANUARY)
    await learning_bot.tell(said)
    [user] = [node for node in await entities(stock) if node.name == "User"]

    theirs = [edge.fact for edge in await stock.search("Rex cannot eat chicken", user.uuid, [GROUP])]
    ours = [line for line in (await learning_bot.say("/recall Rex cannot eat chicken")).splitlines() if "fact)" in line]

    assert (len(theirs), theirs[-1]) == (3, "Rex cannot eat chicken")
    assert "Rex cannot eat chicken" in ours[0]


async def test_stock_search_returns_ended_facts_and_changes_a_shared_recipe(stock, monkeypatch):
    """test_a_move_ends_the_old_town_and_leaves_the_cat"""
    monkeypatch.setattr(EDGE_HYBRID_SEARCH_RRF, "limit", 10)
    await add_episode(stock, "I live in Seoul", JANUARY)
    await add_episode(stock, "I moved to Busan", MARCH)

    found = await stock.search("lives in", group_ids=[GROUP], num_results=2)

    assert {edge.fact: bool(edge.invalid_at) for edge in found} == {
        "User lives in Seoul": True,
        "User lives in Busan": False,
    }
    assert EDGE_HYBRID_SEARCH_RRF.limit == 2
