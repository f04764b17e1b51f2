"""The graph as the learner uses it, on whichever database the settings name."""

import logging
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager
from dataclasses import replace
from typing import Protocol

from graphiti_core import Graphiti
from graphiti_core.driver.driver import GraphDriver
from graphiti_core.nodes import EpisodeType, EpisodicNode
from graphiti_core.utils.maintenance.combined_extraction import extract_nodes_and_edges

from core.clock import now
from core.errors import Outage
from core.graph import embedded, extraction, falkor, neo4j_server, projection, resolution
from core.graph.clients import Extractor, GraphEmbedder, KeepOrder, SpellingEmbedder
from core.graph.ontology import Ontology
from core.identity import USER_LABEL, user_node
from core.journal import Journal, facts
from core.journal.records import AccountRow, Entity, Fact, Lesson, Message
from core.models.chat import ChatModel
from core.models.embedding import Embedder
from core.models.priority import Priority
from core.settings import Settings

log = logging.getLogger(__name__)

NO_GRAPH = (
    "There is no graph database, so Whilom recalls messages but learns no facts yet. To add one, run Neo4j 5.26+ and "
    "set NEO4J_URI and NEO4J_PASSWORD, or run FalkorDB and set FALKORDB_URL; what is said until then is learned after."
)


class Database(Protocol):
    def driver(self, group_id: str) -> GraphDriver: ...

    async def reset(self, group_id: str) -> None:
        """Leave the group's graph empty and ready."""

    def reporting_outages(self) -> AbstractContextManager[None]:
        """Turns the errors that mean the database is away into `Outage`."""


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database | None]:
    opening: AbstractAsyncContextManager[Database]
    if settings.neo4j_uri:
        opening = neo4j_server.open_server(settings.neo4j_uri, settings)
    elif settings.falkordb_url:
        opening = falkor.open_server(settings.falkordb_url)
    elif settings.whilom_embedded_graph and (binaries := embedded.binaries()):
        opening = falkor.open_embedded(embedded.EmbeddedServer(settings.whilom_data_dir / "graph", *binaries))
    else:
        yield None
        return
    async with opening as database:
        yield database


class GraphStore:
    def __init__(
        self,
        database: Database,
        journal: Journal,
        model: ChatModel,
        priority: Priority,
        embedder: Embedder | None,
        ontology: Ontology,
    ) -> None:
        self._database = database
        self._journal = journal
        self._model = model
        self._priority = priority
        self._preferred = embedder
        self._embedder: Embedder | None = None
        self._ontology = ontology

    async def catch_up(self, account: AccountRow) -> None:
        """Write into the account's graph whatever the journal has learned since it was last written."""
        embedder = await self._working_embedder()
        origin = f"{account.generation} {embedder.name}"
        with self._database.reporting_outages():
            driver = self._database.driver(account.group_id)
            reached = await projection.read_marker(driver, account.group_id, origin)
            changes = await self._journal.read(facts.changes_after, account.id, reached or 0)
            if reached is None:
                await self._database.reset(account.group_id)
                changes = replace(changes, entities=[_user(account), *changes.entities])
            elif not changes.episodes and not changes.facts:
                return
            await projection.write(driver, GraphEmbedder(embedder), changes, origin)

    async def extract(self, account: AccountRow, new: Sequence[Message], turns: Sequence[Message]) -> Lesson:
        """What Graphiti makes of the `new` ones of these turns. Nothing is written."""

        async def lookup(uuids: Collection[str]) -> dict[str, tuple[Fact, Message]]:
            return await self._journal.read(facts.with_said_times, account.id, uuids)

        group_id, extractor = account.group_id, Extractor(self._model, self._priority)
        graphiti = await self.graphiti(group_id, extractor)
        with self._database.reporting_outages():
            context_tokens = self._model.endpoint.context_tokens
            entities, found = await extraction.extract(
                graphiti.clients, self._ontology, group_id, new, turns, context_tokens
            )
            lesson = await resolution.resolve(graphiti, self._ontology, group_id, entities, found, new, lookup)
        if extractor.outage:
            raise extractor.outage
        used = {end for fact in lesson.facts for end in (fact.subject, fact.object)}
        entities = [entity for entity in [_user(account), *entities] if entity.uuid in used]
        return replace(lesson, entities=entities, read=frozenset(turn.id for turn in turns))

    async def try_model(self) -> None:
        """Ask for the extraction of a harmless line, to see whether the model extracts at all."""
        graphiti = await self.graphiti("probe", Extractor(self._model, self._priority))
        line = EpisodicNode(
            name="probe",
            group_id="probe",
            source=EpisodeType.message,
            source_description="chat",
            content=f"{USER_LABEL}: Good morning.",
            valid_at=now(),
        )
        await extract_nodes_and_edges(graphiti.clients, line, [])

    async def graphiti(self, group_id: str, extractor: Extractor) -> Graphiti:
        return Graphiti(
            graph_driver=self._database.driver(group_id),
            llm_client=extractor,
            embedder=GraphEmbedder(await self._working_embedder()),
            cross_encoder=KeepOrder(),
        )

    async def _working_embedder(self) -> Embedder:
        """Chosen once for the process, since a change of embedder has each graph remade."""
        if self._embedder is None:
            try:
                if self._preferred:
                    await self._preferred.embed([USER_LABEL])
                self._embedder = self._embedder or self._preferred or SpellingEmbedder()
            except Outage:
                if self._preferred and not self._preferred.is_local:
                    raise
                self._embedder = self._embedder or SpellingEmbedder()
        return self._embedder


def _user(account: AccountRow) -> Entity:
    return Entity(user_node(account.group_id), USER_LABEL, ["Entity", "Person"], {})
