"""Start the two services that the core offers: the memory alone, and the assistant on top of it."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from core.app.learner import LearningRuntime, open_learning
from core.app.store import open_store
from core.config.settings import Settings
from core.domain.errors import Outage, describe
from core.llm import endpoint as endpoints
from core.llm.embedding import Embedder
from core.llm.speech import SpeechModel
from core.memory.service import MemoryService
from core.storage.budgets import Budgets
from core.storage.queue import ReplyQueue, in_background

if TYPE_CHECKING:
    from core.chat.adapter import Assistant
    from core.chat.agent.graph import Agent

log = logging.getLogger(__name__)

_SWEEP_SECONDS = 600


@asynccontextmanager
async def open_memory(settings: Settings | None = None) -> AsyncIterator[MemoryService]:
    """Open Whilom's memory for another program. Facts are learned in the background while it is open."""
    async with open_store(settings or Settings.load()) as store, open_learning(store, checks_model=True) as learning:
        learning.warn_of_what_is_missing(store.settings)
        yield store.memory(learning.eraser)


@asynccontextmanager
async def open_assistant(
    settings: Settings, *, learns: bool = True
) -> AsyncIterator[tuple["Assistant", LearningRuntime]]:
    async with AsyncExitStack() as stack:
        store = await stack.enter_async_context(open_store(settings))
        await stack.enter_async_context(in_background(lambda: _warm_up(store.embedder)))
        from core.chat.agent.graph import Agent
        from core.chat.agent.state import Services
        from core.chat.agent.web import WebSearchClient
        from core.chat.assistant import Whilom

        model = None
        if endpoint := endpoints.for_replies(settings):
            from core.chat.search import load_classifier
            from core.llm.chat import ChatModel

            model = ChatModel(endpoint, concurrency=settings.whilom_model_concurrency, retries=1)
            stack.push_async_callback(model.close)
            await model.check()
            load_classifier()
        speech = None
        if endpoint := endpoints.for_speech(settings):
            speech = SpeechModel(endpoint)
            stack.push_async_callback(speech.close)
        learning = await stack.enter_async_context(open_learning(store, learns=learns))
        learning.warn_of_what_is_missing(settings)
        services = Services(
            settings=settings,
            memory=store.memory(learning.eraser),
            model=model,
            speech=speech,
            scheduler=learning.scheduler,
            budgets=Budgets(store.journal, settings),
            web=WebSearchClient(settings) if settings.tavily_api_key else None,
        )
        agent = await stack.enter_async_context(Agent.open(services))
        await stack.enter_async_context(in_background(lambda: _drop_idle_conversations(agent, settings)))
        yield Whilom(agent, ReplyQueue(store.journal), learning.wake), learning


async def _warm_up(embedder: Embedder | None) -> None:
    """Load the embedding model before the first message needs it, and warn now if its server is unavailable."""
    if embedder is None:
        return
    try:
        await embedder.embed(["Whilom"])
    except Outage as outage:
        if not embedder.is_local:
            log.warning("%s", outage)


async def _drop_idle_conversations(agent: "Agent", settings: Settings) -> None:
    while True:
        await asyncio.sleep(min(_SWEEP_SECONDS, settings.whilom_idle_hours * 3600 + 1))
        try:
            await agent.drop_idle_conversations()
        except Exception as error:
            log.error("Idle conversations were not dropped. %s", describe(error))
