"""The steps of a turn."""

import logging
import re
from bisect import insort
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.runtime import Runtime

from core.chat import proposals
from core.chat.adapter import Text
from core.chat.agent import external as material
from core.chat.agent import prompts, recording, tools
from core.chat.agent.external import ExternalContext
from core.chat.agent.state import MAX_HISTORY_MESSAGES, MAX_TURNS, State
from core.chat.agent.turn import Turn
from core.chat.items import ItemFormatter
from core.chat.results import Result
from core.config import metrics
from core.domain.audience import may_use
from core.domain.clock import local
from core.domain.errors import ContentFiltered, JournalOutage, ModelFailure, Outage, PromptTooLong
from core.domain.records import Message, MessageKind
from core.domain.text import make_storable
from core.llm import hooks
from core.llm.chat import ChatModel
from core.llm.requests import reasoning_tokens
from core.memory.recall import Memory
from core.memory.visible import Viewer, VisibleMemories
from core.storage import budgets
from core.storage.journal import Db, accounts, exchanges, messages

log = logging.getLogger(__name__)

MAX_TOOL_ROUNDS = 3
_MAX_CALLS_PER_ROUND = 4
_TOO_MANY_CALLS = f"Not done: only {_MAX_CALLS_PER_ROUND} calls are run at a time."
_ASKS_TO_SAVE_OR_ERASE = re.compile(
    r"(?:^|[.!?,:]\s|\b(?:please|(?:can|could|will|would) you|to|and|also|don't|do not)\s)\s*"
    r"(?:remember|memori[sz]e|note|save|forget|erase|delete|keep in mind|(?:make|take) a note)\b"
    r"|(?:기억|메모|저장|삭제)\s?(?:좀\s?)?해(?!\?|요\?)|잊어|잊지|지워|적어\s?[줘둬주]",
    re.IGNORECASE | re.MULTILINE,
)
"""Used only when the model had no tools, to decide whether the person has to be told so."""
_SHRINKS = (1, 2, 4)
"""If the server finds a prompt too long after all, it gets a half, then a quarter."""
_QUOTED = 3
_QUOTED_CHARS = 1500


async def recall(state: State, runtime: Runtime[Turn]) -> State:
    """Load the running conversation and search the memory, both through the audience rule."""
    turn = runtime.context
    reply, history, names = await turn.services.journal.read(_load, state.get("turns", []), turn)
    found: list[Memory] = []
    read = ExternalContext()
    if reply is None and turn.services.model:
        query = replace(turn.query(turn.asked.text), before=[earlier.text for earlier in history[-2:]])
        # The person's own turns may be recalled too: a small context has no room for all of the conversation.
        skip = [turn.asked.id, *(each.id for each in history if each.kind is MessageKind.REPLY)]
        with metrics.RECALL_SECONDS.time():
            found = await turn.services.recall.search(replace(query, skip=skip))
        read = await material.load_external_context(turn, history)
    fresh = State(steps=[], sources=frozenset(), pages=[], notes=[], remarks=[])
    return fresh | State(reply=reply, history=history, names=names, memories=found, material=read)


async def answer(state: State, runtime: Runtime[Turn]) -> State:
    turn = runtime.context
    if turn.services.model is None:
        return await _quote("no_model", state, turn)
    if not state["steps"] and (limit := await _limit_reached(turn)):
        metrics.REFUSALS.labels(limit).inc()
        return await _quote(limit, state, turn, time=f"{local(budgets.next_budget_reset(), turn.asked.zone):%H:%M}")
    try:
        async with turn.services.budgets.charge_usage(turn.asked.account_id, "answers"):
            with turn.services.priority.replying():
                said, prompt = await _ask(turn.services.model, state, turn)
    except JournalOutage:
        raise
    except ContentFiltered as error:
        log.warning("A message got no answer from the model. %s", error)
        return State(outcome=Result("content_filtered"))
    except (Outage, ModelFailure) as error:
        metrics.ERRORS.labels("model").inc()
        log.warning("A message got no answer from the model. %s", error)
        return await _quote("model_failed", state, turn)
    sources = state["sources"] | prompt.sources
    if said.tool_calls:
        # The whole message is kept: providers want their signatures and reasoning back with the results.
        return State(steps=[*state["steps"], said], sources=sources)
    return State(outcome=make_storable(said.text), sources=sources, remarks=_remarks(said, prompt, state, turn))


async def use_tools(state: State, runtime: Runtime[Turn]) -> State:
    steps, sources, notes = list(state["steps"]), state["sources"], list(state["notes"])
    asking, to_erase, pages = steps[-1], "", list(state["pages"])
    assert isinstance(asking, AIMessage)
    for number, call in enumerate(asking.tool_calls):
        outcome = tools.Outcome(_TOO_MANY_CALLS)  # Providers refuse a call that has no result.
        if number < _MAX_CALLS_PER_ROUND:
            outcome = await tools.run_tool(call, runtime.context, state)
        steps.append(ToolMessage(outcome.text, tool_call_id=call["id"], name=call["name"]))
        sources |= outcome.sources
        notes += [outcome.note] if outcome.note and outcome.note not in notes else []
        to_erase = outcome.to_erase or to_erase
        pages += outcome.pages
    return State(steps=steps, sources=sources, notes=notes, to_erase=to_erase, pages=pages)


