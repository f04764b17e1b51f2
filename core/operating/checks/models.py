"""The chat model, the extraction model and the embedder, each asked as Whilom asks them."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from langchain_core.messages import HumanMessage

from core.errors import ModelFailure, Outage, SetupError, WhilomError
from core.graph import probes
from core.graph.ontology import load_ontology
from core.installation import NO_MODEL
from core.models import endpoint as endpoints
from core.models.chat import ChatModel
from core.models.embedding import LOCAL_MODELS, choose_embedder
from core.models.endpoint import Endpoint
from core.models.features import Feature
from core.models.reranking import choose_reranker
from core.operating.checks import Caveat, Unchecked
from core.settings import Settings

_TOOL = {
    "type": "function",
    "function": {
        "name": "look_up",
        "description": "Look a word up in the person's notes.",
        "parameters": {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
    },
}
_WITHOUT_TOOLS = (
    "Answers still draw on memory, but the model cannot search further or save a note. "
    "Set WHILOM_MODEL to one with tool calling, and turn that on in its server (llama.cpp: --jinja)."
)


async def chat(settings: Settings) -> str:
    endpoint = endpoints.for_replies(settings)
    if endpoint is None:
        raise Caveat(NO_MODEL)
    began = time.monotonic()
    async with _asking(endpoint, "WHILOM_MODEL_TIMEOUT") as model:
        await model.answer([HumanMessage("Say hello in one word.")], [], _reply_tokens(settings), lambda _: None)
        return f"{model.name} answered in {time.monotonic() - began:.1f} s"


async def tools(settings: Settings) -> str:
    endpoint = endpoints.for_replies(settings)
    if endpoint is None:
        raise Unchecked("there is no model")
    asking = [HumanMessage("Use the tool look_up to find the word 'tea' in my notes.")]
    async with _asking(endpoint, "WHILOM_MODEL_TIMEOUT") as model:
        said = await model.answer(asking, [_TOOL], _reply_tokens(settings), lambda _: None)
        if Feature.TOOLS in model.lacks:
            raise Caveat(f"The model or its server does not take tools. {_WITHOUT_TOOLS}")
    if not said.tool_calls:
        raise Caveat(f"The model did not call a tool when it was asked to. {_WITHOUT_TOOLS}")
    return "the model called one"


async def structured_output(settings: Settings) -> str:
    load_ontology(settings.whilom_types_file)
    endpoint = endpoints.for_extraction(settings)
    if endpoint is None:
        raise Unchecked("there is no model")
    began = time.monotonic()
    async with _asking(endpoint, "WHILOM_EXTRACTION_TIMEOUT", "WHILOM_EXTRACTION_MODEL") as model:
        found = await probes.extract_sample(model)
        how = "a schema in its prompt" if Feature.JSON_SCHEMA in model.lacks else "a JSON schema"
        if not found:
            raise Caveat(
                f"{model.name} found no fact in a plain sentence. Set WHILOM_EXTRACTION_MODEL to a larger one."
            )
        return f"{model.name} extracted a fact in {time.monotonic() - began:.1f} s, by {how}"


async def embedder(settings: Settings) -> str:
    choose_reranker(settings)
    chosen = choose_embedder(settings)
    if chosen is None:
        return "none, so recall goes by keywords"
    if chosen.is_local and not _is_downloaded(chosen.name):
        raise Caveat(
            f"{chosen.name} is not downloaded yet, and recall goes by keywords until it is. "
            "The first start fetches it from huggingface.co, or from a mirror that HF_ENDPOINT names."
        )
    try:
        vectors = await chosen.embed(["Whilom"])
    except Outage as outage:
        fix = " Delete it from Hugging Face's cache, so that it is fetched again." * chosen.is_local
        raise SetupError(f"{outage}{fix}") from None
    return f"{chosen.name}, {vectors.shape[1]} dimensions"


def _is_downloaded(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, LOCAL_MODELS[name].file), str)


def _reply_tokens(settings: Settings) -> int:
    return min(settings.whilom_reply_tokens, settings.whilom_context_tokens // 4)


@asynccontextmanager
async def _asking(endpoint: Endpoint, timeout_setting: str, model_setting: str = "") -> AsyncIterator[ChatModel]:
    model = ChatModel(endpoint, concurrency=1, retries=0)
    try:
        yield model
    except (Outage, ModelFailure) as error:
        raise SetupError(f"{error}{_fix(error, endpoint, timeout_setting, model_setting)}") from None
    finally:
        await model.close()


def _fix(error: WhilomError, endpoint: Endpoint, timeout_setting: str, model_setting: str) -> str:
    """For the errors that name no setting, since at work they mostly pass."""
    if any(prefix in str(error) for prefix in ("WHILOM_", "OPENAI_")):
        return ""
    if isinstance(error, ModelFailure):
        return f" Set {model_setting or endpoint.model_setting} to a more capable model."
    return f" Check the server's log and your quota at {endpoint.url_setting}; if it is slow, raise {timeout_setting}."
