"""The tools that the model may call. None takes the id of a person or a room."""

import json
from dataclasses import dataclass, replace

from langchain_core.messages import ToolCall
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from core.agent import prompts
from core.agent.state import Turn
from core.memory.text import storable
from core.models import tokens

_MOST_NOTE_CHARS = 4000


class GetMemory(BaseModel):
    """Search your memory of this person for more than you were shown."""

    model_config = ConfigDict(title="get_memory")
    query: str = Field(description="What to look for.")
    include_ended: bool = Field(default=False, description="Also return facts that used to be true.")


class SaveEpisode(BaseModel):
    """Save a note, only when the person asks you to remember something."""

    model_config = ConfigDict(title="save_episode", str_strip_whitespace=True)
    text: str = Field(description="The note, in the person's own words.", min_length=1, max_length=_MOST_NOTE_CHARS)


class ProposeErasure(BaseModel):
    """When the person asks you to forget something: show them the matching memories, for them to confirm."""

    model_config = ConfigDict(title="propose_erasure", str_strip_whitespace=True)
    words: str = Field(description="One to three words that those memories hold.", min_length=1, max_length=200)


TOOLS = [convert_to_openai_tool(tool) for tool in (GetMemory, SaveEpisode, ProposeErasure)]
TOOL_TOKENS = tokens.estimate(json.dumps(TOOLS))


@dataclass(frozen=True)
class Outcome:
    text: str
    sources: frozenset[int] = frozenset()
    note: str | None = None
    to_erase: str = ""


async def run(call: ToolCall, turn: Turn) -> Outcome:
    try:
        if call["name"] == "get_memory":
            return await _get_memory(GetMemory.model_validate(call["args"]), turn)
        if call["name"] == "propose_erasure":
            return Outcome("The person is asked.", to_erase=storable(ProposeErasure.model_validate(call["args"]).words))
        if call["name"] == "save_episode" and turn.asked.fleeting:
            return Outcome("Not saved: the person has paused their memory. `/memory resume` ends the pause.")
        if call["name"] == "save_episode":
            # The note is journalled with the reply, so that a turn that starts again saves it once.
            return Outcome("Saved.", note=storable(SaveEpisode.model_validate(call["args"]).text))
    except ValidationError as invalid:
        return Outcome(
            "Wrong arguments: " + "; ".join(f"{e['loc'][0]}: {e['msg']}" for e in invalid.errors() if e["loc"])
        )
    return Outcome("There is no such tool.")


async def _get_memory(arguments: GetMemory, turn: Turn) -> Outcome:
    query = replace(turn.query(storable(arguments.query)), with_ended=arguments.include_ended, matches_only=True)
    found = await turn.services.recall.search(query)
    sources = frozenset[int]().union(*(memory.drew_on for memory in found))
    return Outcome(prompts.lines(found, turn.asked) or "Nothing matches.", sources)
