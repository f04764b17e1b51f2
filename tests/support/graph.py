"""Looking into the graph database itself, past the journal."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager, suppress

from graphiti_core.helpers import parse_db_date
from graphiti_core.search.search_config import EdgeSearchConfig, EdgeSearchMethod, SearchConfig

from core import Account
from core.domain.errors import Outage
from core.llm.embedding import choose_embedder
from core.storage.graph.store import open_database
from tests.support.stock import for_searching
from tests.support.waiting import eventually

PATTERNS = {
    "episodes": "(n:Episodic)",
    "entities": "(n:Entity)",
    "facts": "()-[n:RELATES_TO]->()",
    "mentions": "()-[n:MENTIONS]->()",
}


class Graph:
    def __init__(self, database, settings):
        self.database = database
        self._settings = settings

    @classmethod
    @asynccontextmanager
    async def open(cls, settings):
        async with open_database(settings) as database:
            yield cls(database, settings)

    @staticmethod
    def group(who):
        return (Account.parse(who) if ":" in who else Account("test", who)).group_id

    @property
    def redis(self):
        return self.database.driver("any").client.connection

    async def query(self, who, pattern, result):
        query = f"MATCH {pattern} WHERE n.group_id = $group {result}"
        records, _, _ = await self.database.driver(self.group(who)).execute_query(query, group=self.group(who))
        return [tuple(record.values()) for record in records]

    async def facts(self, who):
        """Each fact's text, with when it began and ended."""
        rows = await self.query(who, PATTERNS["facts"], "RETURN n.fact, n.valid_at, n.invalid_at")
        return {text: (parse_db_date(began), parse_db_date(ended)) for text, began, ended in rows}

    async def entities(self, who):
        return dict(await self.query(who, PATTERNS["entities"], "RETURN n.uuid, n.name"))

    async def episodes(self, who):
        """Each episode's type and body, with the entities that it mentions."""
        result = "RETURN n.source, n.content, collect(e.name), n.valid_at AS time ORDER BY time"
        rows = await self.query(who, "(n:Episodic)-[:MENTIONS]->(e)", result)
        return [(source, content, set(names)) for source, content, names, _ in rows]

    async def size(self, who):
        return {name: (await self.query(who, each, "RETURN count(n)"))[0][0] for name, each in PATTERNS.items()}

    async def search(self, who, text, vectors_only=False):
        methods = [EdgeSearchMethod.cosine_similarity] + ([] if vectors_only else [EdgeSearchMethod.bm25])
        graphiti = for_searching(self.database.driver(self.group(who)), choose_embedder(self._settings))
        config = SearchConfig(edge_config=EdgeSearchConfig(search_methods=methods))
        return [edge.fact for edge in (await graphiti.search_(text, config, [self.group(who)])).edges]

    async def rewrite_log(self):
        if self._settings.neo4j_uri:
            return  # The Community edition has no command for it.
        await self.redis.bgrewriteaof()

        async def rewritten():
            state = await self.redis.info("persistence")
            return state["aof_rewrites"] and not state["aof_rewrite_in_progress"]

        await eventually(rewritten)

    async def kill(self, neo4j_server=None):
        if neo4j_server:
            neo4j_server.kill()
        else:
            os.kill(await embedded_server_pid(self), signal.SIGKILL)

    async def wait_for_restart(self, neo4j_server=None):
        if neo4j_server:
            await asyncio.to_thread(neo4j_server.start)

        async def answers():
            with suppress(Outage), self.database.translate_outages():
                return await self.size("nobody")

        await eventually(answers)


async def embedded_server_pid(graph):
    return (await graph.redis.info("server"))["process_id"]
