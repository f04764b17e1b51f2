"""The steps of a turn."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.runtime import Runtime

from core.agent import prompts, tools
from core.agent.state import KEPT_TURNS, State, Turn
from core.audience import may_use
from core.errors import ModelFailure, Outage, PromptTooLong
from core.journal import Db, accounts, exchanges, messages
from core.journal.records import Kind, Message
from core.memory import traces
from core.memory.forget import proposals
from core.memory.items import Lister
from core.memory.known import Asker, Known
from core.memory.recall import Memory, words
from core.memory.text import storable
from core.messages import Text
from core.models import guard
from core.models.chat import ChatModel
from core.results import Result, to_json

log = logging.getLogger(__name__)

MAX_TOOL_ROUNDS = 3
_MOST_CALLS_A_ROUND = 4
_SHRINKS = (1, 2, 4)
"""If the server finds a prompt too long after all, it gets a half, then a quarter."""
_QUOTED = 3
_QUOTED_CHARS = 1500
_ECHO_SHARE = 0.6


async def recall(state: State, runtime: Runtime[Turn]) -> State:
    """Load the running conversation and search the memory, both through the audience rule."""
    turn = runtime.context
    reply, history, names = await turn.services.journal.read(_load, state.get("turns", []), turn)
    found: list[Memory] = []
    if reply is None and turn.services.model:
        query = replace(turn.query(turn.asked.text), before=[earlier.text for earlier in history[-2:]])
        # The person's own turns may be recalled too: a small context has no room for all of the conversation.
        skip = [turn.asked.id, *(each.id for each in history if each.kind is Kind.REPLY)]
        found = await turn.services.recall.search(replace(query, skip=skip))
    return State(reply=reply, history=history, names=names, memories=found, steps=[], sources=frozenset(), notes=[])


async def answer(state: State, runtime: Runtime[Turn]) -> State:
    turn = runtime.context
    if turn.services.model is None:
        return await _quote("no_model", state, turn)
    try:
        with turn.services.priority.replying():
            said, sources = await _ask(turn.services.model, state, turn)
    except (Outage, ModelFailure) as error:
        log.warning("A message got no answer from the model. %s", error)
        return await _quote("model_failed", state, turn)
    if said.tool_calls:
        calls = [
            call | {"id": call["id"] or f"call{len(state['steps']):03}{number:02}"}
            for number, call in enumerate(said.tool_calls[:_MOST_CALLS_A_ROUND])
        ]
        return State(steps=[*state["steps"], AIMessage("", tool_calls=calls)], sources=state["sources"] | sources)
    return State(outcome=storable(said.text), sources=state["sources"] | sources)


async def use_tools(state: State, runtime: Runtime[Turn]) -> State:
    steps, sources, notes = list(state["steps"]), state["sources"], list(state["notes"])
    asking, to_erase = steps[-1], ""
    assert isinstance(asking, AIMessage)
    for call in asking.tool_calls:
        outcome = await tools.run(call, runtime.context)
        steps.append(ToolMessage(outcome.text, tool_call_id=call["id"], name=call["name"]))
        sources |= outcome.sources
        notes += [outcome.note] if outcome.note and outcome.note not in notes else []
        to_erase = outcome.to_erase or to_erase
    return State(steps=steps, sources=sources, notes=notes, to_erase=to_erase)


async def propose_erasure(state: State, runtime: Runtime[Turn]) -> State:
    """The person is asked in Whilom's own words, so the model can neither confirm nor misstate what would go."""
    asked, journal = runtime.context.asked, runtime.context.services.journal
    asker = Asker(asked.account_id, asked.audience, asked.audience)
    lister = Lister(await journal.read(Known, asker), asked.said_at, asked.zone)
    found = await proposals.matches(lister, state["to_erase"], skip=[asked.id])
    found.messages = [message for message in found.messages if message.kind is not Kind.ROOM_NOTE]
    if not found:
        return State(outcome=Result("forget_nothing", notices=(Result("forget_usage"),)))
    outcome = await journal.write(proposals.propose, asker, lister, found, [asked.id])
    return State(outcome=outcome, sources=state["sources"] | proposals.quoted(lister, outcome))


async def record(state: State, runtime: Runtime[Turn]) -> State:
    """Journal the reply, unless an earlier attempt did, and add the exchange to the running conversation."""
    turn, history = runtime.context, state["history"]
    reply = state["reply"] or await turn.services.journal.write(_record, state, turn)
    exchange = [turn.asked.id, reply.id] if reply.kind is Kind.REPLY else [turn.asked.id]
    return State(reply=reply, turns=[*(each.id for each in history), *exchange][-KEPT_TURNS:])


