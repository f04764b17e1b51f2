"""The tools that the model may call. None takes the id of a person or a room."""

import json
import logging
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import ToolCall
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from core.chat.agent import prompts, recording
from core.chat.agent.state import State, has_untrusted_content
from core.chat.agent.turn import Turn
from core.chat.agent.web import WebPage, WebSearchClient
from core.domain import secrets
from core.domain.dates import parse_as_of
from core.domain.errors import InputError, Outage
from core.domain.text import make_storable
from core.llm import tokens

log = logging.getLogger(__name__)

_MOST_NOTE_CHARS = 4000


class GetMemory(BaseModel):
    """Search your memory of this person for more than you were shown."""

    model_config = ConfigDict(title="get_memory")
    query: str = Field(description="What to look for.")
    include_ended: bool = Field(default=False, description="Also return facts that used to be true.")
    as_of: str | None = Field(default=None, description="A date, as YYYY-MM-DD, to get what was true then.")


class SaveEpisode(BaseModel):
    """Save a note, only when the person asks you to remember something."""

    model_config = ConfigDict(title="save_episode", str_strip_whitespace=True)
    text: str = Field(description="The note, in the person's own words.", min_length=1, max_length=_MOST_NOTE_CHARS)


class ProposeErasure(BaseModel):
    """When the person asks you to forget something: show them the matching memories, for them to confirm."""

    model_config = ConfigDict(title="propose_erasure", str_strip_whitespace=True)
    words: str = Field(description="One to three words that those memories hold.", min_length=1, max_length=200)


class WebSearch(BaseModel):
    """Search the web for recent or public information. Put nothing private into the query."""

    model_config = ConfigDict(title="web_search", str_strip_whitespace=True)
    query: str = Field(description="What to search for.", min_length=1)


_OWN = [convert_to_openai_tool(tool) for tool in (GetMemory, SaveEpisode, ProposeErasure)]
_WITH_WEB = [*_OWN, convert_to_openai_tool(WebSearch)]
_OWN_TOKENS, _WITH_WEB_TOKENS = (tokens.estimate_tokens(json.dumps(each)) for each in (_OWN, _WITH_WEB))


@dataclass(frozen=True)
class Outcome:
    text: str
    sources: frozenset[int] = frozenset()
    note: str | None = None
    to_erase: str = ""
    pages: tuple[WebPage, ...] = ()


def available_tools(turn: Turn) -> tuple[list[dict[str, Any]], int]:
    """With the tokens that they take."""
    return (_WITH_WEB, _WITH_WEB_TOKENS) if turn.services.web else (_OWN, _OWN_TOKENS)


async def run_tool(call: ToolCall, turn: Turn, state: State) -> Outcome:
    try:
        match call["name"]:
            case "get_memory":
                return await _get_memory(GetMemory.model_validate(call["args"]), turn)
            case "save_episode":
                return await _save(SaveEpisode.model_validate(call["args"]), turn, state)
            case "propose_erasure":
                words = make_storable(ProposeErasure.model_validate(call["args"]).words)
                return Outcome("The person is asked.", to_erase=words)
            case "web_search" if turn.services.web:
                return await _search(WebSearch.model_validate(call["args"]), turn.services.web)
    except ValidationError as invalid:
        faults = (f"{error['loc'][0]}: {error['msg']}" for error in invalid.errors() if error["loc"])
        return Outcome(f"Wrong arguments: {'; '.join(faults)}")
    except InputError as error:
        return Outcome(f"Wrong arguments: {error}")
    return Outcome("There is no such tool.")


async def _get_memory(arguments: GetMemory, turn: Turn) -> Outcome:
    as_of = parse_as_of(arguments.as_of, turn.asked.zone, "as_of") if arguments.as_of else None
    query = turn.query(make_storable(arguments.query))
    query = replace(query, include_ended=arguments.include_ended, as_of=as_of, matches_only=True)
    found = await turn.services.recall.search(query)
    sources = frozenset[int]().union(*(memory.drew_on for memory in found))
    return Outcome(prompts.format_memories(found, query.moment, query.zone) or "Nothing matches.", sources)


async def _save(arguments: SaveEpisode, turn: Turn, state: State) -> Outcome:
    if turn.asked.fleeting:
        return Outcome("Not saved: the person has paused their memory. `/memory resume` ends the pause.")
    note = secrets.mask_secrets(make_storable(arguments.text))
    if not has_untrusted_content(state) and await turn.services.journal.write(recording.save_note, state, turn, note):
        return Outcome("Saved.")
    return Outcome("Not saved yet: the person will be asked to confirm it.", note=note)


async def _search(arguments: WebSearch, web: WebSearchClient) -> Outcome:
    try:
        pages = await web.search(make_storable(arguments.query))
    except Outage as outage:
        log.warning("%s", outage)
        return Outcome("Web search is not available now. Say so.")
    return Outcome(prompts.format_web_results(pages) if pages else "The web search found nothing.", pages=tuple(pages))
