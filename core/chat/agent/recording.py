"""What a turn writes to the journal: the notes that the model saves, and at the end its reply and remarks."""

from collections.abc import Sequence

from core.chat.agent.state import State, has_untrusted_content
from core.chat.agent.turn import Turn
from core.chat.agent.web import WebPage
from core.chat.results import Action, Item, Result, to_json
from core.domain import words
from core.domain.records import Message, MessageKind
from core.memory import provenance
from core.storage.journal import Db, confirmations, exchanges, jobs, locking, messages

_ECHO_SHARE = 0.6


@locking.concurrent
def save_note(db: Db, state: State, turn: Turn, note: str) -> bool:
    """Store a note that the model wrote. Returns False, storing nothing, if others' words may have prompted it."""
    asked = turn.asked
    jobs.update_leased(db, turn.job)
    exchanges.require_usable(db, asked, state["sources"])
    sources = messages.by_ids(db, state["sources"])
    # A note is erased with what it took words from, and not with all that happened to be in the prompt.
    quoted = provenance.quoted_sources(note, [asked.text], provenance.with_fact_texts(db, sources))
    if any(each.kind is MessageKind.ROOM_NOTE for each in sources) or any(
        each.kind is MessageKind.FORWARDED for each in quoted
    ):
        return False
    # A turn that starts again after a crash may have saved it already.
    earlier = messages.by_ids(db, messages.dependents(db, [asked.id]))
    if not any((each.kind, each.text) == (MessageKind.NOTE, note) for each in earlier):
        place = (asked.account_id, asked.audience, asked.conversation)
        source_ids = {asked.id, *(each.id for each in quoted)}
        exchanges.add_note(db, *place, note, asked.said_at, asked.zone, link=asked.link, sources=source_ids)
    return True


@locking.concurrent
def record_reply(db: Db, state: State, turn: Turn) -> Message:
    asked, outcome, history = turn.asked, state["outcome"], state["history"]
    sources = messages.by_ids(db, state["sources"] | state["material"].stored)
    borrowed = (
        has_untrusted_content(state)
        or bool(state["notes"])
        or any(each.kind is MessageKind.ROOM_NOTE for each in sources)
    )
    fleeting = asked.fleeting or any(each.fleeting for each in history)
    is_reply = isinstance(outcome, str)
    answer = exchanges.NewAnswer(
        kind=MessageKind.REPLY if is_reply else MessageKind.NOTICE,
        text=outcome if isinstance(outcome, str) else to_json(outcome),
        sources=state["sources"] | state["material"].stored,
        overheard=state["material"].overheard,
        follows_id=history[-1].id if history else None,
        borrowed=borrowed,
        indexed=isinstance(outcome, str) and not (borrowed or fleeting or _echoes(outcome, state)),
    )
    reply = exchanges.add_answer(db, turn.job, asked, answer)
    for remark in [*state["material"].files.remarks, *state["remarks"], *_citations(outcome, state["pages"])]:
        exchanges.add_notice(db, reply, to_json(remark))
    if state["notes"]:
        proposal = Result("note_proposed", items=tuple(Item("", note, "") for note in state["notes"]))
        proposal_id = exchanges.add_notice(db, reply, to_json(proposal))
        number = confirmations.create(db, asked.account_id, asked.audience, "remember", {"proposal": proposal_id})
        buttons = tuple(Action(Result(f"button_note_{word}"), f"/remember {word} {number}") for word in ("yes", "no"))
        exchanges.add_notice(db, reply, to_json(Result("note_buttons", actions=buttons)))
    return reply


def _citations(outcome: str | Result, pages: Sequence[WebPage]) -> list[Result]:
    """The model is asked to cite. Where it has not, the pages that it read are listed."""
    if not pages or not isinstance(outcome, str) or any(page.url in outcome for page in pages):
        return []
    unique = {page.url: page for page in pages}.values()
    return [
        Result("sources", items=tuple(Item("", p.title or p.host, "", link=p.url, link_text=p.host) for p in unique))
    ]


def _echoes(reply: str, state: State) -> bool:
    """Whether the reply mostly repeats what the bot was given, and so would only crowd its sources out of recall."""
    given = [each.text for each in state["memories"]] + [each.text for each in state["history"]]
    known = set(words.tokenize(" ".join(given + [step.text for step in state["steps"]])))
    said = set(words.tokenize(reply))
    return len(said & known) >= _ECHO_SHARE * len(said)
