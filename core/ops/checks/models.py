"""Check the chat model, the extraction model and the embedder, with the kinds of request that Whilom sends."""

import io
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from core.config.settings import Settings
from core.domain.errors import ModelFailure, Outage, SetupError, WhilomError
from core.llm import endpoint as endpoints
from core.llm.chat import ChatModel
from core.llm.embedding import LOCAL_MODELS, choose_embedder
from core.llm.endpoint import Endpoint
from core.llm.features import WAYS_TO_CALL_TOOLS, Feature, usable
from core.llm.negotiation import TOOLS_FIX
from core.llm.reranker import choose_reranker
from core.memory.learning.extraction import extract_sample
from core.memory.learning.ontology import load_ontology
from core.ops.checks import NO_MODEL_MESSAGE, CheckSkipped, CheckWarning

_TOOL = {
    "type": "function",
    "function": {
        "name": "look_up",
        "description": "Look a word up in the person's notes.",
        "parameters": {"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]},
    },
}
_TOOL_RESULT = "One note has it: I take my tea with ginger."
_MIN_CONTEXT_FOR_TOOLS = 2048
_HOW_TOOLS_ARE_CALLED = {
    Feature.NO_REASONING: ", with its reasoning turned off",
    Feature.RESPONSES_API: ", through the Responses API",
}
_ADAPTATIONS = {
    Feature.USAGE: "token counts are estimated unless the server gives them",
    Feature.TEMPERATURE: "no temperature is sent",
}


async def check_chat_model(settings: Settings) -> str:
    endpoint = endpoints.for_replies(settings)
    if endpoint is None:
        raise CheckWarning(NO_MODEL_MESSAGE)
    started = time.monotonic()
    async with _open_model(endpoint, "WHILOM_MODEL_TIMEOUT") as model:
        await _answer(model, settings, [SystemMessage("Answer briefly."), HumanMessage("Say hello in one word.")])
        seconds, context = time.monotonic() - started, await model.context_tokens()
        details = [f"{model.name} answered in {seconds:.1f} s, with a context of {context} tokens"]
        details += [note for feature, note in _ADAPTATIONS.items() if feature in model.lacks]
        details.append(await _try_image(model, settings))
        return _raise_if_warnings("; ".join(details), model.warnings)


async def check_tool_calling(settings: Settings) -> str:
    """Check a whole round trip: the model calls a tool, gets its result, and answers."""
    endpoint = endpoints.for_replies(settings)
    if endpoint is None:
        raise CheckSkipped("there is no model")
    prompt: list[BaseMessage] = [HumanMessage("Use the tool look_up to find the word 'tea' in my notes.")]
    async with _open_model(endpoint, "WHILOM_MODEL_TIMEOUT") as model:
        if (context := await model.context_tokens()) < _MIN_CONTEXT_FOR_TOOLS:
            raise CheckWarning(
                f"A context of {context} tokens may have no room for tools. To fix it, {model.context_fix}."
            )
        for rounds in range(3):
            response = await _answer(model, settings, prompt, [_TOOL], may_call_tools=rounds < 2)
            if not response.tool_calls:
                break
            prompt += [
                response,
                *(ToolMessage(_TOOL_RESULT, tool_call_id=c["id"], name=c["name"]) for c in response.tool_calls),
            ]
        if rounds < 2 and not response.response_metadata["had_tools"]:
            raise CheckWarning(_why_without_tools(model, after_call=rounds > 0))
        if rounds == 0:
            raise CheckWarning(f"The model did not call a tool when it was asked to. {TOOLS_FIX}")
        used = usable({Feature.TOOLS, Feature.OPTIONS, *WAYS_TO_CALL_TOOLS}, model.lacks, endpoint.options)
        how = "".join(_HOW_TOOLS_ARE_CALLED.get(feature, "") for feature in used)
        return f"the model called one and answered from its result{how}"


async def check_structured_output(settings: Settings) -> str:
    """Run a real extraction, with the learner's own prompt."""
    ontology = load_ontology(settings.whilom_types_file)
    endpoint, replies = endpoints.for_extraction(settings), endpoints.for_replies(settings)
    if endpoint is None:
        raise CheckSkipped("there is no model")
    started = time.monotonic()
    async with _open_model(endpoint, "WHILOM_EXTRACTION_TIMEOUT", "WHILOM_EXTRACTION_MODEL") as model:
        if not await extract_sample(model, ontology):
            raise CheckWarning(
                f"{model.name} found no fact in a plain sentence. Set WHILOM_EXTRACTION_MODEL to a larger one."
            )
        how = "a schema in its prompt" if Feature.JSON_SCHEMA in model.lacks else "a JSON schema"
        details = f"{model.name} extracted a fact in {time.monotonic() - started:.1f} s, by {how}"
        is_checked_by_chat = replies and _same_model(replies, endpoint)
        return _raise_if_warnings(details, [] if is_checked_by_chat else model.warnings)


async def check_embedder(settings: Settings) -> str:
    choose_reranker(settings)
    embedder = choose_embedder(settings)
    if embedder is None:
        return "none, so recall goes by keywords"
    if embedder.is_local and not _is_downloaded(embedder.name):
        raise CheckWarning(
            f"{embedder.name} is not downloaded yet, and recall goes by keywords until it is. "
            "The first start fetches it from huggingface.co, or from a mirror that HF_ENDPOINT names."
        )
    try:
        vectors = await embedder.embed(["Whilom"])
    except Outage as outage:
        fix = " Delete it from Hugging Face's cache, so that it is fetched again." if embedder.is_local else ""
        raise SetupError(f"{outage}{fix}") from None
    return f"{embedder.name}, {vectors.shape[1]} dimensions"


def _is_downloaded(name: str) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, LOCAL_MODELS[name].file), str)


