"""Putting the core together. A command opens only the parts that it needs, and imports only their libraries."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from core.chat.adapter import Assistant, Delivery
from core.config.settings import Settings
from core.domain.errors import Outage, describe
from core.domain.jobs import LearnPayload
from core.llm import endpoint as endpoints
from core.llm.embedding import Embedder, choose_embedder, open_embedder
from core.llm.reranker import choose_reranker
from core.llm.scheduler import RequestScheduler
from core.memory.erasure import Eraser
from core.memory.learning.embeddings import EmbeddingBacklog
from core.memory.recall import Recall
from core.memory.service import MemoryService
from core.ops import data_folder, retention
from core.storage.graph import availability, embedded
from core.storage.journal import Db, Journal, jobs, stalls
from core.storage.queue import ReplyQueue, Worker, in_background

if TYPE_CHECKING:
    from core.chat.agent.graph import Agent
    from core.memory.learning.learner import Learner
    from core.storage.graph.sync import GraphBackend

log = logging.getLogger(__name__)

NO_MODEL_MESSAGE = (
    "No model is set, so Whilom stores, recalls and quotes. To add one, set OPENAI_API_KEY or OPENAI_BASE_URL."
)
_SWEEP_SECONDS = 600


@dataclass(frozen=True)
class Store:
    """The journal and recall: all that works without a model or a graph."""

    settings: Settings
    journal: Journal
    embedder: Embedder | None
    recall: Recall

    def memory(self, eraser: Eraser) -> MemoryService:
        return MemoryService(self.journal, self.recall, eraser, self.settings)


@dataclass
class LearningRuntime:
    """The learner at work, or the reason why there is none. While the graph database compiles, there is neither."""

    journal: Journal
    priority: RequestScheduler
    eraser: Eraser
    learner: "Learner | None" = None
    worker: Worker[LearnPayload] | None = None
    disabled_reason: str = ""

    def wake(self) -> None:
        if self.worker:
            self.worker.wake()

    async def progress(self) -> AsyncIterator[jobs.Backlog]:
        """Yields the backlog until it is worked off, or learning stands still."""
        self.priority.skip_quiet_period()
        while True:
            backlog = await self.journal.read(jobs.backlog, jobs.LEARN)
            yield backlog
            if not backlog.waiting or self.learner is None or self.learner.outage:
                return
            if await self.journal.read(_all_wait_for_a_budget):
                return
            await asyncio.sleep(0.1)


def _all_wait_for_a_budget(db: Db) -> bool:
    held = stalls.count_budget_blocked(db)
    return bool(held) and held >= jobs.backlog(db, jobs.LEARN).waiting


@asynccontextmanager
async def open_store(settings: Settings) -> AsyncIterator[Store]:
    embedder, reranker = choose_embedder(settings), choose_reranker(settings)
    data_folder.restrict_permissions(settings.whilom_data_dir)
    async with Journal.open(settings.whilom_data_dir, settings.database_url) as journal:
        recall = Recall(journal, embedder, reranker, lambda name: open_embedder(name, settings))
        yield Store(settings, journal, embedder, recall)


def build_eraser(store: Store, database: "GraphBackend | None") -> Eraser:
    from core.storage.graph.store import open_database
    from core.storage.graph.sync import GraphSync

    mirror = database and GraphSync(database, store.journal, store.embedder)

    async def purge(account_ids: Collection[int]) -> None:
        await asyncio.to_thread(embedded.delete_unused_embedded_data, store.settings)
        if mirror:
            await mirror.purge(account_ids)
            return
        # The embedded database may have been installed, and written to by any process, since this one looked.
        async with open_database(store.settings) as installed:
            if installed:
                await GraphSync(installed, store.journal, store.embedder).purge(account_ids)

    return Eraser(store.journal, purge)


@asynccontextmanager
async def open_learning(
    store: Store, *, learns: bool = True, checks_model: bool = False
) -> AsyncIterator[LearningRuntime]:
    from core.llm.chat import ChatModel
    from core.memory.learning.learner import Learner
    from core.storage.budgets import Budgets
    from core.storage.graph.ontology import load_ontology
    from core.storage.graph.store import GraphStore, open_database

    settings = store.settings
    replies, extraction = endpoints.for_replies(settings), endpoints.for_extraction(settings)
    shared = bool(replies and extraction and replies.url == extraction.url)
    yields = settings.whilom_extraction_yields
    priority = RequestScheduler(
        interrupts=bool(extraction and shared and extraction.is_local) if yields is None else yields
    )
    ontology = load_ontology(settings.whilom_types_file)
    async with AsyncExitStack() as stack:
        may_appear, missing = availability.may_be_installed_later(settings), availability.unavailable_reason(settings)
        database = None if missing else await stack.enter_async_context(open_database(settings))
        eraser = await stack.enter_async_context(build_eraser(store, database).working())
        await stack.enter_async_context(
            retention.enforce_retention(store.journal, eraser, settings.whilom_retention_days)
        )
        learning = LearningRuntime(store.journal, priority, eraser)
        if not learns:
            yield learning
            return
        if store.embedder:
            await stack.enter_async_context(in_background(EmbeddingBacklog(store.journal, store.embedder).run))
        model = None
        if extraction:
            model = ChatModel(extraction, concurrency=settings.whilom_extraction_concurrency, retries=0)
            stack.push_async_callback(model.close)
            if (checks_model or not shared) and missing in ("", availability.BUILDING_MESSAGE):
                await model.check()

        @asynccontextmanager
        async def learning_into(database: "GraphBackend | None") -> AsyncIterator[None]:
            if database is None or model is None:
                learning.disabled_reason = NO_MODEL_MESSAGE if database else availability.NO_GRAPH_MESSAGE
                yield
                return
            graph = GraphStore(database, store.journal, model, priority, store.embedder, ontology)
            learner = Learner(store.journal, graph, Budgets(store.journal, settings))
            worker = Worker(
                store.journal, jobs.LEARN, LearnPayload, learner.handle, settings.whilom_extraction_concurrency
            )
            async with worker.working():
                learning.learner, learning.worker, learning.disabled_reason = learner, worker, ""
                yield

        if not missing:
            await stack.enter_async_context(learning_into(database))
        elif missing == availability.BUILDING_MESSAGE:
            # The set-up has told the user already, so this is only for the log of `whilom run`.
            log.info("%s", missing)
            learning.disabled_reason = "" if model else NO_MODEL_MESSAGE
        else:
            learning.disabled_reason = missing
        if missing == availability.BUILDING_MESSAGE or (missing and may_appear):
            await stack.enter_async_context(
                in_background(lambda: _learn_once_installed(settings, learning, missing, learning_into))
            )
        yield learning


async def _learn_once_installed(
    settings: Settings,
    learning: LearningRuntime,
    missing: str,
    learning_into: "Callable[[GraphBackend | None], AbstractAsyncContextManager[None]]",
) -> None:
    """Follow the embedded database's installation, through failures and retries, then learn until cancelled."""
    from core.storage.graph.store import open_database

    while missing := await availability.wait_for_availability_change(settings, missing):
        if missing == availability.BUILDING_MESSAGE:
            log.info("%s", missing)
        else:
            log.warning("%s", missing)
            learning.disabled_reason = missing
    try:
        async with open_database(settings) as database, learning_into(database):
            log.info("The graph database is ready.")
            await asyncio.Future()
    except Exception as error:
        learning.disabled_reason = describe(error)
        log.error("Learning could not start. Fix this, then restart Whilom: %s", learning.disabled_reason)


