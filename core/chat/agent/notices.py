"""Whilom's own sentences after the model's answer. They say what really happened, whatever the model has claimed."""

import re
from collections.abc import Sequence
from dataclasses import replace

from langchain_core.messages import AIMessage

from core.chat.agent.prompts import Prompt
from core.chat.agent.state import (
    State,
    Turn,
    UnconfirmedNote,
    channel_memories,
    tool_effects,
    unconfirmed_notes,
    web_pages,
)
from core.chat.agent.tools import NOT_CORRECTED
from core.chat.items import PAGE_SIZE, memory_item, shorten
from core.chat.results import Action, Item, Result, to_json
from core.domain.memories import Reason
from core.domain.records import NoteProposal
from core.domain.repeats import telling_terms

# A model may say "Done!" without calling a tool. These phrases only add a notice, so other languages lose no function.
_REQUEST = r"(?:^|[.!?,:]\s|\b(?:please|(?:can|could|will|would) you)\s)\s*"
_ASKS_TO_FORGET = re.compile(
    rf"{_REQUEST}forget (?:what I|where I|that I|the last|my|everything)\b|(?:잊어|기억에서 지워)\s?(?:줘|주세요)",
    re.IGNORECASE,
)

_BRACKETS = re.compile(r"[\[(【][^\])】\n]{2,80}[\])】]")
_ID = re.compile(r"\b[mf]\d{1,9}\b")
_MIN_QUOTED_TERMS = 2
_MAX_UNCITED_SOURCES = 3
_MAX_SOURCE_CHARS = 120


def shortfalls(response: AIMessage, prompt: Prompt, state: State, turn: Turn) -> list[Result]:
    """Tell the person where the answer falls short of what they asked for."""
    metadata = response.response_metadata
    notices = [Result("reply_cut")] if metadata["is_cut"] else []
    if any(forward.follows_id in turn.memory.message_ids for forward in prompt.cut_forwards):
        notices.append(Result("forward_too_long"))
    if turn.message.attachments:
        notices += [Result("file_cut", {"name": name}) for name in prompt.cut_files]
        if state["external"].files.images and not metadata["saw_images"]:
            notices.append(Result("images_unseen"))
    if turn.asks_to_save_or_erase and not (metadata["had_tools"] or state["steps"]):
        notices.append(Result("tools_unavailable"))
    elif _ASKS_TO_FORGET.search(turn.message.text):  # A turn that proposes an erasure has no answer from the model.
        notices.append(Result("not_erased"))
    return notices


def tool_outcomes(state: State) -> list[Result]:
    """What the tools did or refused to do, each said once, and the web pages that they read."""
    notices = [notice for effects in tool_effects(state["steps"]) for notice in effects.notices]
    if any(notice.key == "marked_wrong" for notice in notices) or any(n.wrong_id for n in unconfirmed_notes(state)):
        notices = [notice for notice in notices if notice != NOT_CORRECTED]
    if any(notice.key in ("reminder_set", "reminder_moved") for notice in notices):  # The model has tried again.
        notices = [notice for notice in notices if notice.key not in (Reason.TIME_IS_UNREADABLE, "reminders")]
    return [*{to_json(notice): notice for notice in notices}.values(), *_citations(state)]


def note_proposal(notes: Sequence[UnconfirmedNote]) -> NoteProposal | None:
    def buttons(number: int) -> str:
        actions = tuple(Action(Result(f"button_note_{word}"), f"/remember {word} {number}") for word in ("yes", "no"))
        return to_json(Result("note_buttons", actions=actions))

    def item(note: UnconfirmedNote) -> Item:
        corrects = Result("label_corrects", {"id": note.wrong_id, "text": note.wrong_text})
        return Item("", note.text, "", labels=(corrects,) if note.wrong_id else ())

    question = Result("note_proposed", items=tuple(map(item, notes)))
    return NoteProposal(to_json(question), buttons, [note.wrong_id for note in notes]) if notes else None


def channel_sources(state: State, turn: Turn) -> list[Result]:
    """List the channel memories that the answer cites, with their links. If it cites none, those it quotes."""
    answer = state["outcome"]
    shown = {memory.id: memory for memory in channel_memories(state) if memory.drew_on <= state["source_ids"]}
    if not (shown and isinstance(answer, str)):
        return []
    cited = [shown[key] for brackets in _BRACKETS.findall(answer) for key in _ID.findall(brackets) if key in shown]
    if not cited:
        terms = telling_terms(answer) - telling_terms(turn.message.text)
        overlap = {key: len(terms & telling_terms(memory.text)) for key, memory in shown.items()}
        quoted = sorted((key for key in shown if overlap[key] >= _MIN_QUOTED_TERMS), key=lambda key: -overlap[key])
        cited = [shown[key] for key in quoted[:_MAX_UNCITED_SOURCES]]
    scope = turn.memory.scope
    sources = [memory_item(memory, scope.time, scope.zone) for memory in dict.fromkeys(cited)][:PAGE_SIZE]
    items = tuple(replace(item, text=shorten(item.text, _MAX_SOURCE_CHARS)) for item in sources)
    return [Result("channel_sources", items=items)] if items else []


def _citations(state: State) -> list[Result]:
    """The model is asked to link its web sources. If it has linked none, the pages that it read are listed."""
    outcome, pages = state["outcome"], {page.url: page for page in web_pages(state)}
    if not pages or not isinstance(outcome, str) or any(url in outcome for url in pages):
        return []
    links = tuple(Item("", page.title or page.host, "", link=url, link_text=page.host) for url, page in pages.items())
    return [Result("sources", items=links)]
