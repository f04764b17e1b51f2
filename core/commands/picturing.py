"""`/memory graph` and `/memory topics`. An entity's name may come from any room, so only a private result has one."""

import asyncio
import logging
from dataclasses import replace

from core.clock import day
from core.commands.paging import paged, split_page
from core.commands.request import Request
from core.journal.records import Fact
from core.memory.listing.items import Lister, with_buttons
from core.memory.picture.outline import outline
from core.results import File, Item, Result

log = logging.getLogger(__name__)


async def graph(request: Request, rest: str) -> Result:
    lister = await request.lister()
    if not lister.known.facts:
        return _no_facts(lister)
    return await asyncio.to_thread(_picture, request, lister, rest.strip("\"'“”‘’` "))


async def topics(request: Request, rest: str) -> Result:
    lister = await request.lister()
    if not lister.known.facts:
        return _no_facts(lister)
    return await asyncio.to_thread(_topics, request, lister, split_page(rest)[1])


def _no_facts(lister: Lister) -> Result:
    waiting = len(lister.known.waiting())
    notices = (Result("overview_waiting", {"count": f"{waiting:,}"}),) * (waiting > 0)
    return Result("graph_empty", private=True, notices=notices)


def _picture(request: Request, lister: Lister, words: str) -> Result:
    from core.memory.picture.drawing import draw

    chosen = outline(lister, words, named=request.readers.is_private)
    if chosen is None:
        return Result("graph_nothing", private=True)
    picture = draw(chosen, request.job.payload["locale"], request.zone)
    notices = [Result("graph_partial")] if chosen.shown < chosen.total else []
    if picture.lacks_letters:
        log.warning("A picture has letters that no font here has. Install Noto Sans CJK: see docs/picture.md.")
        notices.append(Result("graph_needs_font"))
    counts = {"shown": f"{chosen.shown:,}", "total": f"{len(lister.known.facts):,}"}
    file = File(f"whilom-graph-{day(request.time, request.zone)}.png", picture.png)
    return Result("graph", counts, private=True, notices=tuple(notices), file=file)


def _topics(request: Request, lister: Lister, page: int) -> Result:
    from core.memory.picture import communities

    def item(topic: tuple[str, list[Fact]]) -> Item:
        name, facts = topic
        first = with_buttons(lister.item(facts[0]))
        return replace(first, speaker=name, labels=(*first.labels, Result("label_topic", {"count": f"{len(facts):,}"})))

    found = [
        (", ".join(each.names), each.facts) for each in communities.topics(lister, named=request.readers.is_private)
    ]
    return paged("topics", found, item, page, "/memory topics", Result("topics_more"), count=f"{len(found):,}")