async def _answer(
    model: ChatModel,
    settings: Settings,
    prompt: Sequence[BaseMessage],
    tools: Sequence[dict[str, Any]] = (),
    *,
    images: Sequence[bytes] = (),
    may_call_tools: bool = True,
) -> AIMessage:
    max_tokens = min(settings.whilom_reply_tokens, await model.context_tokens() // 4)
    return await model.answer(prompt, list(tools), max_tokens, lambda _: None, images, may_call_tools=may_call_tools)


async def _try_image(model: ChatModel, settings: Settings) -> str:
    """Describe whether the model takes images. Many good models take none, so this never fails the check."""
    from PIL import Image

    Image.new("RGB", (64, 64), "red").save(jpeg := io.BytesIO(), "JPEG")
    try:
        response = await _answer(
            model, settings, [HumanMessage("Name this colour in one word.")], images=[jpeg.getvalue()]
        )
    except (ModelFailure, Outage):
        return "a request with an image failed"
    return "it takes images" if response.response_metadata["saw_images"] else "it takes no images"


def _why_without_tools(model: ChatModel, *, after_call: bool) -> str:
    if "tools" in model.endpoint.options:
        return f"{model.endpoint.options_setting} turns tools off. Remove `tools` from it to get them back."
    if after_call:
        return f"The model called a tool, but gave no answer to its result while it had tools. {TOOLS_FIX}"
    refused = [warning for warning in model.warnings if TOOLS_FIX in warning]
    return refused[0] if refused else f"The model or its server does not take tools: no call came back. {TOOLS_FIX}"


def _same_model(one: Endpoint, other: Endpoint) -> bool:
    return (one.url, one.model, one.context_tokens) == (other.url, other.model, other.context_tokens)


def _raise_if_warnings(details: str, warnings: list[str]) -> str:
    if warnings:
        raise CheckWarning(f"{details}. {' '.join(warnings)}")
    return details


@asynccontextmanager
async def _open_model(endpoint: Endpoint, timeout_setting: str, model_setting: str = "") -> AsyncIterator[ChatModel]:
    model = ChatModel(endpoint, concurrency=1, retries=0, logs_warnings=False)
    try:
        yield model
    except (Outage, ModelFailure) as error:
        fix = _suggest_fix(error, endpoint, timeout_setting, model_setting)
        raise SetupError(" ".join([f"{error}{fix}", *model.warnings])) from None
    finally:
        await model.close()


def _suggest_fix(error: WhilomError, endpoint: Endpoint, timeout_setting: str, model_setting: str) -> str:
    """Return advice for an error that names no setting. In a running bot such errors are mostly temporary."""
    if any(prefix in str(error) for prefix in ("WHILOM_", "OPENAI_")):
        return ""
    if isinstance(error, ModelFailure):
        return f" Set {model_setting or endpoint.model_setting} to a more capable model."
    return f" Check the server's log and your quota at {endpoint.url_setting}; if it is slow, raise {timeout_setting}."
