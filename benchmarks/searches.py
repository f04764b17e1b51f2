"""Everyday searches, typed after `/recall` in a chat: how often the answer is among the first three results.

python -m benchmarks.searches [FILE] [--embedding MODEL] [--model] [--person NAME] [--misses]

A search that has no answer counts if it finds nothing. Each person's messages are searched twice: as they are, and
with the facts that a model would have learned from them. searches.txt, the default file, describes the format.
"""

import argparse
import asyncio
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any
from unittest.mock import patch

from dateutil.relativedelta import relativedelta

from core.chat import search as typed_search
from core.config.settings import DEFAULT_EMBEDDING_MODEL, Settings
from core.domain.clock import now
from core.llm.chat import ChatModel
from core.llm.embedding import choose_embedder
from core.memory.learning.embeddings import EmbeddingBacklog
from tests.support.bot import Bot
from tests.support.story import Story

type Env = dict[str, Any]

TOP = 3


@dataclass(frozen=True)
class Search:
    kind: str
    words: str
    answers: set[str]


def _months_ago(count: str) -> date:
    return now().date() - relativedelta(months=int(count), day=1)


def load_people(file: Path) -> Iterator[tuple[str, list[str], list[Search]]]:
    """Yield each person's name, the lines of their messages, and their searches."""
    for block in re.split("^= ", file.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        text = re.sub(r"\{(\d+)\}", lambda month: f"{_months_ago(month[1]):%B}", block)
        name, *lines = (line for line in text.splitlines() if line and not line.startswith("#"))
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


async def search_all(lines: list[str], searches: list[Search], with_facts: bool, env: Env) -> list[list[str]]:
    """Return the results of each search, as the labels of their messages. A question of the person's is `?`."""
    rows = [line.split(" | ") for line in lines if not line.startswith(">")]
    by_text = {text: "?" if text.endswith("?") else label for _, label, text, *_ in rows}
    with tempfile.TemporaryDirectory() as folder:
        async with Bot(Path(folder), learns=False, WHILOM_EMBEDDED_GRAPH=False, **env) as bot:
            await write_story(lines, with_facts).tell(bot)
            if embedder := choose_embedder(bot.settings):
                await EmbeddingBacklog(bot.learning.journal, embedder).drain()
            sources = "SELECT 'm' || id, text FROM messages UNION SELECT 'f' || f.id, m.text FROM facts f "
            texts = dict(bot.rows(f"{sources} JOIN messages m ON m.id = f.message_id"))
            commands = [bot.message(f"/recall {search.words}") for search in searches]
            results = await asyncio.gather(*map(bot.assistant.look, commands))
            return [[by_text.get(texts[item.id], "reply") for item in result.items] for result in results]


@contextmanager
def patient_translation() -> Iterator[None]:
    """Wait for the model as long as its own timeout allows, and ask it only once for the same translation."""
    translate = typed_search.translate
    answers: dict[tuple[str, ...], typed_search.Translation] = {}

    async def translate_once(model: ChatModel, words: str, languages: Sequence[str]) -> typed_search.Translation:
        if (key := (words, *sorted(languages))) not in answers:
            answers[key] = await translate(model, words, languages)
        return answers[key]

    with patch.multiple(typed_search, translate=translate_once, DEADLINE_SECONDS=None):
        yield
    empty = sum(not (answer.english or answer.keywords) for answer in answers.values())
    print(f"The model was asked for {len(answers)} translations, of which {empty} failed or were empty.")


async def run(file: Path, env: Env, person: str | None, shows_misses: bool) -> None:
    table: dict[str, list[str]] = defaultdict(list)
    for name, lines, searches in load_people(file):
        for with_facts in (False, True) if person in (None, name) else ():
            results = await search_all(lines, searches, with_facts, env)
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
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_suffix(".txt"))
    parser.add_argument("--embedding", default=DEFAULT_EMBEDDING_MODEL, metavar="MODEL")
    parser.add_argument("--model", action="store_true", help="translate with the model of your environment or .env")
    parser.add_argument("--person", metavar="NAME", help="run only the part of the file that starts with = NAME")
    parser.add_argument("--misses", action="store_true", help="list the searches that fail")
    options = parser.parse_args()
    env: Env = {"WHILOM_EMBEDDING_MODEL": options.embedding}
    if options.model:
        env |= {name: value for name, value in Settings.load() if name.startswith(("openai_", "whilom_model"))}
        if not (env["openai_api_key"] or env["openai_base_url"]):
            parser.error("--model needs OPENAI_API_KEY or OPENAI_BASE_URL.")
    with patient_translation() if options.model else nullcontext():
        asyncio.run(run(options.file, env, options.person, options.misses))


if __name__ == "__main__":
    main()
