"""Whilom uses only Graphiti's public API, and stock Graphiti can read what it writes."""

import ast
from pathlib import Path

import pytest
from graphiti_core.driver.falkordb_driver import FalkorDriver
from graphiti_core.driver.neo4j_driver import Neo4jDriver
from sqlalchemy import update

from core.app import open_store
from core.domain.accounts import user_node_uuid
from core.storage.graph.clients import TrigramEmbedder
from core.storage.journal import accounts, schema
from tests.support.bot import Bot
from tests.support.graph import Graph
from tests.support.stock import for_searching, until_indexed

ROOT = Path(__file__).parents[2]
PRIVATE = {"utils", "helpers", "graph_queries", "models", "prompts", "search_utils", "operations", "record_parsers"}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


def test_no_private_part_of_graphiti_is_imported():
    paths = [path for package in ("core", "bots") for path in (ROOT / package).rglob("*.py")]
    names = {name for path in paths for name in imported_names(path) if name.startswith("graphiti_core")}

    assert "graphiti_core.Graphiti" in names
    assert [name for name in names if "._" in name or PRIVATE.intersection(name.split("."))] == []


@pytest.mark.parametrize("database", ["falkor_server", "neo4j_server"])
async def test_stock_graphiti_finds_a_fact_by_its_centre_node_search(tmp_path, model, request, database):
    server, group = request.getfixturevalue(database), Graph.group("ann")
    async with Bot(tmp_path, **model.env, **server.env, WHILOM_EMBEDDING_MODEL="none") as bot:
        await bot.tell("Zed likes pottery", "My sister is Mina", "Mina likes pottery")
    if database == "neo4j_server":
        driver = Neo4jDriver(*(server.env[f"NEO4J_{name}"] for name in ("URI", "USERNAME", "PASSWORD")))
    else:
        driver = FalkorDriver(**server.address, database=group)
        await driver._init_task
        await until_indexed(driver)
    graphiti = for_searching(driver, TrigramEmbedder())

    try:
        found = await graphiti.search("pottery", center_node_uuid=user_node_uuid(group), group_ids=[group])
        [episode] = await graphiti.nodes.episode.get_by_uuids(found[0].episodes)
    finally:
        await graphiti.close()

    assert [edge.fact for edge in found] == ["Mina likes pottery", "Zed likes pottery"]
    assert found[0].attributes == {"kind": "state", "core": False}
    assert (episode.source.value, episode.content) == ("message", "User: Mina likes pottery")


@pytest.mark.parametrize("database", ["embedded_graph", "neo4j_server"])
async def test_an_entitys_new_name_type_and_attributes_reach_its_node(tmp_path, model, request, database):
    def rename(db):
        [account_id] = db.scalars(schema.accounts.select().with_only_columns(schema.accounts.c.id))
        values = {"name": "Rexy", "labels": ["Entity", "Pet"], "attributes": {"breed": "pug", "uuid": "other"}}
        revision = accounts.bump_revision(db, account_id)
        db.execute(update(schema.entities).filter_by(name="Rex").values(**values, revision=revision))
        return account_id

    server = request.getfixturevalue(database)
    async with Bot(tmp_path, **model.env, **(server.env if server else {})) as bot, Graph.open(bot.settings) as graph:
        await bot.tell("My dog is Rex")
        [uuid] = [uuid for uuid, name in (await graph.entities("ann")).items() if name == "Rex"]

        async with open_store(bot.settings) as store:
            await store.graph_sync(graph.database).sync_account(await store.journal.write(rename))

        assert await graph.query("ann", "()-[:RELATES_TO]->(n:Pet)", "RETURN n.uuid, n.name, n.breed") == [
            (uuid, "Rexy", "pug")
        ]
