"""Start the background work of a process: erasure, retention, embedding and the learner."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from core.app.store import Store, build_eraser, open_graph_for_recall
from core.config.settings import Settings
from core.domain.errors import Outage, describe
from core.domain.jobs import LearnPayload
from core.llm import endpoint as endpoints
from core.llm.scheduler import RequestScheduler
from core.memory.erasure import Eraser
from core.memory.learning.embeddings import EmbeddingBacklog
from core.ops import retention
from core.ops.checks import NO_MODEL_MESSAGE
from core.storage.budgets import Budgets, is_budget_spent
from core.storage.graph import availability
from core.storage.journal import Db, Journal, jobs, spending, stalls
from core.storage.queue import Worker, in_background

if TYPE_CHECKING:
    from core.llm.chat import ChatModel
    from core.memory.learning.channel_batches import ChannelPlanner
    from core.memory.learning.learner import Learner
    from core.memory.learning.ontology import Ontology
    from core.storage.graph.sync import GraphBackend

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1


@dataclass
class LearningRuntime:
    """The running learner, or the reason why there is none. While the graph database compiles, both are empty."""

    journal: Journal
    scheduler: RequestScheduler
    eraser: Eraser
    learner: "Learner | None" = None
    worker: Worker[LearnPayload] | None = None
    channel_planner: "ChannelPlanner | None" = None
    disabled_reason: str = ""

    def wake(self) -> None:
        if self.worker:
            self.worker.wake()

    async def plan_channels(self) -> bool:
        """Queue what channels have ready to be learned now, and return whether there was anything."""
        with suppress(Outage):  # The background planning tries again.
            if self.channel_planner and await self.channel_planner.plan():
                self.wake()
                return True
        return False

    def warn_of_what_is_missing(self, settings: Settings) -> None:
        if endpoints.for_replies(settings) is None and self.disabled_reason != NO_MODEL_MESSAGE:
            log.warning("%s", NO_MODEL_MESSAGE)
        if self.disabled_reason:
            log.warning("%s", self.disabled_reason)

    async def progress(self) -> AsyncIterator[jobs.Backlog]:
        """Yield the size of the backlog until it is empty, or learning cannot continue."""
        self.scheduler.skip_quiet_period()
        while True:
            backlog = await self.journal.read(jobs.backlog, jobs.LEARN)
            if not backlog.waiting and await self.plan_channels():
                continue
            yield backlog
            if not backlog.waiting or self.learner is None or self.learner.outage:
                return
            if await self.journal.read(_all_jobs_wait_for_a_budget):
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def obstacle(self, settings: Settings) -> str:
        """Return why nothing can be learned for anybody at present, or an empty string."""
        if self.learner is None:
            return self.disabled_reason or availability.BUILDING_MESSAGE
        if self.learner.outage:
            return str(self.learner.outage)
        spent = await self.journal.read(spending.today, [spending.GLOBAL_ACCOUNT_ID])
        if is_budget_spent(spent, settings.whilom_total_tokens_per_day, "learning"):
            return stalls.TOTAL_BUDGET_SPENT
        return ""


@asynccontextmanager
async def open_learning(
    store: Store, *, learns: bool = True, checks_model: bool = False
) -> AsyncIterator[LearningRuntime]:
    """Run the eraser and retention and, with `learns`, also embedding and the learner.

    An extraction model on the chat model's server is tried only with `checks_model`, since the assistant tries it too.
    """
    settings = store.settings
    # The operator's own types are loaded now, so that a mistake in them stops the start.
    ontology = _load_ontology(settings) if settings.whilom_types_file else None
    no_graph_reason = availability.unavailable_reason(settings)
    # A server is always connected to, which tests its settings. The embedded database is started only for a model.
    needs_graph = bool(endpoints.for_extraction(settings)) or not availability.uses_embedded(settings)
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        database = await start(open_graph_for_recall(store)) if needs_graph and not no_graph_reason else None
        eraser = await start(build_eraser(store, database).working())
        await start(retention.enforce_retention(store.journal, eraser, settings.whilom_retention_days))
        learning = LearningRuntime(store.journal, _build_scheduler(settings), eraser)
        if learns:
            await start(in_background(store.recall.stored.run))
            if store.embedder:
                await start(in_background(EmbeddingBacklog(store.journal, store.embedder).run))
            model = await start(_open_extraction_model(settings))
            expects_graph = no_graph_reason in ("", availability.BUILDING_MESSAGE)
            if model and expects_graph and (checks_model or not _models_share_a_server(settings)):
                await model.check()
            launcher = _LearnerLauncher(store, learning, model, ontology)
            await start(launcher.without_graph(no_graph_reason) if no_graph_reason else launcher.with_graph(database))
        yield learning


@dataclass(frozen=True)
class _LearnerLauncher:
    """Starts the learner as soon as there is a graph database, and keeps `learning` up to date."""

    store: Store
    learning: LearningRuntime
    model: "ChatModel | None"
    ontology: "Ontology | None"

    @asynccontextmanager
    async def with_graph(self, database: "GraphBackend | None") -> AsyncIterator[None]:
        store, learning = self.store, self.learning
        if self.model is None or database is None:
            learning.disabled_reason = availability.NO_GRAPH_MESSAGE if self.model else NO_MODEL_MESSAGE
            yield
            return
        from core.memory.learning.channel_batches import ChannelPlanner
        from core.memory.learning.channel_extraction import ChannelExtractor
        from core.memory.learning.learner import Learner
        from core.memory.learning.person_extraction import PersonExtractor

        ontology = self.ontology or _load_ontology(store.settings)
        parts = (store.journal, store.recall, self.model, learning.scheduler, ontology)
        for_channels, budgets = ChannelExtractor(*parts), Budgets(store.journal, store.settings)
        learner = Learner(store.journal, PersonExtractor(*parts), for_channels, store.graph_sync(database), budgets)
        concurrency = store.settings.whilom_extraction_concurrency
        worker = Worker(store.journal, jobs.LEARN, LearnPayload, learner.handle, concurrency)
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(worker.working())
            if store.settings.whilom_channel_memory:
                quiet = timedelta(minutes=store.settings.whilom_channel_quiet_minutes)
                planner = learning.channel_planner = ChannelPlanner(store.journal, for_channels, quiet)
                await stack.enter_async_context(in_background(lambda: planner.run(worker.wake)))
            learning.learner, learning.worker, learning.disabled_reason = learner, worker, ""
            yield

    @asynccontextmanager
    async def without_graph(self, reason: str) -> AsyncIterator[None]:
        is_building = reason == availability.BUILDING_MESSAGE
        if is_building:
            # The set-up has told the user already, so this is only for the log of `whilom run`.
            log.info("%s", reason)
            self.learning.disabled_reason = "" if self.model else NO_MODEL_MESSAGE
        else:
            self.learning.disabled_reason = reason
        if is_building or availability.may_be_installed_later(self.store.settings):
            async with in_background(lambda: self._start_once_installed(reason)):
                yield
        else:
            yield

    async def _start_once_installed(self, reason: str) -> None:
        """Follow the embedded database's installation, through failures and retries, then learn until cancelled."""
        while reason := await availability.wait_for_availability_change(self.store.settings, reason):
            if reason == availability.BUILDING_MESSAGE:
                log.info("%s", reason)
            else:
                log.warning("%s", reason)
                self.learning.disabled_reason = reason
        try:
            async with open_graph_for_recall(self.store) as database, self.with_graph(database):
                log.info("The graph database is ready.")
                await asyncio.Future()
        except Exception as error:
            self.learning.disabled_reason = describe(error)
            log.error("Learning could not start. Fix this, then restart Whilom: %s", self.learning.disabled_reason)