async def propose_erasure(state: State, runtime: Runtime[Turn]) -> State:
    """The person is asked in Whilom's own words, so the model can neither confirm nor misstate what would go."""
    asked, journal = runtime.context.asked, runtime.context.services.journal
    asker = Viewer(asked.account_id, asked.audience, asked.audience)
    lister = ItemFormatter(await journal.read(VisibleMemories, asker), asked.said_at, asked.zone)
    found = await proposals.find_erasure_matches(lister, state["to_erase"], skip=[asked.id])
    found.messages = [message for message in found.messages if message.kind is not MessageKind.ROOM_NOTE]
    if not found:
        return State(outcome=Result("forget_nothing", notices=(Result("forget_usage"),)))
    outcome = await journal.write(proposals.create_erasure_proposal, asker, lister, found, [asked.id])
    return State(outcome=outcome, sources=state["sources"] | proposals.quoted_message_ids(lister, outcome))


async def record(state: State, runtime: Runtime[Turn]) -> State:
    """Journal the reply, unless an earlier attempt did, and add the exchange to the running conversation."""
    turn, history = runtime.context, state["history"]
    reply = state["reply"] or await turn.services.journal.write(recording.record_reply, state, turn)
    exchange = [turn.asked.id, reply.id] if reply.kind is MessageKind.REPLY else [turn.asked.id]
    turns = [*(each.id for each in history), *exchange]
    return State(reply=reply, turns=turns[-MAX_HISTORY_MESSAGES:] if len(turns) > MAX_TURNS else turns)


def _load(db: Db, ids: Sequence[int], turn: Turn) -> tuple[Message | None, list[Message], dict[int, str]]:
    asked = turn.asked
    reply = messages.answer_to(db, asked.id)
    found = {each.id: each for each in messages.by_ids(db, ids)}
    earlier = [found[each] for each in ids if each in found and each not in (asked.id, reply and reply.id)]
    if len(found) < len(ids):  # An edit erases a message, and stores its new text under a new id.
        for edited in messages.edited_before(db, asked, min(ids), asked.said_at - turn.services.idle):
            if edited.id not in found:
                insort(earlier, edited, key=lambda each: each.said_at)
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


async def _limit_reached(turn: Turn) -> str | None:
    return await turn.services.budgets.spent(turn.asked.account_id, "answers") or turn.job.payload.get("past_rate")


async def _ask(model: ChatModel, state: State, turn: Turn) -> tuple[AIMessage, prompts.Prompt]:
    rounds = sum(isinstance(step, AIMessage) for step in state["steps"])
    offered, tool_tokens = tools.available_tools(turn)
    material, full_context = state["material"], await model.context_tokens()
    for shrink in _SHRINKS:
        context = full_context // shrink
        reply_tokens = min(turn.services.reply_tokens, context // 4)
        budget = context - reply_tokens
        tools_fit = tool_tokens < budget // 2
        if tools_fit:
            budget -= tool_tokens
            budget -= min(reasoning_tokens(state["steps"]), budget // 3)
        else:
            model.warn(f"A context of {context} tokens has no room for tools. To get them, {model.context_fix}.")
        prompt = prompts.build_prompt(turn.asked, state, turn.services.naming, budget)
        try:
            with hooks.before_each_request(partial(_still_usable, turn, state["sources"] | prompt.sources, material)):
                said = await model.answer(
                    prompt.messages,
                    offered,
                    reply_tokens,
                    lambda draft: turn.emit(Text(draft)),
                    material.files.images,
                    may_call_tools=rounds < MAX_TOOL_ROUNDS,
                    tools_fit=tools_fit,
                )
        except PromptTooLong:
            if shrink == _SHRINKS[-1]:
                raise
        else:
            break
    return said, prompt


def _remarks(said: AIMessage, prompt: prompts.Prompt, state: State, turn: Turn) -> list[Result]:
    """Tell the person where the answer falls short of what they asked for."""
    facts = said.response_metadata
    remarks = [Result("reply_cut")] if facts["is_cut"] else []
    if turn.asked.id in prompt.cut_forwards:
        remarks.append(Result("forward_too_long"))
    if turn.asked.attachments:
        remarks += [Result("file_cut", {"name": name}) for name in prompt.cut_files]
        if state["material"].files.images and not facts["saw_images"]:
            remarks.append(Result("images_unseen"))
    if not (facts["had_tools"] or state["steps"]) and _ASKS_TO_SAVE_OR_ERASE.search(turn.asked.text):
        remarks.append(Result("tools_unavailable"))
    return remarks


async def _still_usable(turn: Turn, sources: frozenset[int], material: ExternalContext) -> None:
    await turn.services.journal.read(
        exchanges.require_usable, turn.asked, sources | material.stored, material.overheard
    )


async def _quote(key: str, state: State, turn: Turn, **args: str) -> State:
    query = replace(turn.query(turn.asked.text), matches_only=True, budget=_QUOTED_CHARS)
    best = (await turn.services.recall.search(query))[:_QUOTED]
    items = tuple(memory.as_item(query.now, query.zone) for memory in best)
    sources = state["sources"].union(*(memory.drew_on for memory in best))
    unread = [Result("files_need_model")] if turn.asked.attachments else []
    return State(outcome=Result(f"{key}_quotes" if best else key, args, items), sources=sources, remarks=unread)
