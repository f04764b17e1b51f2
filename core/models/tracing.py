"""Telling a traced turn's tracers about its model calls."""

import os
from collections.abc import Awaitable, Callable, Sequence

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config

# With these, LangChain would trace every run by itself. `core.agent.tracing` traces only what the docs say.
for _name in [name for name in os.environ if name.startswith(("LANGSMITH_", "LANGCHAIN_"))]:
    del os.environ[_name]


async def traced(
    model: str | None, prompt: Sequence[BaseMessage], ask: Callable[[], Awaitable[AIMessage]]
) -> AIMessage:
    tracers = get_async_callback_manager_for_config(ensure_config())
    if not tracers.handlers:
        return await ask()
    [run] = await tracers.on_chat_model_start({}, [list(prompt)], name=model)
    try:
        said = await ask()
    except BaseException as error:
        await run.on_llm_error(error)
        raise
    await run.on_llm_end(LLMResult(generations=[[ChatGeneration(message=said)]]))
    return said
