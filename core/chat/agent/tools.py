"""The tools that the model may call. None takes the id of a person or a room: those come from the runtime context.

A tool's docstring and its fields' descriptions are sent to the model. They are short so that all the tools fit a
context of 2,048 tokens.
"""

import json
import logging
from collections.abc import Sequence
from typing import Annotated, Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.tools import BaseTool, tool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.prebuilt import ToolNode, ToolRuntime
from pydantic import Field, StringConstraints

from core.chat import items
from core.chat.agent import prompts
from core.chat.agent.external import files_to_keep
from core.chat.agent.reminders import reminder
from core.chat.agent.state import (
    ErasureRequest,
    State,
    ToolEffects,
    Turn,
    UnconfirmedNote,
    has_channel_text,
    has_untrusted_content,
)
from core.chat.results import Result
from core.domain.dates import parse_as_of
from core.domain.errors import InputError, Outage
from core.domain.memories import Reason, short_id
from core.domain.secrets import sanitize
from core.domain.text import make_storable
from core.domain.words import distinctive_terms
from core.llm.tokens import estimate_tokens

log = logging.getLogger(__name__)

MAX_TOOL_ROUNDS = 3
MAX_CALLS_PER_ROUND = 4
_MAX_NOTE_CHARS = 4000
NOT_CORRECTED = Result("not_corrected")

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@tool(response_format="content_and_artifact")
async def get_memory(
    runtime: ToolRuntime[Turn, State],
    query: str,
    include_ended: bool = False,
    as_of: Annotated[str | None, Field(description="YYYY-MM-DD, for what was true then.")] = None,
) -> tuple[str, ToolEffects]:
    """Search your memory further."""
    turn, scope = runtime.context, runtime.context.memory.scope
    try:
        moment = parse_as_of(as_of, scope.zone, "as_of") if as_of else None
    except InputError as error:
        return f"Wrong arguments: {error}", ToolEffects()
    memories = await turn.services.memory.recall(
        scope, query, include_ended=include_ended, prefer_facts=True, as_of=moment, exclude=turn.memory.message_ids
    )
    text = prompts.format_memories(memories, moment or scope.time, scope.zone) or "Nothing matches."
    return text, ToolEffects(
        source_ids=frozenset[int]().union(*(memory.drew_on for memory in memories)), memories=memories
    )


@tool(response_format="content_and_artifact")
async def save_episode(
    runtime: ToolRuntime[Turn, State],
    text: Annotated[_Text, Field(description="In the person's own words.", max_length=_MAX_NOTE_CHARS)],
) -> tuple[str, ToolEffects]:
    """Save a note, only when the person asks you to remember something."""
    turn, state = runtime.context, runtime.state
    if turn.memory.scope.paused:
        return _refuse_while_paused("Not saved")
    if files_to_keep(turn, state):
        return "No note is needed: the file's text is being saved, and the person will be told.", ToolEffects()
    note = sanitize(text)
    # A channel's words may be in any prompt, and cannot have shaped a note that has only the person's own.
    is_dictated = turn.asks_to_save_or_erase and distinctive_terms([note]) <= distinctive_terms([turn.message.text])
    is_trusted = not has_untrusted_content(state) or (is_dictated and has_channel_text(state) and not state["external"])
    if is_trusted and await turn.memory.save_note(note, state["source_ids"], was_requested=turn.asks_to_save_or_erase):
        return "Saved.", ToolEffects()
    return "Not saved yet: the person will be asked to confirm it.", ToolEffects(unconfirmed_note=UnconfirmedNote(note))


