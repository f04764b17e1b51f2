"""The agent's two nodes, and the steps of a turn. `core.chat.agent.graph` connects the nodes."""

import logging
from datetime import timedelta
from functools import partial
from typing import Literal

from langchain_core.messages import AIMessage
from langgraph.runtime import Runtime
from langgraph.types import Command

from core.chat import items
from core.chat.adapter import Text
from core.chat.agent import notices, prompts, reminders
from core.chat.agent.external import keep_requested_files, load_external_context
from core.chat.agent.state import (
    ChannelContext,
    ErasureRequest,
    ExternalContext,
    State,
    Turn,
    erasure_request,
    has_untrusted_content,
    tool_effects,
    unconfirmed_notes,
)
from core.chat.agent.tools import MAX_TOOL_ROUNDS, toolbox_for
from core.chat.results import Result, to_json
from core.config import metrics
from core.domain import words
from core.domain.clock import local
from core.domain.errors import ContentFiltered, JournalOutage, ModelFailure, Outage, PromptTooLong
from core.domain.records import Fact, Message, MessageKind, NewAnswer
from core.domain.text import make_storable
from core.llm.chat import ChatModel
from core.llm.hooks import before_each_request
from core.llm.requests import reasoning_tokens
from core.storage.budgets import next_budget_reset

log = logging.getLogger(__name__)

MAX_TURNS = 30
_TURNS_AFTER_TRIMMING = 20
"""Old turns are dropped ten at a time, because each drop changes the prompt's beginning and so misses the cache."""
_CONTEXT_DIVISORS = (1, 2, 4)
"""If the server finds a prompt too long after all, it gets a half, then a quarter."""
_UNTRUE_OF_KEPT_FILES = ("files_need_model", "tools_unavailable")
_MAX_QUOTES = 3
_MAX_QUOTED_CHARS = 1500
_MIN_ECHO_SHARE = 0.6


async def respond(state: State, runtime: Runtime[Turn]) -> Command[Literal["tools"]]:
    """Take a turn as far as the model's next tool call, or else to its stored reply.

    The steps share one node because LangGraph takes about as long for a node as recall does for a small memory.
    """
    turn = runtime.context
    if "steps" not in state:
        state = state | await _recall(state, turn)
    if request := erasure_request(state):
        state = state | await _propose_erasure(request, state, turn)
    elif not state["reply"]:
        state = state | await _answer(state, turn)
    if state["steps"] and isinstance(state["steps"][-1], AIMessage):
        return Command(update=state, goto="tools")
    reply = state["reply"] or await _store_answer(state, turn)
    return Command(update=State(reply=reply, turns=_latest_turns(state, turn, reply)))


async def use_tools(state: State, runtime: Runtime[Turn]) -> State:
    request = state["steps"][-1]
    assert isinstance(request, AIMessage)
    names = {call["name"] for call in request.tool_calls}
    if "propose_erasure" in names:  # The request is erased unlisted, so it has to be clear which message that is.
        runtime.context.burst.require_single()
    if names != {"get_memory"}:
        await runtime.context.burst.commit()
    results = await toolbox_for(runtime.context).run(state)
    source_ids = state["source_ids"].union(*(effects.source_ids for effects in tool_effects(results)))
    return State(steps=[*state["steps"], *results], source_ids=source_ids)


async def _recall(state: State, turn: Turn) -> State:
    """Load the conversation so far and search the memory, both through the audience rule."""
    idle = timedelta(hours=turn.services.settings.whilom_idle_hours)
    turn.memory.scope = await turn.services.memory.channels.resolve(turn.memory.scope)
    conversation = await turn.memory.load_conversation(state.get("turns", []), idle)
    history = conversation.history
    update = State(history=history, names=conversation.names, reply=conversation.reply)
    update |= State(memories=[], external=ExternalContext(), steps=[], source_ids=frozenset(), notices=[], channel=None)
    if conversation.reply or turn.services.model is None:
        return update
    max_chars = turn.services.settings.recall_chars_for(turn.services.model.endpoint.context_tokens)
    with metrics.RECALL_SECONDS.time():
        update["memories"] = await turn.services.memory.recall(
            turn.memory.scope,
            turn.message.text,
            matches_only=False,
            max_chars=max_chars,
            channel_label_chars=prompts.CHANNEL_LABEL_CHARS,
            previous_turns=[earlier.text for earlier in history[-2:]],
            # The person's own turns may be recalled, since a small context cannot hold all of the conversation.
            exclude=[*turn.memory.message_ids, *(old.id for old in history if old.kind is MessageKind.REPLY)],
        )
    return update | State(external=await load_external_context(turn, history), channel=await _load_channel(turn))