@asynccontextmanager
async def open_memory(settings: Settings | None = None) -> AsyncIterator[MemoryService]:
    """Open Whilom's memory for another program. Facts are learned in the background while it is open."""
    async with open_store(settings or Settings.load()) as store, open_learning(store, checks_model=True) as learning:
        if learning.disabled_reason:
            log.warning("%s", learning.disabled_reason)
        yield store.memory(learning.eraser)


@asynccontextmanager
async def open_assistant(
    settings: Settings, *, learns: bool = True
) -> AsyncIterator[tuple[Assistant, LearningRuntime]]:
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings))
        await stack.enter_async_context(in_background(lambda: _warm_up(store.embedder)))
        from core.chat.agent.graph import Agent
        from core.chat.agent.state import Services
        from core.chat.agent.web import WebSearchClient
        from core.chat.assistant import Whilom
        from core.llm.chat import ChatModel
        from core.storage.budgets import Budgets

        model = None
        if endpoint := endpoints.for_replies(settings):
            model = ChatModel(endpoint, concurrency=settings.whilom_model_concurrency, retries=1)
            stack.push_async_callback(model.close)
            await model.check()
        learning = await stack.enter_async_context(open_learning(store, learns=learns))
        for notice in dict.fromkeys(filter(None, ["" if model else NO_MODEL_MESSAGE, learning.disabled_reason])):
            log.warning("%s", notice)
        services = Services(
            settings=settings,
            memory=store.memory(learning.eraser),
            model=model,
            scheduler=learning.priority,
            budgets=Budgets(store.journal, settings),
            web=WebSearchClient(settings) if settings.tavily_api_key else None,
        )
        agent = await stack.enter_async_context(Agent.open(services))
        await stack.enter_async_context(in_background(lambda: _sweep(agent)))
        yield Whilom(agent, ReplyQueue(store.journal), learning.wake), learning


async def finish_queued_commands(store: Store, outlet: str) -> None:
    """Run the commands that wait for an outlet which no longer queues any, such as MCP's from release 0.1.0."""

    async def discard(delivery: Delivery) -> None:
        async for _ in delivery.events:
            pass

    if await ReplyQueue(store.journal).has_waiting(outlet):
        async with open_assistant(store.settings, learns=False) as (assistant, _), assistant.answering(outlet, discard):
            await assistant.answered(outlet)


async def _warm_up(embedder: Embedder | None) -> None:
    """Load the model before the first message needs it, and say now if it is not to be had."""
    try:
        if embedder:
            await embedder.embed(["Whilom"])
    except Outage as outage:
        if embedder and not embedder.is_local:
            log.warning("%s", outage)


async def _sweep(agent: "Agent") -> None:
    while True:
        await asyncio.sleep(min(_SWEEP_SECONDS, agent.services.settings.whilom_idle_hours * 3600 + 1))
        try:
            await agent.drop_idle_conversations()
        except Exception as error:
            log.error("Idle conversations were not dropped. %s", describe(error))
