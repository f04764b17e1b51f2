"""Showing a model call to the tracers of the current LangGraph run, if it has any."""

from collections.abc import Awaitable, Sequence

from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.outputs import ChatGeneration, LLMResult
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config


async def traced(model: str, prompt: Sequence[BaseMessage], call: Awaitable[AIMessage]) -> AIMessage:
    manager = get_async_callback_manager_for_config(ensure_config())
    [run] = await manager.on_chat_model_start({}, [list(map(_without_reasoning, prompt))], name=model)
    try:
        answer = await call
    except BaseException as error:
        await run.on_llm_error(error)
        raise
    await run.on_llm_end(LLMResult(generations=[[ChatGeneration(message=_without_reasoning(answer))]]))
    return answer


def _without_reasoning(message: BaseMessage) -> BaseMessage:
    return message.model_copy(update={"additional_kwargs": {}})