async def _load_channel(turn: Turn) -> ChannelContext | None:
    channels, scope = turn.services.memory.channels, turn.memory.scope
    if (channel := scope.own_channel) is None:
        return None
    return ChannelContext(
        channel.account_id, channel.name, channel.listening, await channels.instructions(scope, channel)
    )


async def _answer(state: State, turn: Turn) -> State:
    """Ask the model. If it cannot be asked or gives nothing, quote the closest memories instead."""
    services = turn.services
    if services.model is None:
        return await _quote_memories("no_model", state, turn)
    if not state["steps"] and (limit := await services.budgets.spent(turn.message.account_id, "answers")):
        metrics.REFUSALS.labels(limit).inc()
        return await _quote_memories(limit, state, turn, time=f"{local(next_budget_reset(), turn.message.zone):%H:%M}")
    room_id = channel.account_id if (channel := state["channel"]) else None
    try:
        async with services.budgets.charge_usage(turn.message.account_id, "answers", room_id):
            with services.scheduler.replying():
                response, prompt = await _ask_model(services.model, state, turn)
    except JournalOutage:
        raise
    except (Outage, ModelFailure) as error:
        log.warning("A message got no answer from the model. %s", error)
        if isinstance(error, ContentFiltered):
            return State(outcome=Result("content_filtered"))
        metrics.ERRORS.labels("model").inc()
        return await _quote_memories("model_failed", state, turn)
    update = State(source_ids=state["source_ids"] | prompt.source_ids)
    if response.tool_calls:
        # The whole message is kept: providers want their signatures and reasoning back with the results.
        return update | State(steps=[*state["steps"], response])
    update |= State(outcome=make_storable(response.text), notices=notices.shortfalls(response, prompt, state, turn))
    if effects := await reminders.handle_missed_request(turn, state, response):
        update["notices"] += effects.notices
        update["source_ids"] |= effects.source_ids
    return update


async def _propose_erasure(request: ErasureRequest, state: State, turn: Turn) -> State:
    """Ask the person in Whilom's own words, so that the model can neither confirm nor misstate what would be erased."""
    memory, scope = turn.services.memory, turn.memory.scope
    if request.last_messages:
        proposal = await memory.propose_erasing_latest(scope, request.last_messages)
    else:
        proposal = await memory.propose_erasing_matches(scope, request.words)
    if proposal is None:
        return State(outcome=Result("forget_nothing", notices=(Result("forget_usage"),)))
    formatter = items.ItemFormatter(await memory.list_memories(scope), scope.time, scope.zone)
    shown = {entry.message_id if isinstance(entry, Fact) else entry.id for entry in proposal.entries[: items.PAGE_SIZE]}
    return State(outcome=items.proposal_result(proposal, formatter), source_ids=state["source_ids"] | shown)


async def _store_answer(state: State, turn: Turn) -> Message:
    await turn.burst.commit()
    after = [
        *state["external"].files.notices,
        *state["notices"],
        *notices.tool_outcomes(state),
        *notices.channel_sources(state, turn),
    ]
    if kept := await keep_requested_files(turn, state):
        after = [notice for notice in after if notice not in kept.notices and notice.key not in _UNTRUE_OF_KEPT_FILES]
        if isinstance(state["outcome"], str) or state["steps"] or state["outcome"].key.startswith("reminder"):
            after.insert(0, kept)
        else:  # There was no model to ask, and none is needed.
            state = state | State(outcome=kept)
    proposal = notices.note_proposal(unconfirmed_notes(state))
    return await turn.memory.save_answer(_new_answer(state, turn), list(map(to_json, after)), proposal)


