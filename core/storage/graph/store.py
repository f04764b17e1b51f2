"""Open the configured graph database, and give the learner its one interface to the graph."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace

from graphiti_core import Graphiti

from core.config.settings import Settings
from core.domain.records import AccountRow, ExtractionResult, Fact, Message
from core.llm.chat import ChatModel
from core.llm.embedding import Embedder
from core.llm.scheduler import RequestScheduler
from core.storage.graph import embedded, extraction, falkor, neo4j_server, probes, resolution
from core.storage.graph.clients import ExtractionClient, GraphEmbedder, NoOpReranker
from core.storage.graph.ontology import Ontology
from core.storage.graph.sync import GraphBackend, GraphSync, user_entity
from core.storage.journal import Journal, facts


@asynccontextmanager
async def open_database(settings: Settings) -> AsyncIterator[GraphBackend | None]:
    """Yield the graph database that the settings select, or None if there is none."""
    connection: AbstractAsyncContextManager[GraphBackend]
    if settings.neo4j_uri:
        connection = neo4j_server.open_neo4j_server(settings.neo4j_uri, settings)
    elif settings.falkordb_url:
        connection = falkor.open_falkor_server(settings.falkordb_url)
    elif settings.whilom_embedded_graph and (binaries := embedded.find_embedded_binaries()):
        connection = falkor.open_embedded_falkor(
            embedded.EmbeddedServer(embedded.embedded_data_dir(settings), *binaries)
        )
    else:
        yield None
        return
    async with connection as database:
        yield database


class GraphStore:
    """Extracts facts from messages, and keeps each account's graph in sync with the journal."""

    def __init__(
        self,
        database: GraphBackend,
        journal: Journal,
        model: ChatModel,
        scheduler: RequestScheduler,
        embedder: Embedder | None,
        ontology: Ontology,
    ) -> None:
        self._database = database
        self._journal = journal
        self._model = model
        self._scheduler = scheduler
        self._sync = GraphSync(database, journal, embedder)
        self._ontology = ontology

    async def sync_account(self, account: AccountRow) -> None:
        await self._sync.sync_account(account.id)

    async def extract(self, account: AccountRow, new: Sequence[Message], turns: Sequence[Message]) -> ExtractionResult:
        """Extract and resolve the facts in the `new` messages, with `turns` as their context. Nothing is written."""

        async def lookup(uuids: Collection[str]) -> dict[str, tuple[Fact, Message]]:
            return await self._journal.read(facts.with_primary_sources, account.id, uuids)

        group_id, extractor = account.group_id, ExtractionClient(self._model, self._scheduler)
        graphiti = await self.graphiti(group_id, extractor)
        async with self._sync.consistent_read(account):
            context_tokens = self._model.endpoint.context_tokens
            entities, new_facts = await extraction.extract_facts(
                graphiti.clients, self._ontology, group_id, new, turns, context_tokens
            )
            result = await resolution.resolve_facts(
                graphiti, self._ontology, group_id, entities, new_facts, new, lookup
            )
        if extractor.failure:
            raise extractor.failure
        used = {uuid for fact in result.facts for uuid in (fact.subject, fact.object)}
        entities = [entity for entity in [user_entity(account), *entities] if entity.uuid in used]
        return replace(result, entities=entities, read=frozenset(turn.id for turn in turns))

    async def probe_model(self) -> None:
        """Run the extraction on a harmless sentence, which raises if the model cannot extract at all."""
        await probes.extract_sample(self._model, self._scheduler, "Good morning.")

    async def graphiti(self, group_id: str, extractor: ExtractionClient) -> Graphiti:
        return Graphiti(
            graph_driver=self._database.driver(group_id),
            llm_client=extractor,
            embedder=GraphEmbedder(await self._sync.embedder()),
            cross_encoder=NoOpReranker(),
        )