@tool(response_format="content_and_artifact")
async def correct_memory(
    runtime: ToolRuntime[Turn, State],
    wrong: Annotated[_Text, Field(description="The whole text of that memory or message.")],
    right: Annotated[str, Field(description="That text put right, if known.", max_length=_MAX_NOTE_CHARS)] = "",
) -> tuple[str, ToolEffects]:
    """When the person says a memory was wrong, not that it changed."""
    turn, state = runtime.context, runtime.state
    if turn.memory.scope.paused:
        return _refuse_while_paused("Not corrected")
    right = sanitize(right).strip()
    attempt = await turn.memory.correct(wrong, right, state["source_ids"], is_trusted=not has_untrusted_content(state))
    if attempt.wrong is None:
        return prompts.format_correction_miss(attempt.candidates), ToolEffects(notices=[NOT_CORRECTED])
    wrong_id, wrong_text = short_id(attempt.wrong), items.shorten(attempt.wrong.text)
    if attempt.correction is None:
        note = UnconfirmedNote(right or turn.message.text, wrong_id, wrong_text)
        return "Not corrected yet: the person will be asked to confirm it.", ToolEffects(unconfirmed_note=note)
    notices = [Result("marked_wrong", {"id": wrong_id, "text": wrong_text})]
    if attempt.correction.is_partial:
        notices.append(Result("corrected_partly", {"id": wrong_id, "note": attempt.correction.note_id}))
    return "Corrected: that memory is now marked as wrong. Nothing was erased.", ToolEffects(notices=notices)


@tool(response_format="content_and_artifact")
async def propose_erasure(
    words: Annotated[str, Field(description="One to three words of those memories.", max_length=200)] = "",
    last_messages: Annotated[int, Field(description="Or their last N messages.", ge=0, le=items.PAGE_SIZE)] = 0,
) -> tuple[str, ToolEffects]:
    """When asked to forget something. They must confirm it."""
    if not (words.strip() or last_messages):
        return "Nothing was erased or proposed: give words or last_messages.", ToolEffects()
    request = ErasureRequest(make_storable(words).strip(), last_messages)
    return "Nothing is erased yet: the person will be asked to confirm it.", ToolEffects(erasure=request)


@tool(response_format="content_and_artifact")
async def web_search(runtime: ToolRuntime[Turn, State], query: _Text) -> tuple[str, ToolEffects]:
    """Keep the query free of private details."""
    assert runtime.context.services.web
    try:
        pages = await runtime.context.services.web.search(make_storable(query))
    except Outage as outage:
        log.warning("%s", outage)
        return "Web search is not available now. Say so.", ToolEffects()
    return prompts.format_web_results(pages) if pages else "The web search found nothing.", ToolEffects(pages=pages)


def _refuse_while_paused(outcome: str) -> tuple[str, ToolEffects]:
    text = f"{outcome}: the person has paused their memory. `/memory resume` ends the pause."
    return text, ToolEffects(notices=[Result(Reason.MEMORY_IS_PAUSED.value)])


def _short_schema(tool: BaseTool) -> dict[str, Any]:
    """Leave out the arguments' defaults and bounds, which cost tokens in every turn. They are still enforced."""
    schema = convert_to_openai_tool(tool)
    arguments = schema["function"]["parameters"]["properties"]
    for name, argument in arguments.items():
        argument = argument | argument.get("anyOf", [{}])[0]
        arguments[name] = {key: argument[key] for key in ("type", "enum", "description") if key in argument}
    return schema


class Toolbox:
    def __init__(self, tools: Sequence[BaseTool]) -> None:
        self.schemas = list(map(_short_schema, tools))
        self.schema_tokens = estimate_tokens(json.dumps(self.schemas))
        self._node = ToolNode(tools, messages_key="steps")

    async def run(self, state: State) -> list[BaseMessage]:
        """Run the calls in the model's last message. Providers demand a result for each, also for those not run."""
        request = state["steps"][-1]
        assert isinstance(request, AIMessage)
        allowed = request.model_copy(update={"tool_calls": request.tool_calls[:MAX_CALLS_PER_ROUND]})
        output = await self._node.ainvoke(state | State(steps=[*state["steps"][:-1], allowed]))
        refusal = f"Not done: only {MAX_CALLS_PER_ROUND} calls are run at a time."
        skipped = request.tool_calls[MAX_CALLS_PER_ROUND:]
        return [*output["steps"], *(ToolMessage(refusal, tool_call_id=c["id"], name=c["name"]) for c in skipped)]


_MEMORY_TOOLS = Toolbox([get_memory, save_episode, correct_memory, propose_erasure, reminder])
_ALL_TOOLS = Toolbox([get_memory, save_episode, correct_memory, propose_erasure, reminder, web_search])


def toolbox_for(turn: Turn) -> Toolbox:
    return _ALL_TOOLS if turn.services.web else _MEMORY_TOOLS
