"""Tracing turns to LangSmith, where the operator has asked for it."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langchain_core.callbacks import BaseCallbackHandler

from core.settings import Settings

_FLUSH_SECONDS = 5


@asynccontextmanager
async def tracers(settings: Settings) -> AsyncIterator[list[BaseCallbackHandler]]:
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
