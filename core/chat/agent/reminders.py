"""Reminders in plain words: the model's tool, and what is done for a request that no model has acted on."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Literal

from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.prebuilt import ToolRuntime
from pydantic import Field

from core.chat.agent import reminder_phrases as phrases
from core.chat.agent.state import State, ToolEffects, Turn, has_untrusted_content, tool_effects, web_pages
from core.chat.items import PAGE_SIZE
from core.chat.reminders import ReminderEditor
from core.chat.results import Result, render
from core.domain.memories import MemoryRefusal
from core.domain.records import MessageKind
from core.domain.reminders import Reminder
from core.domain.repeats import telling_terms
from core.domain.when import When
from core.domain.when_parser import parse_when, split_when
from core.domain.words import distinctive_terms

_Action = Literal["set", "list", "move", "snooze", "cancel"]

NOT_SET = Result("reminder_not_set")
_OWN_KINDS = (MessageKind.SAID, MessageKind.NOTE, MessageKind.REPLY, MessageKind.REMINDER)
_SHOWN = "The person sees this below your answer, so do not repeat it: "


@tool(response_format="content_and_artifact")
async def reminder(
    runtime: ToolRuntime[Turn, State],
    action: _Action,
    text: Annotated[str, Field(description="In their words.")] = "",
    when: Annotated[str, Field(description="In English: in 2 hours, every Friday 9am.")] = "",
) -> tuple[str, ToolEffects]:
    """Only when asked, never because a plan changed."""
    turn, state = runtime.context, runtime.state
    try:
        if action == "list":
            effects = await _list(turn)
        elif action == "set":
            effects = await _set(turn, state, when, text, _call_number(state, text, when))
        else:
            effects = await _change(turn, state, action, text, when)
    except MemoryRefusal as refusal:
        effects = _refused(refusal)
    return _SHOWN + json.dumps(render(effects.notices[0], escape=str), ensure_ascii=False), effects


async def handle_missed_request(turn: Turn, state: State, response: AIMessage | None) -> ToolEffects | None:
    """Act on an English or Korean request for which the tool was not called, or else say that nothing was done.

    `response` is the model's answer, or None if there is no model to ask.
    """
    text = turn.message.text
    requests = phrases.find_requests(text)
    if response is None and not requests and phrases.is_unclear_request(text):
        return ToolEffects(notices=[NOT_SET])
    if not phrases.is_on_topic(text) or tool_effects([step for step in state["steps"] if step.name == reminder.name]):
        return None
    had_tools = bool(response and response.response_metadata["had_tools"])
    if not requests:
        if phrases.asks_for_change(text):
            return ToolEffects(notices=[Result("reminder_not_changed")])
        return await _list(turn) if phrases.asks_for_list(text) else None
    if not (requests := [each for each in requests if not (had_tools and phrases.may_be_question(each))]):
        return None  # The model could have set a reminder, and has answered instead.
    if response and had_tools and response.text.rstrip().endswith("?"):
        return ToolEffects(notices=[NOT_SET])
    done = [await _add_typed(turn, request, number) for number, request in enumerate(requests)]
    first, *others = (each.notices[0] for each in done)
    source_ids = frozenset[int]().union(*(each.source_ids for each in done))
    return ToolEffects(source_ids=source_ids, notices=[replace(first, notices=(*first.notices, *others))])


async def _add_typed(turn: Turn, request: str, number: int) -> ToolEffects:
    try:
        when, subject = split_when(request)
    except MemoryRefusal as refusal:
        return ToolEffects(notices=[NOT_SET]) if phrases.may_be_question(request) else _refused(refusal)
    await turn.burst.commit()
    try:
        return await _add(turn, when, subject, number, frozenset())
    except MemoryRefusal as refusal:
        return _refused(refusal)


async def _set(turn: Turn, state: State, phrase: str, text: str, number: int) -> ToolEffects:
    if await _is_own_request(turn, state, text):
        return await _add(turn, parse_when(phrase), text, number, state["source_ids"])
    # The model may have taken its text from a file or a thread, but what the person typed is theirs.
    with suppress(MemoryRefusal):
        if request := phrases.find_request(turn.message.text):
            return await _add(turn, *split_when(request), 0, frozenset())
    return ToolEffects(notices=[Result("reminder_not_yours")])


async def _add(turn: Turn, when: When, text: str, number: int, source_ids: frozenset[int]) -> ToolEffects:
    editor = _editor(turn)
    added = await editor.add(when, text, number, source_ids)
    return _effects(editor.confirmation("reminder_set", added), added)


async def _list(turn: Turn) -> ToolEffects:
    editor = _editor(turn)
    pending = await editor.memory.reminders.find(editor.scope)
    shown, is_partial = pending[:PAGE_SIZE], len(pending) > PAGE_SIZE or not editor.scope.audience.is_private
    result = Result("reminders" if shown else "reminders_none", items=tuple(map(editor.item, shown)))
    return _effects(replace(result, notices=(Result("reminders_more"),) if is_partial else ()), *shown)


async def _change(turn: Turn, state: State, action: _Action, name: str, phrase: str) -> ToolEffects:
    if not await _is_own_request(turn, state, None):
        return ToolEffects(notices=[Result("reminder_not_changed")])
    editor = _editor(turn)
    if len(found := await editor.matching(name)) != 1:
        return _effects(editor.choice(found), *found)
    if action == "cancel":
        return _effects(editor.cancellation(await editor.cancel(found[0])), *found)
    change = editor.move if action == "move" else editor.snooze
    return _effects(editor.confirmation("reminder_moved", await change(found[0], phrase)), *found)


async def _is_own_request(turn: Turn, state: State, new_text: str | None) -> bool:
    """Whether the person's own words account for a call, given that a file, a page or somebody else may have asked."""
    account_id = turn.message.account_id
    earlier = [
        each.text for each in state["history"] if each.kind is MessageKind.SAID and each.account_id == account_id
    ]
    # The last message counts for a follow-up such as "make it 3pm", unless a file, forward or page is in view.
    files, forwards = state["external"].files, state["external"].forwards
    is_follow_up = not (files.texts or files.images or forwards or web_pages(state))
    has_asked = any(map(phrases.is_on_topic, [turn.message.text, *earlier[-1:] * is_follow_up]))
    new_terms = telling_terms(new_text or "") - distinctive_terms([turn.message.text, *earlier])
    if has_untrusted_content(state):
        return has_asked and not new_terms
    sources = await turn.memory.load_sources(state["source_ids"])
    foreign = [source.text for source in sources if source.kind not in _OWN_KINDS]
    if not foreign or (new_text and not new_terms):
        return True
    return has_asked and new_terms.isdisjoint(distinctive_terms(foreign))


def _call_number(state: State, text: str, when: str) -> int:
    """Number a call among the different ones of its turn. An answer that starts again numbers its calls alike."""
    calls = (call for step in state["steps"] if isinstance(step, AIMessage) for call in step.tool_calls)
    asked = [
        (call["args"].get("text", ""), call["args"].get("when", ""))
        for call in calls
        if call["args"].get("action") == "set"
    ]
    return asked.index((text, when))


def _refused(refusal: MemoryRefusal) -> ToolEffects:
    return ToolEffects(notices=[Result(refusal.reason.value, refusal.details)])


def _effects(result: Result, *shown: Reminder) -> ToolEffects:
    return ToolEffects(source_ids=frozenset(each.message.id for each in shown), notices=[result])


def _editor(turn: Turn) -> ReminderEditor:
    return ReminderEditor(turn.services.memory, turn.memory.scope, turn.job.payload, turn.outlet.readdress)