def _latest_turns(state: State, turn: Turn, reply: Message) -> list[int]:
    """Return the ids of the conversation's messages for the next turn, now with this exchange."""
    turns = [*(earlier.id for earlier in state["history"]), *turn.memory.message_ids]
    if reply.kind is MessageKind.REPLY:
        turns.append(reply.id)
    return turns[-_TURNS_AFTER_TRIMMING:] if len(turns) > MAX_TURNS else turns


async def _ask_model(model: ChatModel, state: State, turn: Turn) -> tuple[AIMessage, prompts.Prompt]:
    full_context = await model.context_tokens()
    for divisor in _CONTEXT_DIVISORS[:-1]:
        try:
            return await _ask_within(full_context // divisor, model, state, turn)
        except PromptTooLong:
            continue
    return await _ask_within(full_context // _CONTEXT_DIVISORS[-1], model, state, turn)


async def _ask_within(context: int, model: ChatModel, state: State, turn: Turn) -> tuple[AIMessage, prompts.Prompt]:
    settings, toolbox, external = turn.services.settings, toolbox_for(turn), state["external"]
    reply_tokens = min(settings.whilom_reply_tokens, context // 4)
    budget = context - reply_tokens
    tools_fit = toolbox.schema_tokens < budget // 2
    if tools_fit:
        budget -= toolbox.schema_tokens
        budget -= min(reasoning_tokens(state["steps"]), budget // 3)
    else:
        model.warn(f"A context of {context} tokens has no room for tools. To get them, {model.context_fix}.")
    prompt = prompts.build_prompt(turn.message, state, settings, budget)
    source_ids = state["source_ids"] | prompt.source_ids | external.message_ids
    with before_each_request(partial(turn.memory.require_usable, source_ids, external.platform_ids)):
        response = await model.answer(
            prompt.messages,
            toolbox.schemas,
            reply_tokens,
            lambda draft: turn.burst.emit(Text(draft)),
            external.files.images,
            may_call_tools=sum(isinstance(step, AIMessage) for step in state["steps"]) < MAX_TOOL_ROUNDS,
            tools_fit=tools_fit,
        )
    return response, prompt


async def _quote_memories(key: str, state: State, turn: Turn, **details: str) -> State:
    effects = await reminders.handle_missed_request(turn, state, None)
    if effects and reminders.NOT_SET not in effects.notices:
        return State(outcome=effects.notices[0], source_ids=state["source_ids"] | effects.source_ids)
    scope, message, own_ids = turn.memory.scope, turn.message, turn.memory.message_ids
    found = await turn.services.memory.recall(scope, message.text, max_chars=_MAX_QUOTED_CHARS, exclude=own_ids)
    best = found[:_MAX_QUOTES]
    quotes = tuple(items.memory_item(memory, scope.time, scope.zone) for memory in best)
    caveats = {
        "files_need_model": message.attachments,
        "kept_while_paused": scope.paused,
        reminders.NOT_SET.key: effects,
    }
    return State(
        outcome=Result(f"{key}_quotes" if best else key, details, quotes),
        source_ids=state["source_ids"].union(*(memory.drew_on for memory in best)),
        notices=[Result(caveat) for caveat, applies in caveats.items() if applies],
    )


def _new_answer(state: State, turn: Turn) -> NewAnswer:
    outcome, history, external = state["outcome"], state["history"], state["external"]
    is_untrusted = has_untrusted_content(state) or bool(unconfirmed_notes(state))
    is_paused = any(message.fleeting for message in (turn.message, *history))
    return NewAnswer(
        kind=MessageKind.REPLY if isinstance(outcome, str) else MessageKind.NOTICE,
        text=outcome if isinstance(outcome, str) else to_json(outcome),
        sources=state["source_ids"] | external.message_ids,
        overheard=external.platform_ids,
        follows_id=history[-1].id if history else None,
        borrowed=is_untrusted,
        indexed=isinstance(outcome, str) and not (is_untrusted or is_paused or _is_echo(outcome, state)),
    )


def _is_echo(reply: str, state: State) -> bool:
    """Whether the reply mostly repeats what the model was given. Indexed, it would crowd its sources out of recall."""
    given = [memory.text for memory in state["memories"]] + [turn.text for turn in state["history"]]
    given += [step.text for step in state["steps"]]
    terms = set(words.tokenize(reply))
    return len(terms.intersection(words.tokenize(" ".join(given)))) >= _MIN_ECHO_SHARE * len(terms)
