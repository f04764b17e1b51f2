"""The graph as the learner uses it, on whichever database the settings name."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace

from graphiti_core import Graphiti

from core.graph import embedded, extraction, falkor, neo4j_server, probes, resolution
from core.graph.clients import Extractor, GraphEmbedder, KeepOrder
from core.graph.mirror import Database, Mirror, user_entity
from core.graph.ontology import Ontology
from core.journal import Journal, facts
from core.journal.records import AccountRow, Fact, Lesson, Message
from core.models.chat import ChatModel
from core.models.embedding import Embedder
from core.models.priority import Priority
from core.settings import Settings


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[Database | None]:
    opening: AbstractAsyncContextManager[Database]
    if settings.neo4j_uri:
        opening = neo4j_server.open_server(settings.neo4j_uri, settings)
    elif settings.falkordb_url:
        opening = falkor.open_server(settings.falkordb_url)
    elif settings.whilom_embedded_graph and (binaries := embedded.binaries()):
        opening = falkor.open_embedded(embedded.EmbeddedServer(embedded.folder_of(settings), *binaries))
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
        self._mirror = Mirror(database, journal, embedder)
        self._ontology = ontology

    async def catch_up(self, account: AccountRow) -> None:
        await self._mirror.catch_up(account.id)

    async def extract(self, account: AccountRow, new: Sequence[Message], turns: Sequence[Message]) -> Lesson:
        """What Graphiti makes of the `new` ones of these turns. Nothing is written."""

        async def lookup(uuids: Collection[str]) -> dict[str, tuple[Fact, Message]]:
            return await self._journal.read(facts.with_said_times, account.id, uuids)

        group_id, extractor = account.group_id, Extractor(self._model, self._priority)
        graphiti = await self.graphiti(group_id, extractor)
        async with self._mirror.reading(account):
            context_tokens = self._model.endpoint.context_tokens
            entities, found = await extraction.extract(
                graphiti.clients, self._ontology, group_id, new, turns, context_tokens
            )
            lesson = await resolution.resolve(graphiti, self._ontology, group_id, entities, found, new, lookup)
        if extractor.failure:
            raise extractor.failure
        used = {end for fact in lesson.facts for end in (fact.subject, fact.object)}
        entities = [entity for entity in [user_entity(account), *entities] if entity.uuid in used]
        return replace(lesson, entities=entities, read=frozenset(turn.id for turn in turns))

    async def try_model(self) -> None:
        """Ask for the extraction of a harmless line, to see whether the model extracts at all."""
        await probes.extract_sample(self._model, self._priority, "Good morning.")

    async def graphiti(self, group_id: str, extractor: Extractor) -> Graphiti:
        return Graphiti(
            graph_driver=self._database.driver(group_id),
            llm_client=extractor,
            embedder=GraphEmbedder(await self._mirror.embedder()),
            cross_encoder=KeepOrder(),
        )
