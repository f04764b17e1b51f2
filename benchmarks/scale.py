"""Time and memory of import and recall for one person, at two sizes, and the first recall after a restart."""

import argparse
import asyncio
import json
import multiprocessing
import random
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.locomo_data import load
from benchmarks.memory import find_person, settings_for
from bots.cli.import_export import import_file
from core.app import open_store
from core.config.settings import DEFAULT_EMBEDDING_MODEL, Settings
from core.memory.recall.cues import SENTENCE
from core.memory.transfer import ParseOptions

type Figures = dict[str, float]

_BUDGET = 4000
_QUERIES = 100
_MESSAGES_PER_DAY = 40
_BYSTANDER_MESSAGES = 1000


def transcript(sentences: Sequence[str], count: int) -> Iterator[str]:
    """Yield messages made of a LoCoMo sentence and a number, so that the vocabulary grows as a real one does."""
    rng, start = random.Random(count), datetime(2018, 1, 1, 9, tzinfo=UTC)
    for number in range(count):
        time = start + timedelta(days=number // _MESSAGES_PER_DAY, minutes=number % _MESSAGES_PER_DAY)
        text = f"{rng.choice(sentences)} {rng.randrange(count // 10 + 1)}"
        yield json.dumps({"time": time.isoformat(), "speaker": "user", "text": text})


def do_import(settings: Settings, user: str, file: Path) -> Figures:
    sys.stdout = sys.stderr
    started, cpu_started = time.perf_counter(), time.process_time()
    asyncio.run(import_file(settings, file, user, ParseOptions()))
    timings = {"import, s": time.perf_counter() - started, "import, CPU s": time.process_time() - cpu_started}
    return timings | {"import, peak MB": peak_megabytes()}


def do_recall(settings: Settings, user: str, queries: Sequence[str]) -> Figures:
    async def measure() -> Figures:
        async with open_store(settings) as store:
            person = await find_person(store, user)
            if store.embedder:  # A running bot loads the model as it starts.
                await store.embedder.embed(["Whilom"])
            wall, cpu = [], []
            for query in queries:
                cpu_started = time.process_time()
                wall.append((await person.recall(query, _BUDGET))[1])
                cpu.append(1000 * (time.process_time() - cpu_started))
        return {
            "first recall, ms": wall[0],
            "first recall, CPU ms": cpu[0],
            "recall, median ms": statistics.median(wall[1:]),
            "recall, median CPU ms": statistics.median(cpu[1:]),
            "recall, peak MB": peak_megabytes(),
        }

    return asyncio.run(measure())


def in_new_process(work: Callable[..., Figures], *arguments: object) -> Figures:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("path", type=Path, help="LoCoMo as JSON, for its sentences and questions")
    parser.add_argument("--embedding", default=DEFAULT_EMBEDDING_MODEL, metavar="MODEL")
    parser.add_argument("--sizes", type=int, nargs=2, default=(10_000, 100_000), metavar="MESSAGES")
    options = parser.parse_args()
    conversations = load(options.path)
    texts = [turn["text"] for conversation in conversations for turn in conversation.turns.values()]
    sentences = [sentence.strip() for text in texts for sentence in SENTENCE.findall(text)]
    queries = [question.text for conversation in conversations for question in conversation.questions][:_QUERIES]
    results = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            settings, file, figures = settings_for(folder, options.embedding), Path(folder) / "transcript.jsonl", {}
            for user, count in (("bystander", _BYSTANDER_MESSAGES), ("person", size)):
                file.write_text("\n".join(transcript(sentences, count)), encoding="utf-8")
                figures = in_new_process(do_import, settings, user, file)
            figures |= in_new_process(do_recall, settings, "person", queries)
            other = in_new_process(do_recall, settings, "bystander", queries[:2])
            results.append(figures | {f"another person's {name}": other[name] for name in other if "first" in name})
    print(f"{'messages':40}{options.sizes[0]:10}{options.sizes[1]:10}{'ratio':>8}")
    for name, small in results[0].items():
        print(f"{name:40}{small:10.1f}{results[1][name]:10.1f}{results[1][name] / small:8.1f}")


if __name__ == "__main__":
    main()