def _load(db: Db, ids: Sequence[int], turn: Turn) -> tuple[Message | None, list[Message], dict[int, str]]:
    asked = turn.asked
    reply = messages.answer_to(db, asked.id)
    found = {each.id: each for each in messages.by_ids(db, ids)}
    earlier = [found[each] for each in ids if each in found and each not in (asked.id, reply and reply.id)]
    if earlier and asked.said_at - earlier[-1].said_at > turn.services.idle:
        earlier = []
    history = [
        each
        for each in earlier
        if may_use(each.audience, asked.audience)
        and (each.account_id == asked.account_id or each.audience == asked.audience)
    ]
    names = {number: accounts.get(db, number).name for number in {asked.account_id, *(e.account_id for e in history)}}
    return reply, history, names


async def _ask(model: ChatModel, state: State, turn: Turn) -> tuple[AIMessage, frozenset[int]]:
    rounds = sum(isinstance(step, AIMessage) for step in state["steps"])
    offered = tools.TOOLS if rounds < MAX_TOOL_ROUNDS else []
    for shrink in _SHRINKS:
        context = model.endpoint.context_tokens // shrink
        reply_tokens = min(turn.services.reply_tokens, context // 4)
        budget = context - reply_tokens - tools.TOOL_TOKENS
        prompt = prompts.build(turn.asked, state["names"], state["history"], state["memories"], state["steps"], budget)
        try:
            with guard.before_each_request(partial(_still_usable, turn, state["sources"] | prompt.sources)):
                said = await model.answer(prompt.messages, offered, reply_tokens, lambda draft: turn.emit(Text(draft)))
        except PromptTooLong:
            if shrink == _SHRINKS[-1]:
                raise
        else:
            break
    return said, prompt.sources


async def _still_usable(turn: Turn, sources: frozenset[int]) -> None:
    await turn.services.journal.read(exchanges.require_usable, turn.asked, sources)


async def _quote(key: str, state: State, turn: Turn) -> State:
    query = replace(turn.query(turn.asked.text), matches_only=True, budget=_QUOTED_CHARS)
    best = (await turn.services.recall.search(query))[:_QUOTED]
    items = tuple(memory.as_item(query.now, query.zone) for memory in best)
    sources = state["sources"].union(*(memory.drew_on for memory in best))
    return State(outcome=Result(f"{key}_quotes" if best else key, items=items), sources=sources)


def _record(db: Db, state: State, turn: Turn) -> Message:
    sources = messages.by_ids(db, state["sources"]) if state["notes"] else []
    notes = {note: _quoted_in(note, turn.asked, sources) for note in state["notes"]}
    return exchanges.add_answer(db, turn.job, turn.asked, _answer(state, turn.asked, notes))


def _quoted_in(note: str, asked: Message, sources: Sequence[Message]) -> list[int]:
    """A note is erased with what it took words from, and not with all that happened to be in the prompt."""
    said = [each for each in sources if each.kind is not Kind.REPLY and _takes_from(note, each, [asked])]
    replies = [each for each in sources if each.kind is Kind.REPLY and _takes_from(note, each, [asked, *said])]
    return [each.id for each in said + replies]


def _takes_from(note: str, source: Message, rather: Sequence[Message]) -> bool:
    return traces.carries(note, [each.text for each in rather], traces.telling([source.text]))


def _answer(state: State, asked: Message, notes: dict[str, list[int]]) -> exchanges.Answer:
    outcome, history = state["outcome"], state["history"]
    common = (state["sources"], notes, history[-1].id if history else None)
    if isinstance(outcome, Result):
        return exchanges.Answer(Kind.NOTICE, to_json(outcome), *common)
    borrowed = any(each.borrowed or each.account_id != asked.account_id for each in history)
    fleeting = asked.fleeting or any(each.fleeting for each in history)
    indexed = not (borrowed or fleeting or _echoes(outcome, state))
    return exchanges.Answer(Kind.REPLY, outcome, *common, borrowed=borrowed, indexed=indexed)


def _echoes(reply: str, state: State) -> bool:
    """Whether the reply mostly repeats what the bot was given, and so would only crowd its sources out of recall."""
    given = [each.text for each in state["memories"]] + [each.text for each in state["history"]]
    known = set(words.terms(" ".join(given + [step.text for step in state["steps"]])))
    said = set(words.terms(reply))
    return len(said & known) >= _ECHO_SHARE * len(said)
