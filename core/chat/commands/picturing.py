"""`/memory graph` and `/memory topics`. An entity's name may come from any room, so only a private result has one."""

import asyncio
import logging
from dataclasses import replace

from core.chat.commands.context import CommandContext
from core.chat.items import ItemFormatter, paginate, split_page, with_buttons
from core.chat.picture.outline import build_outline
from core.chat.results import File, Item, Result
from core.domain.clock import format_date
from core.domain.records import Fact

log = logging.getLogger(__name__)


async def show_graph(request: CommandContext, rest: str) -> Result:
    lister = await request.load_formatter()
    if not lister.known.facts:
        return _no_facts(lister)
    return await asyncio.to_thread(_picture, request, lister, rest.strip("\"'“”‘’` "))


async def show_topics(request: CommandContext, rest: str) -> Result:
    lister = await request.load_formatter()
    if not lister.known.facts:
        return _no_facts(lister)
    return await asyncio.to_thread(_topics, request, lister, split_page(rest)[1])


def _no_facts(lister: ItemFormatter) -> Result:
    waiting = len(lister.known.waiting())
    notices = (Result("overview_waiting", {"count": f"{waiting:,}"}),) * (waiting > 0)
    return Result("graph_empty", private=True, notices=notices)


def _picture(request: CommandContext, lister: ItemFormatter, words: str) -> Result:
    from core.chat.picture.drawing import draw_picture

    chosen = build_outline(lister, words, named=request.readers.is_private)
    if chosen is None:
        return Result("graph_nothing", private=True)
    picture = draw_picture(chosen, request.job.payload["locale"], request.zone)
    notices = [Result("graph_partial")] if chosen.shown < chosen.total else []
    if picture.has_missing_glyphs:
        log.warning("A picture has letters that no font here has. Install Noto Sans CJK: see docs/picture.md.")
        notices.append(Result("graph_needs_font"))
    counts = {"shown": f"{chosen.shown:,}", "total": f"{len(lister.known.facts):,}"}
    file = File(f"whilom-graph-{format_date(request.time, request.zone)}.png", picture.png)
    return Result("graph", counts, private=True, notices=tuple(notices), file=file)


def _topics(request: CommandContext, lister: ItemFormatter, page: int) -> Result:
    from core.chat.picture import topics

    def item(topic: tuple[str, list[Fact]]) -> Item:
        name, facts = topic
        first = with_buttons(lister.item(facts[0]))
        return replace(first, speaker=name, labels=(*first.labels, Result("label_topic", {"count": f"{len(facts):,}"})))

    found = [
        (", ".join(each.names), each.facts) for each in topics.find_topics(lister, named=request.readers.is_private)
    ]
    return paginate("topics", found, item, page, "/memory topics", Result("topics_more"), count=f"{len(found):,}")
