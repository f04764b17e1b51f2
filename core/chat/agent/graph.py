"""The agent, as a LangGraph graph that responds, and goes through its tools for as long as the model calls them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph

from core.chat.agent import nodes
from core.chat.agent.state import Services, State, Turn
from core.config.settings import Settings
from core.domain.clock import now
from core.domain.records import Message
from core.storage.checkpoints import open_checkpoints

_TRACE_FLUSH_SECONDS = 5


class Agent:
    def __init__(
        self, services: Services, checkpoints: BaseCheckpointSaver[str], tracers: list[BaseCallbackHandler]
    ) -> None:
        self.services = services
        self._checkpoints = checkpoints
        self._tracers = tracers
        graph = StateGraph(State, context_schema=Turn)
        graph.add_node("respond", nodes.respond)
        graph.add_node("tools", nodes.use_tools)
        graph.add_edge(START, "respond")
        graph.add_edge("tools", "respond")
        self._graph = graph.compile(checkpointer=checkpoints)

    @classmethod
    @asynccontextmanager
    async def open(cls, services: Services) -> AsyncIterator["Agent"]:
        async with open_checkpoints(services.settings) as checkpoints, _open_tracers(services.settings) as tracers:
            yield cls(services, checkpoints, tracers)

    async def reply_to(self, turn: Turn) -> Message:
        """Answer the turn's message, and return the stored reply. If an earlier attempt stored one, return that."""
        thread = {"thread_id": turn.message.conversation}
        config = RunnableConfig(configurable=thread, callbacks=[] if turn.message.fleeting else self._tracers)
        # The only checkpoint is written at the end: a turn that a crash interrupted starts again from the journal.
        state = await self._graph.ainvoke(State(), config, context=turn, durability="exit")
        reply: Message = state["reply"]
        return reply

    async def reset_conversation(self, conversation: str) -> None:
        await self._checkpoints.adelete_thread(conversation)
        await self.services.memory.inbox.mark_inactive(conversation)

    async def drop_idle_conversations(self) -> None:
        """Keep the checkpointer small. A turn ignores an idle conversation anyway."""
        since = now() - timedelta(hours=self.services.settings.whilom_idle_hours)
        for conversation in await self.services.memory.inbox.idle_conversations(since):
            await self.reset_conversation(conversation)


@asynccontextmanager
async def _open_tracers(settings: Settings) -> AsyncIterator[list[BaseCallbackHandler]]:
    """LangSmith's tracer is passed to each turn, so that neither the learner nor a turn in a pause is traced."""
    if not (settings.langsmith_tracing and settings.langsmith_api_key):
        yield []
        return
    from langchain_core.tracers import LangChainTracer
    from langsmith import Client

    # The steps' states hold memories that did not fit any prompt, so only the model's own runs keep their content.
    client = Client(
        settings.langsmith_endpoint,
        api_key=settings.langsmith_api_key.get_secret_value(),
        hide_inputs=lambda inputs: inputs if "messages" in inputs else {},
        hide_outputs=lambda outputs: outputs if "generations" in outputs else {},
        omit_traced_runtime_info=True,
    )
    try:
        yield [LangChainTracer(project_name=settings.langsmith_project, client=client)]
    finally:
        await asyncio.to_thread(client.flush, _TRACE_FLUSH_SECONDS)
