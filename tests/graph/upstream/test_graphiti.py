"""Graphiti's search and removal of episodes. Where Whilom's side is not here, the docstring names its test."""

import os
import subprocess
import sys
from datetime import UTC, datetime

import openai
import pytest
from graphiti_core import Graphiti
from graphiti_core.driver.neo4j_driver import Neo4jDriver
from graphiti_core.edges import EntityEdge
from graphiti_core.nodes import EntityNode, EpisodeType, EpisodicNode
from graphiti_core.search.search_config_recipes import EDGE_HYBRID_SEARCH_RRF
from redis import RedisError

from tests.support.model import Status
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


async def test_stock_remove_episode_leaves_its_endings_and_without_a_model_its_text(stock, model):
    """Whilom never calls it, and remakes the graph: test_a_graph_that_was_lost_is_remade_..."""
    await add_episode(stock, "I live in Seoul", JANUARY)
    move = await add_episode(stock, "I moved to Busan", MARCH)
    model.intercept = lambda call: Status(400)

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
