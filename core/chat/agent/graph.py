"""The agent: recall, answer, use tools and answer again, record."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph

from core.chat.agent import nodes
from core.chat.agent.checkpoints import open_checkpoints
from core.chat.agent.state import State
from core.chat.agent.turn import Services, Turn
from core.config.settings import Settings
from core.domain.clock import now
from core.domain.records import Message
from core.storage.journal import rooms


class Agent:
    def __init__(
        self, services: Services, checkpoints: BaseCheckpointSaver[str], tracing: list[BaseCallbackHandler]
    ) -> None:
        self._tracing = tracing
        self.services = services
        self._checkpoints = checkpoints
        graph = StateGraph(State, context_schema=Turn)
        graph.add_node("recall", nodes.recall)
        graph.add_node("answer", nodes.answer)
        graph.add_node("tools", nodes.use_tools)
        graph.add_node("propose", nodes.propose_erasure)
        graph.add_node("record", nodes.record)
        graph.add_edge(START, "recall")
        graph.add_conditional_edges("recall", _after_recall, ["answer", "record"])
        graph.add_conditional_edges("answer", _after_answer, ["tools", "record"])
        graph.add_conditional_edges("tools", _after_tools, ["answer", "propose"])
        graph.add_edge("propose", "record")
        self._graph = graph.compile(checkpointer=checkpoints)

    @classmethod
    @asynccontextmanager
    async def open(cls, services: Services, settings: Settings) -> AsyncIterator["Agent"]:
        async with (
            open_checkpoints(settings) as checkpoints,
            open_tracers(settings) as tracing,
        ):
            yield cls(services, checkpoints, tracing)

    async def reply_to(self, turn: Turn) -> Message:
        """The journalled reply. One that an earlier attempt journalled is returned as it is."""
        # One checkpoint, at the end: a turn that a crash cut short starts again from the journal.
        thread = {"thread_id": turn.asked.conversation}
        config = RunnableConfig(configurable=thread, callbacks=[] if turn.asked.fleeting else self._tracing)
        state = await self._graph.ainvoke(State(), config, context=turn, durability="exit")
        reply: Message = state["reply"]
        return reply

    async def reset_conversation(self, conversation: str) -> None:
        await self._checkpoints.adelete_thread(conversation)
        await self.services.journal.write(rooms.set_active, conversation, None)

    async def drop_idle_conversations(self) -> None:
        """A turn ignores an idle conversation anyway. Dropping it bounds the checkpointer."""
        for conversation in await self.services.journal.read(rooms.idle_conversations, now() - self.services.idle):
            await self.reset_conversation(conversation)


# LangGraph would run a plain function in a thread.
async def _after_recall(state: State) -> str:
    return "record" if state["reply"] else "answer"


async def _after_answer(state: State) -> str:
    return "tools" if state["steps"] and isinstance(state["steps"][-1], AIMessage) else "record"


async def _after_tools(state: State) -> str:
    return "propose" if state["to_erase"] else "answer"


_FLUSH_SECONDS = 5


@asynccontextmanager
async def open_tracers(settings: Settings) -> AsyncIterator[list[BaseCallbackHandler]]:
    """Handed to each turn, so that nothing else is traced: neither the learner nor a turn in a pause."""
    if not (settings.langsmith_tracing and settings.langsmith_api_key):
        yield []
        return
    from langchain_core.tracers import LangChainTracer
    from langsmith import Client

    # The steps' states hold memories that no prompt had room for, so only the model's own runs keep their content.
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
        await asyncio.to_thread(client.flush, _FLUSH_SECONDS)