@asynccontextmanager
async def _open_extraction_model(settings: Settings) -> AsyncIterator["ChatModel | None"]:
    endpoint = endpoints.for_extraction(settings)
    if endpoint is None:
        yield None
        return
    from core.llm.chat import ChatModel

    model = ChatModel(endpoint, concurrency=settings.whilom_extraction_concurrency, retries=0)
    try:
        yield model
    finally:
        await model.close()


def _load_ontology(settings: Settings) -> "Ontology":
    from core.memory.learning.ontology import load_ontology

    return load_ontology(settings.whilom_types_file)


def _build_scheduler(settings: Settings) -> RequestScheduler:
    """By default, a reply interrupts extractions only if both go to the same local server."""
    if settings.whilom_extraction_yields is not None:
        return RequestScheduler(interrupts=settings.whilom_extraction_yields)
    extraction = endpoints.for_extraction(settings)
    return RequestScheduler(interrupts=bool(extraction and extraction.is_local and _models_share_a_server(settings)))


def _models_share_a_server(settings: Settings) -> bool:
    replies, extraction = endpoints.for_replies(settings), endpoints.for_extraction(settings)
    return bool(replies and extraction and replies.url == extraction.url)


def _all_jobs_wait_for_a_budget(db: Db) -> bool:
    blocked = stalls.count_budget_blocked(db)
    return bool(blocked) and blocked >= jobs.backlog(db, jobs.LEARN).waiting
