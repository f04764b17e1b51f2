"""What learning a conversation costs in prompt tokens and model calls, against stock `add_episode`.

    python -m benchmarks.learning [CONVERSATION]

A conversation has one exchange a line, as `the person's words | the bot's reply`, and a blank line between days.
Both sides ask the tests' scripted model, so this measures cost and not the quality of extraction.
"""

import argparse
import asyncio
import json
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from graphiti_core.driver.driver import GraphDriver
from graphiti_core.edges import EntityEdge
from graphiti_core.errors import GroupsEdgesNotFoundError
from tokenizers import Tokenizer

from bots.cli.progress import progress
from core.llm.embedding import choose_embedder
from core.storage.graph.store import open_database
from tests.support.bot import Bot
from tests.support.graph import Graph
from tests.support.model import Call, ScriptedModel
from tests.support.stock import GROUP, add_episode, stock_graphiti

TARGET = 0.5
TOKENISER = "HuggingFaceTB/SmolLM2-135M-Instruct"
START = datetime(2026, 1, 5, 9, tzinfo=UTC)


@dataclass(frozen=True)
class Exchange:
    day: int
    time: datetime
    said: str
    reply: str


@dataclass(frozen=True)
class Run:
    calls: list[Call]
    facts: set[tuple[str, bool]]
    """Each fact in the graph database, and whether it has ended."""
    episodes: int


def read(file: Path) -> list[Exchange]:
    exchanges: list[Exchange] = []
    day = 0
    for line in file.read_text(encoding="utf-8-sig").splitlines():
        text, _, reply = (part.strip() for part in line.partition("|"))
        if text:
            exchanges.append(Exchange(day, START + timedelta(weeks=day, minutes=len(exchanges)), text, reply or "OK."))
        else:
            day += 1
    return exchanges


async def through_whilom(folder: Path, exchanges: list[Exchange]) -> Run:
    with ScriptedModel() as model, progress("Whilom") as report:
        async with Bot(folder, **model.env) as bot, Graph.open(bot.settings) as graph:
            for done, exchange in enumerate(exchanges, 1):
                model.reply = lambda call, reply=exchange.reply: reply
                await bot.tell(exchange.said, thread=f"day{exchange.day}", time=exchange.time)
                report(done, len(exchanges))
            facts = await _facts(graph.database.driver(graph.group("ann")), graph.group("ann"))
            return Run(model.extractions, facts, (await graph.size("ann"))["episodes"])


async def through_stock(folder: Path, exchanges: list[Exchange]) -> Run:
    """Run stock Graphiti in its cheapest ordinary form: all defaults, no types, and only the person's words."""
    settings = Bot(folder).settings
    settings.whilom_data_dir.mkdir(parents=True)
    with ScriptedModel() as model, progress("Stock Graphiti") as report:
        async with open_database(settings) as database:
            await database.reset(GROUP)
            async with stock_graphiti(database.driver(GROUP), model, choose_embedder(settings)) as graphiti:
                for done, exchange in enumerate(exchanges, 1):
                    await add_episode(graphiti, exchange.said, exchange.time)
                    report(done, len(exchanges))
                return Run(model.extractions, await _facts(graphiti.driver, GROUP), len(exchanges))


async def _facts(driver: GraphDriver, group: str) -> set[tuple[str, bool]]:
    try:
        return {(edge.fact, bool(edge.invalid_at)) for edge in await EntityEdge.get_by_group_ids(driver, [group])}
    except GroupsEdgesNotFoundError:
        return set()


def tokens_by_prompt(run: Run, tokeniser: Tokenizer) -> Counter[str]:
    counts: Counter[str] = Counter()
    for call in run.calls:
        counts[call.shape] += len(tokeniser.encode(call.prompt + json.dumps(call.schema)).ids)
    return counts


def show(ours: Run, stock: Run, tokeniser: Tokenizer) -> bool:
    """Print the profile and the totals, and return whether the target holds."""
    totals = []
    print(f"{'':16}{'prompt':22}{'calls':>6}{'tokens':>10}")
    for name, run in (("Whilom", ours), ("stock Graphiti", stock)):
        tokens, calls = tokens_by_prompt(run, tokeniser), Counter(call.shape for call in run.calls)
        for shape, count in tokens.most_common():
            print(f"{name:16}{shape:22}{calls[shape]:6}{count:10,}")
        totals.append(tokens.total())
        ended = sum(is_ended for _, is_ended in run.facts)
        graph = f"{run.episodes} episodes, {len(run.facts)} facts, {ended} ended"
        print(f"{name:16}{'all':22}{len(run.calls):6}{tokens.total():10,}   {graph}")
    token_ratio, call_ratio = totals[0] / totals[1], len(ours.calls) / len(stock.calls)
    print(f"Whilom / stock: {token_ratio:.2f}x the tokens, {call_ratio:.2f}x the calls (target: at most {TARGET}x)")
    for name, only in (("Whilom", ours.facts - stock.facts), ("stock Graphiti", stock.facts - ours.facts)):
        for fact, is_ended in sorted(only):
            print(f"Only in {name}: {fact}{' (ended)' * is_ended}")
    if ours.facts == stock.facts:
        print("Both graphs hold the same facts, with the same ones ended.")
    return max(token_ratio, call_ratio) <= TARGET and ours.facts >= stock.facts


async def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("conversation", nargs="?", type=Path, default=Path(__file__).with_name("conversation.txt"))
    try:
        exchanges = read(parser.parse_args().conversation)
    except (OSError, UnicodeError) as error:
        parser.error(f"The conversation cannot be read as UTF-8 text: {error}")
    if not exchanges:
        parser.error("The conversation is empty.")
    tokeniser = Tokenizer.from_pretrained(TOKENISER)
    with tempfile.TemporaryDirectory() as folder:
        ours = await through_whilom(Path(folder, "whilom"), exchanges)
        stock = await through_stock(Path(folder, "stock"), exchanges)
    return show(ours, stock, tokeniser)


if __name__ == "__main__":
    sys.exit(0 if asyncio.run(main()) else 1)
