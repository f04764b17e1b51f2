"""Everyday searches, typed after `/recall` in a chat: how often the answer is among the first three results.

python -m benchmarks.searches [--embedding MODEL] [--half tuning] [--misses]

A search that has no answer counts if it finds nothing. Each person's messages are searched twice: as they are, and
with the facts that a model would have learned from them.
"""

import argparse
import asyncio
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from dateutil.relativedelta import relativedelta

from core.chat.results import Item
from core.config.settings import DEFAULT_EMBEDDING_MODEL
from core.domain.clock import now
from core.llm.embedding import choose_embedder
from core.memory.learning.embeddings import EmbeddingBacklog
from tests.support.bot import Bot
from tests.support.story import Story

TOP = 3


@dataclass(frozen=True)
class Search:
    kind: str
    words: str
    answers: set[str]


def _months_ago(count: str) -> date:
    return now().date() - relativedelta(months=int(count), day=1)


def load_halves() -> Iterator[tuple[str, list[str], list[Search]]]:
    """Yield each half's name, the lines of its messages, and its searches."""
    for block in Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").split("\n= ")[1:]:
        name, *lines = re.sub(r"\{(\d+)\}", lambda month: f"{_months_ago(month[1]):%B}", block).strip().splitlines()
        rows = [line.split("|") for line in lines if line[0].isalpha()]
        searches = [Search(kind.strip(), words.strip(), set(answers.split())) for kind, words, answers in rows]
        yield name, [line for line in lines if not line[0].isalpha()], searches


def write_story(lines: list[str], with_facts: bool) -> Story:
    story, fact_ids, day, counts = Story(), {}, now().date(), Counter[str]()
    for line in lines:
        if line.startswith(">"):
            story.said(day.isoformat(), line[2:], kind="reply")
            continue
        months, label, text, *fact = line.split(" | ")
        counts[months] += 1
        day = _months_ago(months).replace(day=1 + 3 * counts[months] % 28)
        story.said(day.isoformat(), text)
        if fact and with_facts:
            subject, relation, thing, wording, *ended = fact
            fact_ids[label] = story.fact(wording, thing, relation, subject)
            for earlier in ended:
                story.end(fact_ids[earlier], "changed", fact_ids[label])
    return story


async def search_all(lines: list[str], searches: list[Search], with_facts: bool, embedding: str) -> list[list[str]]:
    """Return the results of each search, as the labels of their messages. A question of the person's is `?`."""
    rows = [line.split(" | ") for line in lines if not line.startswith(">")]
    by_text = {text: "?" if text.endswith("?") else label for _, label, text, *_ in rows}
    with tempfile.TemporaryDirectory() as folder:
        bot = Bot(Path(folder), learns=False, WHILOM_EMBEDDING_MODEL=embedding, WHILOM_EMBEDDED_GRAPH=False)
        async with bot:
            await write_story(lines, with_facts).tell(bot)
            if embedder := choose_embedder(bot.settings):
                await EmbeddingBacklog(bot.learning.journal, embedder).drain()
            sources = "SELECT 'm' || id, text FROM messages UNION SELECT 'f' || f.id, m.text FROM facts f "
            texts = dict(bot.rows(f"{sources} JOIN messages m ON m.id = f.message_id"))

            def label_of(item: Item) -> str:
                return by_text.get(texts[item.id], "reply")

            results = [await bot.assistant.look(bot.message(f"/recall {search.words}")) for search in searches]
            return [list(map(label_of, result.items)) for result in results]


async def run(embedding: str, half: str | None, shows_misses: bool) -> None:
    table: dict[str, list[str]] = defaultdict(list)
    for name, lines, searches in load_halves():
        for with_facts in (False, True) if half in (None, name) else ():
            results = await search_all(lines, searches, with_facts, embedding)
            right = Counter[str]()
            for search, found in zip(searches, results, strict=True):
                is_right = bool(search.answers.intersection(found[:TOP])) if search.answers else not found
                right[search.kind] += is_right
                if shows_misses and not is_right:
                    print(f"{name}, {'facts' if with_facts else 'messages'}, {search.kind}: {search.words} -> {found}")
            table[""].append(f"{name}{', facts' * with_facts}")
            for kind, count in Counter(search.kind for search in searches).items():
                table[kind].append(f"{right[kind]}/{count}")
            table["all"].append(f"{right.total()}/{len(searches)} {right.total() / len(searches):.0%}")
            labelled = [[label for label in found if label not in ("?", "-", "reply")] for found in results]
            table["results listed"].append(str(sum(map(len, results))))
            table["listed twice"].append(str(sum(len(found) - len(set(found)) for found in labelled)))
            table["own questions"].append(str(sum(found.count("?") for found in results)))
    for heading, cells in table.items():
        print(heading.ljust(15), *(cell.rjust(16) for cell in cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--embedding", default=DEFAULT_EMBEDDING_MODEL, metavar="MODEL")
    parser.add_argument("--half", choices=["tuning", "held out"])
    parser.add_argument("--misses", action="store_true", help="list the searches that fail")
    options = parser.parse_args()
    asyncio.run(run(options.embedding, options.half, options.misses))


if __name__ == "__main__":
    main()
