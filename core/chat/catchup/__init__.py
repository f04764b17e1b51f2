"""Catch a person up on channels: what was decided, what is open and what concerns them, each with its link."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from core.chat import items
from core.chat.agent.state import Services
from core.chat.catchup.summary import OnProgress, Summariser, Summary
from core.chat.results import Item, Result
from core.domain.clock import format_time
from core.domain.memories import Scope
from core.domain.records import Message
from core.memory.channels.activity import MAX_MESSAGES, Missed, Thread

MAX_LISTED = {"decisions": 20, "questions": 10, "for_you": 10}
_QUOTED_THREADS = 3
"""How many of the busiest threads are quoted. The latest ones bring the total to twice that."""
_MAX_QUOTES = 18

type _Entry = tuple[Message, str, Result]
"""A message, the text to show for it, and its heading."""


async def catch_up(
    services: Services, scope: Scope, since: datetime, on_progress: OnProgress | None = None
) -> Result | None:
    """Summarise what was said from then until the scope's time, or return None if nothing was.

    A scope that is not resolved yet covers its own room, or from a DM every channel that its person may read.
    Whatever the model cannot summarise is quoted. The result holds people's words, so it must not be stored.
    """
    activity = services.memory.activity
    if scope.channels is None:
        scope = await activity.narrow(scope)
    missed = await activity.missed(scope, since)
    said = {message.id for thread in missed.threads for message in thread.messages}
    if not said:
        return None
    summary = Summary(obstacle="catchup_no_model")
    if services.model:
        summary = await Summariser(services, services.model, scope, on_progress).summarise(missed.threads)
    # The steps may have taken minutes, in which messages were erased or the person left a room.
    openers = {thread.opener.id for thread in missed.threads if thread.opener}
    readable = await activity.still_readable(scope, said | openers, asks_again=True)
    entries, notices = _choose_entries(missed, summary, readable)

    def to_item(message: Message, text: str, heading: Result) -> Item:
        item = items.post_item(message, missed.channel_names[message.account_id], scope.zone)
        return replace(item, text=items.shorten(text), heading=heading)

    if missed.is_cut:
        notices.append(Result("catchup_cut", {"limit": f"{MAX_MESSAGES:,}"}))
    details = {"since": format_time(since, scope.zone), "count": f"{len(said & readable):,}"}
    shown = tuple(to_item(*entry) for entry in entries)
    return Result("catchup", details, shown, private=True, notices=tuple(notices)) if shown else None


def _choose_entries(missed: Missed, summary: Summary, readable: set[int]) -> tuple[list[_Entry], list[Result]]:
    """Return what to list, and the sentences that say how it was chosen."""
    sections: dict[str, list[tuple[Message, str]]] = {name: [] for name in MAX_LISTED}
    for point in summary.points:
        if point.source.id in readable:
            sections[point.kind].append((point.source, point.text if point.read <= readable else point.source.text))
    is_summarised = any(sections.values())
    sections["for_you"] = [(message, message.text) for message in missed.for_reader if message.id in readable]
    entries = [
        (message, text, Result(f"catchup_{name}"))
        for name, section in sections.items()
        for message, text in section[-MAX_LISTED[name] :]
    ]
    notices = [Result("catchup_summarised")] if is_summarised else []
    if hidden := sum(map(len, sections.values())) - len(entries):
        notices.append(Result("catchup_more", {"count": f"{hidden:,}"}))
    quotable = readable - summary.read if is_summarised else readable
    kept = (Thread([m for m in thread.messages if m.id in quotable], thread.opener) for thread in missed.threads)
    if threads := [thread for thread in kept if thread.messages]:
        entries += (entry for entry in _quote_threads(threads) if entry[0].id in readable)
        count = sum(len(thread.messages) for thread in threads)
        notices.append(Result(summary.obstacle or "catchup_no_points", {"count": f"{count:,}"}))
    return entries, notices


def _quote_threads(threads: Sequence[Thread]) -> Iterator[_Entry]:
    """Quote the busiest and the latest threads, each by its first, its last and its longest messages."""
    by_size = sorted(threads, key=lambda thread: len(thread.messages))[::-1]
    busiest = [thread for thread in by_size[:_QUOTED_THREADS] if len(thread.messages) > 1]
    others = [thread for thread in threads if thread not in busiest]
    latest = others[-(2 * _QUOTED_THREADS - len(busiest)) :]
    per_thread = _MAX_QUOTES // (len(busiest) + len(latest))
    for thread in [*busiest, *latest]:
        said = list(filter(None, [thread.opener, *thread.messages]))
        longest = sorted(range(len(said)), key=lambda place: -len(said[place].text))
        places = sorted(list(dict.fromkeys([0, len(said) - 1, *longest]))[:per_thread])
        heading = Result("catchup_latest")
        if thread in busiest:
            heading = Result(
                "catchup_busy", {"count": f"{len(thread.messages):,}", "rank": str(busiest.index(thread) + 1)}
            )
        yield from ((said[place], said[place].text, heading) for place in places)
